"""A run's files: report.html, results.csv, splits.csv, predictions.csv and settings.json."""

import json
import platform
from importlib import metadata
from pathlib import Path

import jinja2
import pandas as pd

from benchmark.studies import chest, folds, statistics
from benchmark.studies.record import Run
from screening import __version__, home, reports
from screening.reports import plots
from screening.tables.writing import write_frame

_HERE = Path(__file__).parent
_COLUMNS = ["dataset", "model", "method", "metric", "value", "low", "high", "sd", "images", "pretrained", "people"]
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pillow", "onnxruntime", "torch", "transformers", "timm")
_TITLES = {"chest": "The chest study", "fundus": "The fundus study", "folder": "Both studies' methods on your images"}
_COMPARISONS = ("difference", "p_bootstrap_holm", "p_wilcoxon")
_CALIBRATION = ("ece_before", "ece_after", "auce_before", "auce_after")
_HEADINGS = {
    **statistics.TITLES,
    "p_bootstrap_holm": "p, bootstrap with Holm",
    "p_wilcoxon": "p, Wilcoxon",
    **{name: name.split("_")[0].upper() + " " + name.split("_")[1] for name in _CALIBRATION},
}


def write(run: Run, study: str) -> None:
    results = pd.DataFrame(run.rows, columns=_COLUMNS).astype({"images": "Int64", "people": "Int64"})
    results["pretrained"] = results.pretrained.eq(True)
    found = {name: package.version for name in _LIBRARIES for package in metadata.distributions(name=name)}
    settings = {
        "study": study,
        "quick": run.quick,
        "devices": run.devices,
        "not_run": run.not_run,
        "seeds": list(range(1 if run.quick else chest.SEEDS)) if study == "chest" else list(range(folds.FOLDS)),
        "resamples": statistics.RESAMPLES,
        "versions": {"screening": __version__, "python": platform.python_version()} | found,
        "platform": platform.platform(),
    }
    published = pd.read_csv(_HERE / "published.csv").query("study == @study").reindex(columns=_COLUMNS)
    sizes = {split.dataset.iloc[0]: _sizes(split) for split in run.splits}
    sections = [
        _section(run, name, results[results.dataset == name])
        | {"sizes": sizes.get(name), "published": _table(published[published.dataset == name])}
        for name in dict.fromkeys([*results.dataset, *published.dataset])
    ]
    template = jinja2.FileSystemLoader(_HERE).load(reports.templates, "report.html", reports.templates.globals)
    page = template.render(title=_TITLES[study], study=study, run=run, sections=sections, settings=settings)
    home.write(run.out / "results.csv", results.to_csv(index=False).encode(errors="replace"))
    for name, tables in {"splits": run.splits, "predictions": run.predictions}.items():
        write_frame(pd.concat(tables or [pd.DataFrame()]), run.out / f"{name}.csv")
    home.write(run.out / "settings.json", json.dumps(settings, indent=1))
    home.write(run.out / "report.html", page.encode(errors="replace"))


def _sizes(split: pd.DataFrame) -> pd.DataFrame:
    parts = split.groupby("split")
    counts = pd.DataFrame({"People": parts.person.nunique(), "Images": parts.size()})
    return counts.join(pd.crosstab(split.split, split.label)).rename_axis("Part").reset_index()


def _section(run: Run, name: str, rows: pd.DataFrame) -> dict:
    return {
        "name": name,
        "results": _table(rows[~rows.metric.isin(_COMPARISONS + _CALIBRATION)]),
        "comparisons": _table(rows[rows.metric.isin(_COMPARISONS)]),
        "calibration": _table(rows[rows.metric.isin(_CALIBRATION)]),
        "plots": _plots(run, name, rows),
    }


def _table(rows: pd.DataFrame) -> pd.DataFrame | None:
    """A row for every model and method."""

    def text(row: dict) -> str:
        spread = f" ± {row['sd']:.3f}" if pd.notna(row["sd"]) else ""
        interval = f" ({row['low']:.3f} to {row['high']:.3f})" if pd.notna(row["low"]) else ""
        return f"{row['value']:.3f}{spread}{interval}"

    if rows.empty:
        return None
    rows = rows.assign(
        text=list(map(text, rows.to_dict("records"))),
        model=rows.model + rows.pretrained.eq(True).map({True: " †", False: ""}),
    )
    table = rows.pivot_table("text", ["model", "method"], "metric", "first", sort=False).fillna("").reset_index()
    return table.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ").capitalize()))


def _plots(run: Run, name: str, rows: pd.DataFrame) -> list[str]:
    drawn, found = [], run.curves.get(name, {})
    if found and next(iter(found.values())).probabilities.shape[1] == 2:
        drawn.append(plots.roc({model: (p.labels, p.probabilities[:, 1]) for model, p in found.items()}))
    probes = rows[rows.method.isin(list(folds.PROBES)) & rows.images.notna()]
    if len(probes):
        metric = probes.metric.iloc[0]
        plot = plots.axes("Label efficiency", "Labels used, %", _HEADINGS[metric])
        plot.set_xscale("log")
        plot.set_xticks(folds.BUDGETS, list(map(str, folds.BUDGETS)))
        for (model, line), style in zip(probes[probes.metric == metric].groupby("model"), plots.styles(), strict=False):
            plot.plot(folds.BUDGETS, line.value, label=model, **style)
        drawn.append(plots.finished(plot))
    for title, curves in (
        ("Reliability of the likeliest class", found),
        ("After scaling", run.scaled_curves.get(name)),
    ):
        if curves:
            right = {
                model: (p.probabilities.argmax(1) == p.labels, p.probabilities.max(1)) for model, p in curves.items()
            }
            drawn.append(plots.reliability(right, title))
    return drawn
