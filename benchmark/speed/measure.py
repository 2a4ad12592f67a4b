"""Side-by-side timings, printed as a Markdown table."""

import os
import platform
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmark import data
from benchmark.speed import corpus, evaluation, register, station
from benchmark.speed.timing import python, seconds, serving
from screening import home
from screening.core.errors import ScreeningError
from screening.images import read
from screening.models import catalogue
from screening.models.encoder import Encoder
from screening.models.prepare import Views
from screening.models.runtime import Device, cores
from screening.pipeline.parallel import in_order
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener, Screeners

Row = tuple[str, float, str, float | None]  # the work, our seconds, the baseline, its seconds
_BASELINES = ("-m", "benchmark.speed.baselines")
_EMPTY_APP = (
    "import sys, gradio as gr\nwith gr.Blocks() as page: gr.Button('Ready')\npage.launch(server_port=int(sys.argv[1]))"
)


@dataclass
class Bench:
    root: Path
    scratch: Path
    count: int
    device: Device

    def __post_init__(self) -> None:
        self.files = {
            "tuberculosis": corpus.films(self.root, self.scratch),
            "diabetic-retinopathy": corpus.photographs(self.root, self.scratch),
        }

    def kinds(self) -> Iterator[tuple[str, str, list[Path], Screener]]:
        for (task, files), words in zip(self.files.items(), ("film", "fundus photograph"), strict=True):
            yield task, words, files, Screener.open(task, device=self.device)

    def screening(self, *arguments: object) -> float:
        return python("-m", "screening", *arguments, "--device", self.device)

    def folder(self) -> Iterator[Row]:
        for task, words, files, screener in self.kinds():
            folder, work = (
                corpus.filled(self.scratch / task, files, self.count),
                f"Folder to CSV, {self.count} {words}s",
            )
            ours = seconds(partial(self.screening, "batch", folder, "--task", task, "--out", self.scratch / "out.csv"))
            yield work, ours, "usual pipeline", seconds(partial(python, *_BASELINES, screener.profile.encoder, folder))
            if task == "tuberculosis" and find_spec("torchxrayvision"):
                yield work, ours, "TorchXRayVision", seconds(partial(python, *_BASELINES, "xrv", folder))
            each = seconds(partial(_each, screener.score, files)) / len(files)
            yield work, ours, "floor: one core's time for each file, shared among all", each * self.count / cores()

    def cold(self) -> Iterator[Row]:
        film = self.files["tuberculosis"][12]
        for file in (film, self.files["tuberculosis"][14]):
            ours = seconds(partial(self.screening, "score", file, "--task", "tuberculosis"), 5)
            rival = ("TorchXRayVision", "xrv") if find_spec("torchxrayvision") else ("usual pipeline", "chest")
            yield (
                f"`score`, one {file.suffix} film, cold",
                ours,
                rival[0],
                seconds(partial(python, *_BASELINES, rival[1], file), 2),
            )

    def app(self) -> Iterator[Row]:
        from benchmark.speed import baselines

        for task, words, files, _ in self.kinds():
            screener = Screeners(self.device).get(task)
            load, model = baselines.usual(screener.profile.encoder)
            ours = seconds(partial(_each, partial(_shown, screener), files), 3)
            usual = seconds(partial(_each, partial(baselines.explain, load, model), files), 3)
            yield f"One {words} to decision and overlay, warm", ours / len(files), "usual pipeline", usual / len(files)
        if find_spec("playwright") and shutil.which("chromium"):
            yield from self._browser()

    def _browser(self) -> Iterator[Row]:
        from playwright.sync_api import sync_playwright

        def launch(ready: str, *arguments: str) -> float:
            start = time.perf_counter()
            with serving(*arguments) as address:
                page.goto(address)
                page.get_by_role("button", name=ready).wait_for()
                took = time.perf_counter() - start
                page.goto("about:blank")
            return took

        def upload(file: Path) -> None:
            page.get_by_role("button", name="Next person").evaluate_all("buttons => buttons.forEach(b => b.click())")
            page.locator("#screen input[type=file]").set_input_files(file)
            page.locator("#screen image-viewer[shown]").wait_for()

        ours = ("-m", "screening", "app", "--no-browser", "--port")
        with (
            sync_playwright() as playwright,
            playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
        ):
            page = browser.new_page()
            empty = min(launch("Ready", "-c", _EMPTY_APP) for _ in range(2))
            yield (
                "App launch to a usable page",
                min(launch("Example film", *ours) for _ in range(2)),
                "an empty Gradio app",
                empty,
            )
            with serving(*ours) as address:
                page.goto(address)
                page.locator("#screen .tasks").first.wait_for()
                waits = sorted(seconds(partial(upload, file)) for file in self.files["tuberculosis"][:15])
                yield "One film to its recorded decision and picture, in the browser", waits[len(waits) // 2], "", None

    def foundation(self) -> Iterator[Row]:
        from benchmark.speed import baselines

        files = self.files["diabetic-retinopathy"] * 2
        for name in ("siglip", "dinov2-small"):
            if (spec := catalogue.load(name)).installed:
                encoder = Encoder(spec, self.device)
                ours = seconds(partial(list, in_order(partial(_encode, encoder), files)))
                yield (
                    f"{spec.title} on {encoder.device}, {len(files)} photographs, warm",
                    ours,
                    "usual pipeline",
                    seconds(partial(baselines.score, *baselines.usual(name), files)),
                )

    def large(self) -> Iterator[Row]:
        """With small files, so that anything that grows with their number shows."""
        for count in (4 * self.count, 40 * self.count):
            folder = corpus.filled(self.scratch / str(count), data.load(self.root, "rsna").image[:200].tolist(), count)
            job = partial(self.screening, "batch", folder, "--task", "tuberculosis", "--out", self.scratch / "out.csv")
            start, peak = time.perf_counter(), job()
            yield (
                f"Folder to CSV, {count} small films, peak memory {peak:.0f} MB",
                time.perf_counter() - start,
                "",
                None,
            )
        yield f"Rerun on {count} unchanged files", seconds(job), "", None
        yield "The same, grouped into people", seconds(partial(job, "--people", "folder")), "", None

    def evaluate(self) -> Iterator[Row]:
        yield from evaluation.rows(self.root, self.scratch, self.screening)

    def register(self) -> Iterator[Row]:
        yield from register.daily_work(self.scratch)
        yield from register.recording(self.scratch, self.files["tuberculosis"], self.count, self.screening)

    def station(self) -> Iterator[Row]:
        largest = [film for film in self.files["tuberculosis"] if film.suffix == ".dcm"][-1]
        yield from station.measure(self.scratch, largest, 4 * self.count, self.device)

    def features(self) -> Iterator[Row]:
        folder, out = self.scratch / "labelled", self.scratch / "out.csv"
        for label, rows in data.load(self.root, "kermany").groupby("label"):
            folder.mkdir(exist_ok=True)
            corpus.filled(folder / str(label), rows.image[: self.count].tolist(), self.count)
        scoring = seconds(partial(self.screening, "batch", folder, "--task", "pneumonia", "--out", out))
        took = seconds(
            partial(self.screening, "calibrate", folder, "--task", "pneumonia", "--out", self.scratch / "site.json")
        )
        yield f"`calibrate` with its report, {2 * self.count} small films", took, "scoring them", scoring
        part = ("batch", folder / "normal", "--task", "pneumonia", "--out", out)
        took = seconds(partial(self.screening, *part, "--overlay", self.scratch / "overlays"))
        yield f"Folder to CSV with overlays, {self.count} small films", took, "without overlays", scoring / 2


def _each(job: Callable[[Path], object], files: list[Path]) -> None:
    for file in files:
        job(file)


def _shown(screener: Screener, file: Path) -> object:
    scan = Scan.of(file)
    return screener.score(scan), screener.overlay(scan)


def _encode(encoder: Encoder, file: Path) -> object:
    return encoder.encode(Views(read(file).image))


PARTS = ("folder", "cold", "app", "foundation", "large", "features", "evaluate", "register", "station")


def measure(root: Path, count: int, parts: list[str], device: Device) -> None:
    if not set(parts) <= set(PARTS):
        raise ScreeningError(f"Choose parts from: {', '.join(PARTS)}.")
    used = Screener.open("tuberculosis", device=device).encoder.device
    print(f"{platform.platform()}, {cores()} cores; the default models ran on {used}.\n")
    print("| Work | screening, s | Baseline | Baseline, s | Baseline / screening |\n|---|---|---|---|---|")
    own_store = home.folder("settings").parent
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(root, Path(scratch), count, device)
        for part in parts:
            # A store of its own has no finished results and no active profile, but no foundation weights either.
            os.environ["SCREENING_HOME"] = str(own_store if part == "foundation" else Path(scratch) / "store")
            for work, ours, baseline, theirs in getattr(bench, part)():
                beside = f"{baseline} | {theirs:.3g} | {theirs / ours:.2f}" if theirs else " | | "
                print(f"| {work} | {ours:.3g} | {beside} |", flush=True)
