"""The shipped profiles, the user's own, and which one each task uses."""

import json
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from screening import home, tasks
from screening.core.errors import ScreeningError
from screening.models import catalogue
from screening.profiles.profile import Profile, read_profile

History = dict[str, list[str]]  # task -> the profiles activated for it, the current one last


def files() -> dict[str, Path]:
    """The user's profiles, oldest first, then the shipped ones."""
    own = sorted(home.folder("profiles").glob("*.json"), key=lambda path: path.stat().st_mtime_ns)
    return {path.stem: path for path in [*own, *sorted((home.SHIPPED / "profiles").glob("*.json"))]}


def is_shipped(name: str) -> bool:
    return (home.SHIPPED / "profiles" / f"{name}.json").exists()


def load(name_or_file: str | Path) -> Profile:
    if path := files().get(str(name_or_file)):
        return read_profile(path)
    if Path(name_or_file).is_file():
        return read_profile(Path(name_or_file))
    raise ScreeningError(f"There is no stored profile or file '{name_or_file}'. See: screening profiles list")


def everything() -> tuple[list[Profile], list[str]]:
    """The profiles that open, and a message for each that does not."""
    profiles, problems = [], []
    for path in files().values():
        try:
            profiles.append(read_profile(path))
        except ScreeningError as error:
            problems.append(str(error))
    return profiles, problems


def _history() -> History:
    path = home.folder("settings") / "active.json"
    try:
        return TypeAdapter(History).validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError as error:
        raise ScreeningError(f"{path} is damaged. Delete it, then activate your profiles again.") from error


def active_name(task: str) -> str | None:
    if activated := _history().get(task):
        return activated[-1]
    return json.loads((home.SHIPPED / "defaults.json").read_bytes()).get(task)


def find(task: str, model: str | None = None) -> Profile | None:
    """The active profile; for a named model, the last activated, else the shipped, else the newest."""
    if model is None:
        return load(name) if (name := active_name(task)) else None
    for name in reversed(_history().get(task, [])):
        if (profile := load(name)).model == model:
            return profile
    matches = [profile for profile in everything()[0] if (profile.task.name, profile.model) == (task, model)]
    return matches[-1] if matches else None


def resolve(task: str, model: str | None = None, profile: str | Path | None = None) -> Profile:
    if model and profile:
        raise ScreeningError("Give a model or a profile, not both.")
    if not (found := load(profile) if profile else find(task, model)):
        raise ScreeningError(how_to_get(tasks.load(task), model))
    if found.task.name != task:
        raise ScreeningError(f"The profile '{found.name}' is for the task {found.task.name}, not {task}.")
    return found


def models(task: tasks.Task) -> dict[str, bool]:
    """Every model that could serve a task, and whether it has a profile."""
    fitted = {profile.model for profile in everything()[0] if profile.task.name == task.name}
    usable = [spec for spec in catalogue.available().values() if spec.kind in (None, task.kind)]
    possible = {f"{spec.name}-zero-shot" for spec in usable if spec.zero_shot and task.prompts}
    possible |= {f"{spec.name}-probe" for spec in usable if spec.general}
    return {name: name in fitted for name in sorted(fitted) + sorted(possible - fitted)}


def encoder_of(model: str) -> str:
    return model.removesuffix("-probe").removesuffix("-zero-shot")


def how_to_get(task: tasks.Task, model: str | None) -> str:
    calibrate = f"screening calibrate FOLDER --task {task.name}"
    if model is None:
        return f"The task {task.name} has no active profile. Make one from labelled images: {calibrate}"
    if model not in (known := models(task)):
        return f"There is no model '{model}' for {task.name}. Choose from: {', '.join(known)}."
    message = (
        f"{model} has no profile for {task.name}, so it gives no decision. Make one with: {calibrate} --model {model}"
    )
    if catalogue.load(encoder := encoder_of(model)).loader != "onnx":
        message += (
            f" or, from public data: screening-benchmark run {task.kind} "
            f"--data DIR --out DIR --models {encoder} --install"
        )
    return message


def add(profile: Profile) -> Profile:
    """Store a profile, under a new name if its own is taken by a different one."""
    for candidate in (profile, profile.named_by_content()):
        if not (taken := files().get(candidate.name)):
            home.write(home.folder("profiles") / f"{candidate.name}.json", candidate.to_json())
            return candidate
        if taken.read_text(encoding="utf-8", errors="replace") == candidate.to_json():
            return candidate
    raise ScreeningError(f"A different profile is already stored as '{candidate.name}'.")


def status(profile: Profile) -> str:
    spec = catalogue.available().get(profile.encoder)
    notes = {
        "active": active_name(profile.task.name) == profile.name,
        "shipped": is_shipped(profile.name),
        "yours": not is_shipped(profile.name),
        "near chance": not profile.above_chance,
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
        if name is None and not activated:
            raise ScreeningError(f"No profile has been activated for {task}, so there is nothing to roll back.")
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
