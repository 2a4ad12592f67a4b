"""A run's files: results.csv, settings.json and report.html."""

import json
import platform
from importlib import metadata
from pathlib import Path

import jinja2
import pandas as pd

from benchmark.studies import chest, fundus, statistics
from benchmark.studies.record import Run
from screening import __version__, home, reports
from screening.reports import plots

_HERE = Path(__file__).parent
_COLUMNS = ["dataset", "model", "method", "metric", "value", "low", "high", "sd", "images", "pretrained"]
_LIBRARIES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "pillow",
    "onnxruntime",
    "torch",
    "transformers",
    "timm",
    "open_clip_torch",
)


def write(run: Run, study: str) -> None:
    results = pd.DataFrame(run.rows, columns=_COLUMNS).astype({"images": "Int64"})
    results["pretrained"] = results.pretrained.eq(True)
    settings = {
        "study": study,
        "quick": run.quick,
        "devices": run.devices,
        "not_run": run.not_run,
        "seeds": list(range(1 if run.quick else chest.SEEDS)),
        "resamples": statistics.RESAMPLES,
        "versions": {"screening": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in _LIBRARIES},
        "platform": platform.platform(),
    }
    published = pd.read_csv(_HERE / "published.csv").query("study == @study").reindex(columns=_COLUMNS)
    sections = [
        {
            "name": name,
            "tables": _tables(results[results.dataset == name]),
            "published": _tables(published[published.dataset == name]),
            "plots": _plots(run, name, results[results.dataset == name]),
        }
        for name in dict.fromkeys([*results.dataset, *published.dataset])
    ]
    template = jinja2.FileSystemLoader(_HERE).load(reports.templates, "report.html", reports.templates.globals)
    home.write(run.out / "results.csv", results.to_csv(index=False))
    home.write(run.out / "settings.json", json.dumps(settings, indent=1))
    home.write(
        run.out / "report.html",
        template.render(study=study, run=run, sections=sections, settings=json.dumps(settings, indent=1)),
    )


def _tables(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Accuracy, calibration and comparisons, each with a row for every model and method."""

    def text(row: dict) -> str:
        spread = f" ± {row['sd']:.3f}" if pd.notna(row["sd"]) else ""
        interval = f" ({row['low']:.3f} to {row['high']:.3f})" if pd.notna(row["low"]) else ""
        return f"{row['value']:.3f}{spread}{interval}{' †' * (row['pretrained'] is True)}"

    rows = rows.assign(text=list(map(text, rows.to_dict("records"))))
    parts = rows.groupby([rows.model.str.contains(" vs "), rows.metric.str.match("ece|auce")])
    return [
        part.pivot_table("text", ["model", "method"], "metric", "first", sort=False).fillna("").reset_index()
        for _, part in parts
    ]


def _plots(run: Run, name: str, rows: pd.DataFrame) -> list[str]:
    found = run.curves.get(name, {})
    drawn = []
    if found and next(iter(found.values())).probabilities.shape[1] == 2:
        drawn.append(
            plots.roc({model: (p.labels, p.probabilities[:, 1]) for model, p in found.items() if "scaled" not in model})
        )
    for scaled in (False, True):
        curves = {
            model: (p.probabilities.argmax(1) == p.labels, p.probabilities.max(1))
            for model, p in found.items()
            if ("scaled" in model) == scaled
        }
        drawn += (
            [plots.reliability(curves, f"Reliability of the likeliest class{', scaled' * scaled}")] if curves else []
        )
    probes = rows[rows.method.str.fullmatch(r"probe \d+%") & rows.images.notna()]
    if len(probes):
        plot = plots.axes("Label efficiency", "Labels used, %", metric := probes.metric.iloc[0])
        plot.set_xscale("log")
        plot.set_xticks(fundus.BUDGETS, list(map(str, fundus.BUDGETS)))
        for (model, line), style in zip(probes[probes.metric == metric].groupby("model"), plots.styles(), strict=False):
            plot.plot(fundus.BUDGETS, line.value, label=model, **style)
        drawn.append(plots.finished(plot))
    return drawn
