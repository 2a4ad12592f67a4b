"""A large register of made-up visits, and the time that its daily work takes."""

import csv
import json
import os
import random
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from benchmark.speed.timing import python, seconds
from screening.core.header import Header
from screening.core.reasons import Code, Reason
from screening.core.results import Decision, Result
from screening.register import Register, worklist

Row = tuple[str, float, str, float | None]
TASK = "tuberculosis"
_NAMES = ("Amina", "Chen", "Diallo", "Ivanova", "Khan", "Mensah", "Okafor", "Quispe", "Rao", "Silva", "Tran", "Yusuf")
_WORDS = {"MTB NOT DETECTED": 85, "MTB DETECTED LOW": 6, "MTB DETECTED HIGH": 3, "MTB Trace DETECTED": 2, "ERROR": 4}


def fill(register: Register, count: int) -> list[tuple[str, date]]:
    """Two years of visits, a tenth of them second ones. Returns whose each is, and its day.

    The rows are written in bulk: recording them one by one would take longer than all that is timed.
    """
    rng, made = random.Random(0), []
    people, header = count * 9 // 10, json.dumps(vars(Header(modality="CR")))
    with register.writing():
        for number in range(count):
            day = date.today() - timedelta(days=735 - 730 * number // count)
            person = number % people + 1
            if number < people:
                register.insert("people", {"id": person, "patient_id": f"V{person:07}"})
            score = None if rng.random() < 0.03 else rng.random()
            decision: Decision = "cannot_assess" if score is None else "refer" if score > 0.85 else "no_referral"
            cause = Reason(Code.BLURRED) if score is None else None
            at, digest, read = f"{day}T10:00:00+00:00", rng.randbytes(32).hex(), rng.random() < 0.1
            visit = register.insert(
                "visits",
                {"id": rng.getrandbits(52), "person": person, "kind": "chest", "day": str(day), "recorded_at": at}
                | {"route": "dicom", "operator": rng.choice(_NAMES[:4]), "device": f"Van {number % 3 + 1}"}
                | {"name": " ".join(rng.sample(_NAMES, 2)), "sex": rng.choice("FM"), "age": rng.uniform(15, 85)}
                | {"audit_chance": 0.05, "audited": rng.random() < 0.05}
                | {"overall": decision, "priority": score or 0, "read": read},
            )
            file = register.insert(
                "files",
                {"visit": visit, "added_at": at, "filed_under": f"V{person:07}", "name": f"{number}.dcm"}
                | {"digest": digest, "source": b"", "header": header, "stated_side": "", "chosen_side": ""}
                | dict.fromkeys(("undated", "dismissed", "vouched_for", "overruled"), False),
            )
            scored = {"task": TASK, "decision": decision, "probability": score, "threshold": 0.85, "profile": "made-up"}
            result = Result(file=f"{number}.dcm", cause=cause, **scored)  # type: ignore[arg-type]
            register.insert("results", {"file": file, "task": TASK, "at": at, "result": json.dumps(result.as_plain())})
            register.insert(
                "decisions",
                scored
                | {"visit": visit, "at": at, "identity": "", "grade": "", "urgent": False}
                | {"reason_code": result.reason_code, "reason": json.dumps(cause.as_plain()) if cause else ""}
                | {"unfamiliar": rng.random() < 0.04},
            )
            if read:
                refers = (decision == "refer") != (rng.random() < 0.12)
                register.insert(
                    "findings",
                    {"digest": digest, "task": TASK, "at": at, "finding": TASK if refers else "normal"}
                    | {"refers": refers, "severity": 1 + 3 * refers, "reader": "", "note": ""},
                )
            made.append((f"V{person:07}", day))
    return made


def laboratory_table(path: Path, visits: list[tuple[str, date]], count: int) -> Path:
    rng = random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(("Patient ID", "Sample ID", "Collection date", "MTB result"))
        for specimen, (person, day) in enumerate(rng.sample(visits, count)):
            (words,) = rng.choices(list(_WORDS), list(_WORDS.values()))
            table.writerow((person, specimen, f"{day + timedelta(days=rng.randrange(4)):%d/%m/%Y}", words))
    return path


def daily_work(scratch: Path, count: int = 100_000) -> Iterator[Row]:
    """The commands are timed whole, from the start of Python. Each baseline is a target."""
    os.environ["SCREENING_HOME"] = str(scratch / "large-store")
    register = Register()
    table = laboratory_table(scratch / "laboratory.csv", fill(register, count), count // 5)
    pages = {
        "a search for an ID": (worklist.Filter(search="V0004321"), 0),
        "a search for a common name": (worklist.Filter(search="okafor"), 0),
        "the first page": (worklist.Filter(), 0),
        "the last page": (worklist.Filter(), count),
        "a page of unread referrals": (worklist.Filter(decision="refer", unread=True), 20),
    }
    for work, (chosen, number) in pages.items():
        took = seconds(partial(worklist.page, register, chosen, number), 5)
        yield f"Worklist of {count} visits: {work}", took, "target", 0.2
    register.close()
    commands = {
        f"`register confirm`, {count // 5} results": ("register", "confirm", table, "--task", TASK),
        "The same table again": ("register", "confirm", table, "--task", TASK),
        f"`register export`, {count} visits": ("register", "export", "--out", scratch / "visits.csv"),
        f"`report`, {count} visits": ("report", "--task", TASK, "--out", scratch / "report.html"),
    }
    for work, arguments in commands.items():
        yield work, seconds(partial(python, "-m", "screening", *arguments)), "target", 5


def recording(scratch: Path, films: list[Path], count: int, screening: Callable[..., object]) -> Iterator[Row]:
    """Every film differs, by bytes after its end, so that the register copies each. Every run has a new store."""
    folder = scratch / "to-record"
    folder.mkdir()
    for number in range(count):
        film = films[number % len(films)]
        (folder / f"P{number:05}_film{film.suffix}").write_bytes(film.read_bytes() + bytes(8 * (number // len(films))))
    times: dict[bool, list[float]] = {False: [], True: []}
    for run, recorded in enumerate((False, True, True, False)):
        os.environ["SCREENING_HOME"] = str(scratch / f"store-{run}")
        batch = ("batch", folder, "--task", TASK, "--people", "name", "--out", scratch / f"recorded-{run}.csv")
        times[recorded].append(seconds(partial(screening, *batch, *["--register"] * recorded)))
    yield f"`batch --register`, {count} films", min(times[True]), "without `--register`", min(times[False])
