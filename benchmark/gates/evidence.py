"""What the gates stop and let through, from file to decision, on people whom they never learnt from."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from benchmark import data
from benchmark.data.files import picture
from benchmark.gates import anatomy, damage, sources
from benchmark.gates.doses import DOSES, OF_COPIES
from benchmark.gates.limits import ordinary_copy
from benchmark.shifts import SHIFTS
from screening.core.errors import CannotAssess
from screening.core.records import Kind
from screening.pipeline.gate import Sight
from screening.pipeline.scan import Scan
from screening.pipeline.screener import Screener

Row = dict[str, str | int]
TASKS: dict[Kind, str] = {"chest": "tuberculosis", "fundus": "diabetic-retinopathy"}
_SICK = ("tuberculosis", "moderate", "severe", "proliferative")
# Real pictures that no gate learnt from: a leg film, CT, MRI, ultrasound, nuclear medicine and drawings.
_OTHER_PICTURES = {
    "data_store": "RG3_UNCR.dcm 693_UNCR.dcm MR2_UNCR.dcm MR-SIEMENS-DICOM-WithOverlays.dcm US1_UNCR.dcm OBXXXX1A.dcm "
    "JPEG2000_UNC.dcm OT-PAL-8-face.dcm explicit_VR-UN.dcm JPGLosslessP14SV1_1s_1f_8b.dcm mlut_18.dcm",
    "skimage": "horse.png logo.png chessboard_RGB.png",
}


def share(flags: Iterable[bool]) -> str:
    values = list(flags)
    return f"{sum(values)} ({np.mean(values):.1%})" if values else ""


def _scan(image: Path | Image.Image) -> Scan:
    if isinstance(image, Path):
        return Scan.of(image)
    file = io.BytesIO()
    image.save(file, "BMP")
    return Scan.of(file.getvalue())


class Trial:
    """One kind's test images and its task's active profile. A group holds at most `most` images."""

    def __init__(self, root: Path, kind: Kind, most: int) -> None:
        self.root, self.kind, self.most, self.screener = root, kind, most, Screener.open(TASKS[kind])
        held_out = (
            data.load(root, sources.HELD_OUT[kind]).query("split != 'validation'").assign(good=True, ungradable=False)
        )
        table = pd.concat([sources.images(root, kind, "test"), held_out], ignore_index=True).sample(
            frac=1, random_state=0
        )
        self.table = table.assign(grade=table.get("grade", table.label).fillna(table.label))

    def _sight(self, scan: Scan) -> Sight | None:
        try:
            return scan.encode(self.screener.encoder, self.kind, self.screener.profile.shrink)[0]
        except CannotAssess:
            return None

    def _row(self, title: str, images: Iterable[Path | Image.Image], screener: Screener | None = None) -> Row:
        scans = map(_scan, islice(images, self.most))
        seen = [((screener or self.screener).score(scan), self._sight(scan)) for scan in scans]
        return {
            "Images": title,
            "Count": len(seen),
            "Stopped": share(sight is None for _, sight in seen),
            "In doubt": share(bool(sight and sight.doubt) for _, sight in seen),
            "No decision": share(result.decision == "cannot_assess" for result, _ in seen),
            "Cleared": share(result.decision == "no_referral" for result, _ in seen),
            "Unfamiliar": share(result.unfamiliar for result, _ in seen),
        }

    def good(self) -> Iterator[Row]:
        table = self.table[self.table.good]
        photographed = (table.source == "pakistan") & (table.label == "tuberculosis")
        table, photographs = table[~photographed], table[photographed]
        for source, rows in table.groupby("source"):
            held_out = ", a site never learnt from" if source == sources.HELD_OUT[self.kind] else ""
            yield self._row(data.SOURCES[str(source)].title + held_out, rows.image)
        mixed = table.groupby("source").head(self.most // table.source.nunique() + 1).image
        if self.kind == "chest":
            yield self._row("Photographs of films, all with TB (Pakistan)", photographs.image)
            yield self._row(
                "Pneumonia or TB",
                table[table.label.isin(("pneumonia", "tuberculosis"))].groupby("source").head(self.most // 4).image,
            )
        else:
            yield self._row("Severe or proliferative retinopathy", table[table.grade.isin(_SICK[2:])].image)
            round_ones = table[table.source != "idrid"].image
            yield self._row(
                "A tenth cut from the top and the bottom",
                (ImageOps.crop(image, (0, image.height // 10)) for image in map(picture, round_ones)),
            )
        yield self._row("Ordinary small copies", (ordinary_copy(picture(path), self.kind) for path in mixed))
        shifts = cycle(shift for name, shift in SHIFTS.items() if name != "compression")  # which is harmful
        yield self._row("Simulated changes of device", (next(shifts)(picture(path)) for path in mixed))

    def bad(self) -> Iterator[Row]:
        other: Kind = "fundus" if self.kind == "chest" else "chest"
        yield self._row(
            "The other kind of image", sources.images(self.root, other, "test").image.sample(frac=1, random_state=0)
        )
        real = (files(package) / "data" / name for package, names in _OTHER_PICTURES.items() for name in names.split())
        yield self._row(
            "A limb, CT, MRI, ultrasound and drawings, by their pixels alone",
            (picture(Path(str(path))) for path in real),
        )
        if self.kind == "fundus":
            table = self.table
            yield self._row("DeepDRiD, clarity 4 or less", table[table.clarity <= 4].image)
            cataracts = table[table.keywords.str.contains("cataract", na=False)].image
            yield self._row("ODIR, cataract", cataracts)
            yield self._row("ODIR, cataract, screened for any eye disease", cataracts, Screener.open("eye-disease"))

    def eyes(self) -> Iterator[Row]:
        """Of the photographs that are not stopped. A field is disc-centred if the locator finds its disc there."""
        rows = []
        for row in self.table.dropna(subset="side").groupby("source").head(3 * self.most).itertuples():
            scan = Scan.of(row.image)
            try:
                sight = self.screener.gate.check(scan.views)
            except CannotAssess:
                continue
            disc = anatomy.find_disc(scan.views.base("RGB", field=True).image)
            centred = disc is not None and abs(disc[0] - 0.5) < 0.15
            title = f"{data.SOURCES[row.source].title}, {'disc-centred' if centred else 'other fields'}"
            rows.append((title, row.side, sight.side, "macula" in sight.shows, "disc" in sight.shows))
        for title, group in pd.DataFrame(rows, columns=["title", "stated", "seen", "macula", "disc"]).groupby("title"):
            named = group[group.seen != ""]
            yield {
                "Images": str(title),
                "Count": len(group),
                "Side unknown": share(group.seen == ""),
                "Right, of the rest": share(named.seen == named.stated),
                "Macula in view": share(group.macula),
                "Disc in view": share(group.disc),
            }

    def spoilt(self, count: int) -> Iterator[Row]:
        """`count` sick people's images that are referred, each spoilt in every way."""
        sick = self.table[self.table.grade.isin(_SICK) & self.table.fair & self.table.good]
        sick = sick.iloc[np.argsort(sick.groupby("source").cumcount(), kind="stable")]  # the sources take turns
        referred = (path for path in sick.image if self.screener.score(path).decision == "refer")
        cases = [anatomy.labelled(picture(path), self.kind) for path in islice(referred, count)]
        rng, harmful = np.random.default_rng(0), []
        for doses in (*DOSES[self.kind], *OF_COPIES[self.kind]):
            outcomes = partial(self._outcomes, rng, cases, doses.change)
            row: Row = {"Damage": doses.title}
            if doses.harmless:
                row |= {
                    "Harmless dose": f"{doses.harmless:g}",
                    "Cleared at it, no gate": share(outcomes(doses.harmless).ungated),
                }
            found = pd.concat([outcomes(doses.harmful[0]), outcomes(float(np.mean(doses.harmful)))])
            harmful.append(found)
            yield row | {"Harmful doses": f"{doses.harmful[0]:g}, {np.mean(doses.harmful):g}"} | _summary(found)
        yield {"Damage": "All"} | _summary(pd.concat(harmful))

    def _outcomes(
        self, rng: np.random.Generator, cases: list[anatomy.Labelled], change: damage.Change, dose: float
    ) -> pd.DataFrame:
        rows = []
        for case in cases:
            scan = _scan(Image.fromarray(change(rng, case, dose).image))
            cleared, sight = self.screener.score(scan).decision == "no_referral", self._sight(scan)
            noticed = sight is None or sight.doubt is not None
            rows.append((self._cleared_without_gate(scan) if noticed else cleared, noticed, cleared))
        return pd.DataFrame(rows, columns=["ungated", "noticed", "cleared"])

    def _cleared_without_gate(self, scan: Scan) -> bool:
        encoder, profile = self.screener.encoder, self.screener.profile
        try:
            features = encoder.part(encoder.encode(scan.views, profile.shrink).features, profile.head.feature)
        except CannotAssess:  # the locator found nothing
            return False
        return bool(profile.probabilities(features)[0] < profile.threshold)


def _summary(outcomes: pd.DataFrame) -> Row:
    return {
        "Copies": len(outcomes),
        "Cleared, no gate": share(outcomes.ungated),
        "Noticed": share(outcomes.noticed),
        "Cleared": share(outcomes.cleared),
    }
