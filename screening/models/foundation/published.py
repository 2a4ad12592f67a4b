"""Check a download against the outputs that its authors, or re-runs of their notebook, published."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from screening.core.errors import ScreeningError
from screening.images import read
from screening.models.encoder import Encoder
from screening.models.prepare import Views


@dataclass(frozen=True)
class Published:
    image: str  # where to get it
    template: str
    expected: Mapping[str, float | None]  # by label; None where nothing was published
    probabilities: bool  # otherwise logits
    tolerance: float


PUBLISHED = {
    "biomedclip": Published(
        "example_data/biomed_image_classification_example_data/adenocarcinoma_histopathology.jpg "
        "in the model's hub repository",
        "this is a photo of {}",
        {"adenocarcinoma histopathology": 0.732262, "hematoxylin and eosin histopathology": 0.266150}
        | dict.fromkeys(("squamous cell carcinoma histopathology", "immunohistochemistry histopathology"))
        | dict.fromkeys(("bone X-ray", "chest X-ray", "brain MRI", "covid line chart", "pie chart")),
        probabilities=True,
        tolerance=0.01,
    ),
    "flair": Published(
        "documents/sample_macular_hole.png in github.com/jusiro/FLAIR",
        "A fundus photograph of {}",
        {"normal": -0.186, "healthy": -3.092, "macular edema": 3.357, "diabetic retinopathy": 4.444}
        | {"glaucoma": 6.223, "macular hole": 7.493, "lesion": 7.028, "lesion in the macula": 11.395},
        probabilities=False,
        tolerance=0.1,
    ),
}


def verify(encoder: Encoder, image: Path | None) -> float:
    """The largest difference from the published output. Raises if it is past the tolerance."""
    if not (published := PUBLISHED.get(encoder.spec.name)):
        raise ScreeningError(f"No reference output has been published for {encoder.spec.title}.")
    if not image:
        raise ScreeningError(f"Give the reference image with --image. It is {published.image}.")
    texts = encoder.tower.text([published.template.format(label) for label in published.expected]).cpu().numpy()
    features = encoder.part(encoder.encode(Views(read(image, side=10**6).image)).features, "projected")
    logits = encoder.tower.scale() * (texts / np.linalg.norm(texts, axis=1, keepdims=True)) @ features
    found = softmax(logits) if published.probabilities else logits
    gap = max(
        abs(value - wanted)
        for value, wanted in zip(found, published.expected.values(), strict=True)
        if wanted is not None
    )
    if not gap <= published.tolerance:
        raise ScreeningError(
            f"{encoder.spec.title} differs from its published output by {gap:.3f}. Check the image and the download."
        )
    return float(gap)
