"""What each shipped encoder learns from. Vary a recipe here, and judge it with `screening-benchmark sites`."""

from dataclasses import dataclass

from benchmark.training.networks import EFFICIENTNET, MOBILENET
from screening.models.prepare import Preparation


@dataclass(frozen=True)
class Released:
    """The released encoder for the same tasks, which stays the default unless it is beaten at a site left out."""

    name: str
    sources: tuple[str, ...]
    auroc_left_out: float | None = None  # if it learnt from the site: its card's figure for that test part, left out


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A network is trained to the end without the site `last`, and judged there; then further, on every site."""

    name: str
    replaces: Released
    preparation: Preparation
    tasks: tuple[str, ...]
    shares: dict[str, float]  # of the training draws, by source
    last: str
    steps: int
    further_steps: int
    proxy_steps: int  # of the short runs that leave out each other site
    batch: int = 16
    rate: float = 1e-3
    backbone: str = MOBILENET
    painted: tuple[float, float] = (0, 0)  # the share of healthy images given painted lesions, at first and at last
    small: tuple[int, float] = (0, 0)  # a smaller size, and the share of the first steps that save time by using it

    @property
    def locator(self) -> str | None:
        return None if self.preparation.region == "field" else f"{self.preparation.region}-locator.onnx"


def _preparation(region: str, size: int, channels: int) -> Preparation:
    return Preparation.model_validate({"region": region, "size": size, "mean": [0] * channels, "std": [1] * channels})


CHEST = Recipe(
    name="chest-2",
    replaces=Released("chest", ("kermany", "rsna", "shenzhen")),
    preparation=_preparation("lungs", 256, 1),
    tasks=("pneumonia", "tuberculosis"),
    shares={"shenzhen": 0.24, "sakha": 0.22, "nih": 0.20, "rsna": 0.14, "kermany": 0.20},
    last="sakha",
    steps=1600,
    further_steps=2400,
    proxy_steps=400,
    painted=(0.5, 0.2),
)
RETINA = Recipe(
    name="retina-2",
    replaces=Released("retina", ("odir", "idrid", "refuge")),
    preparation=_preparation("field", 448, 3),
    tasks=("diabetic-retinopathy", "eye-disease"),
    shares={"odir": 0.62, "deepdrid": 0.23, "idrid": 0.10, "refuge": 0.05},
    last="deepdrid",
    steps=3600,
    further_steps=1400,
    proxy_steps=600,
    batch=12,
    painted=(0.5, 0.15),
    small=(320, 0.6),
)
DISC = Recipe(
    name="disc-2",
    replaces=Released("disc", ("odir", "refuge"), auroc_left_out=0.937),
    preparation=_preparation("disc", 192, 3),
    tasks=("glaucoma",),
    shares={"odir": 0.55, "refuge": 0.25, "acrima": 0.20},
    last="refuge",
    steps=600,
    further_steps=1000,
    proxy_steps=400,
    rate=6e-4,
    backbone=EFFICIENTNET,
)
RECIPES = {recipe.name: recipe for recipe in (CHEST, RETINA, DISC)}
