"""The shipped profiles, the user's own, and which one each task uses."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import get_args

from pydantic import TypeAdapter, ValidationError

from screening import home, tasks
from screening.core.errors import ScreeningError, about_file, with_advice
from screening.core.language import _
from screening.models import catalogue
from screening.profiles.profile import Method, Model, Profile, read_profile

History = dict[str, list[str]]  # task -> the profiles activated for it, the current one last


def files() -> dict[str, Path]:
    """The user's profiles, oldest first, then the shipped ones."""
    own = sorted(home.folder("profiles").glob("*.json"), key=lambda path: path.stat().st_mtime_ns)
    return {path.stem: path for path in [*own, *sorted((home.SHIPPED / "profiles").glob("*.json"))]}


def is_shipped(name: str) -> bool:
    return (home.SHIPPED / "profiles" / f"{name}.json").exists()


_read_shipped = cache(lambda path, version: read_profile(path))


def _read(path: Path) -> Profile:
    """A shipped profile is parsed once, since lists ask for each of them many times."""
    if path.parent == home.SHIPPED / "profiles":
        return _read_shipped(path, path.stat().st_mtime_ns)
    return read_profile(path)


def load(name_or_file: str | Path) -> Profile:
    if path := files().get(str(name_or_file)):
        return _read(path)
    if Path(name_or_file).is_file():
        return read_profile(Path(name_or_file))
    raise ScreeningError(f"There is no stored profile or file '{name_or_file}'.")


def everything() -> tuple[list[Profile], list[str]]:
    """The profiles that open, and a message for each that does not or is active but missing."""
    profiles, problems = [], []
    for path in files().values():
        try:
            profiles.append(_read(path))
        except ScreeningError as error:
            problems.append(str(error))
    try:
        problems += filter(None, map(_missing, _history()))
    except ScreeningError as error:
        problems.append(str(error))
    return profiles, problems


def _history() -> History:
    path = home.folder("settings") / "active.json"
    try:
        return TypeAdapter(History).validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError as error:
        raise about_file(
            _("{file} is damaged. Delete it, then activate your profiles again.").format(file=path.name), path
        ) from error


def default_name(task: str) -> str | None:
    return json.loads((home.SHIPPED / "defaults.json").read_bytes()).get(task)


def active_name(task: str) -> str | None:
    activated = _history().get(task)
    return activated[-1] if activated else default_name(task)


def is_active(profile: Profile) -> bool:
    return active_name(profile.task.name) == profile.name


def _missing(task: str) -> str:
    if (name := active_name(task)) and name not in files():
        return _(
            "The active profile for {task}, '{profile}', is missing. Import it again, roll back, or activate another."
        ).format(task=task, profile=name)
    return ""


def find(task: str, model: str | None = None) -> Profile | None:
    """The active profile; for a named model, the last activated, else the newest shipped, else the newest."""
    if model is None:
        if problem := _missing(task):
            raise ScreeningError(problem)
        return load(name) if (name := active_name(task)) else None
    matches = {p.name: p for p in everything()[0] if (p.task.name, p.model.name) == (task, model) and is_offered(p)}
    for name in reversed(_history().get(task, [])):
        if name in matches:
            return matches[name]
        if name in files():
            load(name)  # a damaged one may be the one that is meant, so it is an error and not passed over
    matches = {name: p for name, p in matches.items() if not p.refusal} or matches
    shipped = sorted((p for p in matches.values() if is_shipped(p.name)), key=lambda profile: profile.date)
    return [*matches.values(), *shipped][-1] if matches else None


def _shipped(task: str) -> list[Profile]:
    paths = sorted((home.SHIPPED / "profiles").glob(f"{task}-*.json"))
    return [profile for profile in map(_read, paths) if profile.task.name == task]


def successor(profile: Profile) -> Profile | None:
    """The later refit of a shipped profile. The earlier one stays for those who activated it."""
    if not is_shipped(profile.name):
        return None
    latest = max((p for p in _shipped(profile.task.name) if p.model == profile.model), key=lambda p: p.date)
    return latest if latest.date > profile.date else None


def is_offered(profile: Profile) -> bool:
    """A shipped profile that has been refitted is offered only to those who once activated it."""
    return profile.name in _history().get(profile.task.name, []) or not successor(profile)


def newer(active: Profile) -> Profile | None:
    """A shipped profile that arrived after this one's model did, and is worth comparing with it."""
    if name := default_name(active.task.name):
        default = load(name)
        since = min(p.date for p in (active, *_shipped(active.task.name)) if p.encoder == active.encoder)
        if default.encoder != active.encoder and default.date > since:
            return default
    return successor(active)


