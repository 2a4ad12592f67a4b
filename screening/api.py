"""`calibrate` and `evaluate`: the commands, with their options as keywords."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TypedDict, Unpack

from screening import home
from screening.calibration import contenders, registered, start
from screening.calibration import site as sites
from screening.calibration.cohort import Cohort, Progress, no_progress
from screening.calibration.evaluation import Evaluation
from screening.calibration.judging import judge
from screening.calibration.labels import Columns, read_labels
from screening.calibration.site import Proposal
from screening.calibration.vocabulary import Vocabulary
from screening.core.errors import ScreeningError
from screening.core.period import ALL_TIME, Period
from screening.models.runtime import Device
from screening.profiles import store
from screening.reports import calibration as calibration_reports
from screening.reports import evaluation as evaluation_reports
from screening.tasks import Task

File = str | Path


class Source(TypedDict, total=False):
    """Where the labels come from."""

    labels: File | None
    file_column: str | None
    label_column: str | None
    person_column: str | None
    positive: str | Iterable[str] | None
    negative: str | Iterable[str] | None
    register: bool
    findings: bool
    start_date: date | str | None
    end_date: date | str | None
    everyone_tested: bool


def labelled(folder: File | None, task: Task, **source: Unpack[Source]) -> Cohort:
    """A folder's images, labelled by a table or their sub-folders; or the register's, by its results or findings."""
    if unknown := [name for name in source if name not in Source.__annotations__]:
        raise TypeError(f"unexpected keyword argument '{unknown[0]}'")
    if (folder is not None) == bool(source.get("register")):
        raise ScreeningError("Give either a folder of labelled images or the register.")
    table, by_findings = source.get("labels"), source.get("findings", False)
    if table and (by_findings or folder is None):
        raise ScreeningError("A table of labels goes with a folder, and not with the register or readers' findings.")
    period = Period.of(source.get("start_date"), source.get("end_date"))
    fair = source.get("everyone_tested", False)
    if folder is None:
        return registered.cohort_of_register(task, period, by_findings=by_findings, everyone_tested=fair)
    if period != ALL_TIME:
        raise ScreeningError("A period can be chosen only for the register.")
    if by_findings:
        cohort = registered.cohort_of_findings(Path(folder), task)
    else:
        words = Vocabulary.of_site(task, _several(source.get("positive")), _several(source.get("negative")))
        columns = Columns(source.get("file_column"), source.get("label_column"), source.get("person_column"))
        found = read_labels(Path(folder), words, Path(table) if table else None, columns)
        cohort = Cohort.of_folder(Path(folder), found)
    return replace(cohort, only_referred=False) if fair else cohort


def calibrate(
    folder: File | None = None,
    task: str = "",
    *,
    model: str | None = None,
    profile: File | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    best_f1: bool = False,
    point_estimate: bool = False,
    site: str = "",
    out: File | None = None,
    report: File | None = None,
    test_cost: float | None = None,
    overwrite: bool = False,
    device: Device = "auto",
    progress: Progress = no_progress,
    **source: Unpack[Source],
) -> Proposal:
    """Fit a profile to a folder or the register, starting from `model` or `profile`. Nothing is stored or activated."""
    _check_new([Path(path) for path in (out, report) if path], overwrite)
    base = start.base_profile(task, model, profile)
    question = base.task if base else store.task(task)
    point = start.operating_point(
        question, sensitivity=sensitivity, specificity=specificity, best_f1=best_f1, point_estimate=point_estimate
    )
    cohort = labelled(folder, question, **source)
    first = start.starting_point(question, model, base, device)
    proposal = sites.propose(cohort, first, start.in_use(task, device), point, sites.site_name(site), progress)
    if out:
        home.write(Path(out), proposal.profile.to_json())
    if report:
        home.write(Path(report), calibration_reports.Pages(proposal, test_cost=test_cost).document)
    return proposal


def evaluate(
    folder: File | None = None,
    task: str = "",
    *,
    model: str | Iterable[str] | None = None,
    profile: File | Iterable[File] | None = None,
    score_column: str | Iterable[str] | None = None,
    out: File | None = None,
    overwrite: bool = False,
    device: Device = "auto",
    progress: Progress = no_progress,
    **source: Unpack[Source],
) -> Evaluation:
    """Judge any number of models and profiles, or else the active one, on a folder or the register."""
    if out and not overwrite:
        evaluation_reports.check_ours(Path(out))
    profiles = _several(profile)
    question = store.resolve(task, profile=profiles[0]).task if profiles else store.task(task)
    cohort = labelled(folder, question, **source)
    judged = contenders.of_models(question, _several(model), profiles, device)
    evaluation = judge(question, cohort, judged + contenders.of_columns(cohort, _several(score_column)), progress)
    if out:
        evaluation_reports.save(evaluation, Path(out))
    return evaluation


def _several(given: File | Iterable[File] | None) -> list[str]:
    """An option that may be repeated takes one value or a list."""
    return [str(each) for each in ([given] if isinstance(given, str | Path) else given or ()) if each]


def _check_new(paths: list[Path], overwrite: bool) -> None:
    for path in paths:
        if path.exists() and not overwrite:
            raise ScreeningError(f"{path} exists. Name another file, or allow it to be overwritten.")