def newer_notice(active: Profile) -> str:
    """For the app; empty when there is nothing newer."""
    if not (found := newer(active)):
        return ""
    same_model = found.model == active.model
    news = _("A newer threshold exists: {profile}.") if same_model else _("A newer model exists: {profile}.")
    advice = _("Yours stays in use. To compare the two on your own patients, open Models, then Evaluate.")
    return f"{news.format(profile=found.name)} {advice}"


def resolve(task: str, model: str | None = None, profile: str | Path | None = None) -> Profile:
    if model and profile:
        raise ScreeningError("Give a model or a profile, not both.")
    if not (found := load(profile) if profile else find(task, model)):
        calibrate = f"calibrate FOLDER --task {task}" + (f" --model {model}" if model else "")
        raise with_advice(_no_profile(tasks.load(task), model), calibrate)
    if found.task.name != task:
        raise ScreeningError(f"The profile '{found.name}' is for the task {found.task.name}, not {task}.")
    return found


def models(task: tasks.Task) -> dict[Model, bool]:
    """Every model that could serve a task, and whether it has a profile. Those that have one come first."""
    fitted = {profile.model for profile in everything()[0] if profile.task.name == task.name}
    usable = [spec for spec in catalogue.available().values() if spec.kind in (None, task.kind)]
    possible = {Model(spec.name, "zero-shot") for spec in usable if spec.zero_shot and task.prompts}
    possible |= {Model(spec.name, "probe") for spec in usable if spec.general}
    ordered = sorted(fitted | possible, key=lambda model: (model not in fitted, model.name))
    return {model: model in fitted for model in ordered}


def model_named(task: tasks.Task, name: str) -> Model:
    known = {model.name: model for model in models(task)}
    if name not in known:
        raise ScreeningError(f"There is no model '{name}' for {task.name}. Choose from: {', '.join(known)}.")
    return known[name]


def encoder_of(name: str) -> str:
    """The encoder of the model with this name. Any other name is returned as it is."""
    every = (Model(encoder, method) for encoder in catalogue.available() for method in get_args(Method))
    return next((model.encoder for model in every if model.name == name), name)


def _no_profile(task: tasks.Task, model: str | None) -> str:
    if model is None:
        return _("The task {task} has no active profile. Calibrate on labelled images to make one.").format(
            task=task.name
        )
    return _(
        "{model} has no profile for {task}, so it gives no decision. Calibrate it on labelled images to make one."
    ).format(model=model_named(task, model), task=task.name)


def add(profile: Profile) -> Profile:
    """Store a profile, under a new name if its own is taken by a different one."""
    for candidate in (profile, profile.named_by_content()):
        if not (taken := files().get(candidate.name)):
            home.write(home.folder("profiles") / f"{candidate.name}.json", candidate.to_json())
            return candidate
        with suppress(ScreeningError):  # a damaged file keeps its name
            if read_profile(taken).model_dump() == candidate.model_dump():
                return candidate
    raise ScreeningError(f"A different profile is already stored as '{candidate.name}'.")


def imported_notice(profile: Profile) -> str:
    if is_active(profile):
        return f"{profile.name} is the profile already in use."
    elsewhere = f" It was made at {profile.site}." if profile.site and not profile.calibrated_here else ""
    return f"Stored {profile.name}, which is not active yet.{elsewhere}"


def status(profile: Profile) -> str:
    spec = catalogue.available().get(profile.encoder)
    notes = {
        "active": is_active(profile),
        "shipped": is_shipped(profile.name),
        "replaced by a later fit": successor(profile) is not None,
        "calibrated here": profile.calibrated_here,
        "yours": not (is_shipped(profile.name) or profile.calibrated_here),
        "near chance": not profile.above_chance,
        "needs local calibration": profile.evidence.needs_local_calibration,
        "model not installed": not (spec and spec.installed),
    }
    return ", ".join(note for note, applies in notes.items() if applies)


def make_active(profile: Profile) -> Profile:
    """Unchecked: `screener.activate` first proves that the profile works here."""
    profile = add(profile)
    _change(profile.task.name, profile.name)
    return profile


def roll_back(task: str) -> str | None:
    """Undo the last activation, and return the name of the profile now in use."""
    _change(task, None)
    return active_name(task)


def _change(task: str, name: str | None) -> None:
    from filelock import FileLock

    with FileLock(home.folder("settings") / "active.lock"):
        history = _history()
        activated = history.setdefault(task, [])
        if name is None and activated in ([], [default_name(task)]):
            raise ScreeningError(f"No other profile was in use for {task}, so there is nothing to roll back.")
        if name is None:
            activated.pop()
        elif activated[-1:] != [name]:
            activated.append(name)
        home.write(home.folder("settings") / "active.json", json.dumps(history, indent=1))


def task_names() -> list[str]:
    """Declared tasks, and those that arrived inside an activated profile."""
    return sorted({*tasks.names(), *(task for task, activated in _history().items() if activated)})


def task(name: str) -> tasks.Task:
    return tasks.load(name) if name in tasks.names() else resolve(name).task
