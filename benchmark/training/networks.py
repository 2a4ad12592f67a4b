"""The architectures. Each takes pixels in 0..1 and does its own intensity normalisation."""

import math

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

MOBILENET, EFFICIENTNET = "mobilenetv3_large_100.ra_in1k", "efficientnet_b0.ra_in1k"
TITLES = {MOBILENET: "MobileNetV3", EFFICIENTNET: "EfficientNet-B0"}
DISC_CROP = 0.4  # of the field's width: about three and a half disc diameters


def stages(backbone: str = MOBILENET, *, pretrained: bool = True) -> nn.Sequential:
    """The stem and stages of a timm MobileNetV3 or EfficientNet."""
    model = timm.create_model(backbone, pretrained=pretrained, drop_path_rate=0.1)
    return nn.Sequential(nn.Sequential(model.conv_stem, model.bn1), *model.blocks)


def fold(module: nn.Module) -> nn.Module:
    """Merge each batch normalisation into the convolution before it, in place."""
    children = list(module.eval().named_children())
    for (conv_name, conv), (norm_name, norm) in zip(children, children[1:], strict=False):  # noqa: RUF007
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            setattr(module, conv_name, fuse_conv_bn_eval(conv, norm))
            setattr(module, norm_name, getattr(norm, "act", nn.Identity()))
    for _, child in children:
        fold(child)
    return module


def standardised(pixels: Tensor) -> Tensor:
    centred = pixels - pixels.mean((2, 3), keepdim=True)
    return centred / (centred.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-3)


def flattened(pixels: Tensor) -> Tensor:
    """A fundus relative to its own local colour, which removes lighting and most of the camera's cast."""
    lit = ((pixels[:, :1] + pixels[:, 1:2]) * 12 - 0.6).clamp(0, 1)
    coarse = functional.avg_pool2d(torch.cat([pixels * lit, lit], 1), 8)
    coarse = functional.avg_pool2d(functional.avg_pool2d(coarse, 5, 1, 2), 5, 1, 2)
    colour = coarse[:, :3] / (coarse[:, 3:] + 1e-3)
    gain = 7 / (0.5 * colour + 0.5 * colour.mean(1, keepdim=True) + 0.08)
    smooth = functional.interpolate(torch.cat([colour, gain], 1), scale_factor=8, mode="bilinear")
    return ((pixels - smooth[:, :3]) * smooth[:, 3:] * lit).clamp(-4, 4)


class Compact(nn.Module):
    """A fine-tuned encoder. Its features are the mean and the maximum of each channel of the last map."""

    def __init__(self, region: str, backbone: str = MOBILENET, *, pretrained: bool = True) -> None:
        super().__init__()
        self.normalise = flattened if region == "field" else standardised
        self.body = stages(backbone, pretrained=pretrained)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.pool(self.maps(pixels))

    def inputs(self, pixels: Tensor) -> Tensor:
        return self.normalise(pixels).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)

    def maps(self, pixels: Tensor) -> Tensor:
        return self.body(self.inputs(pixels))

    def pool(self, maps: Tensor) -> Tensor:
        return torch.cat([maps.mean((2, 3)), 0.25 * maps.amax((2, 3))], 1)

    def feature_maps(self, features: Tensor, maps: Tensor) -> Tensor:
        """Each feature's Grad-CAM before its ReLU: the channels, each weighted by its summed gradient."""
        return torch.cat([maps, 0.25 * maps], 1)


def levelled(pixels: Tensor) -> Tensor:
    """A film with most of its broad shading removed, so that the lungs' detail has like contrast on any machine."""
    coarse = functional.avg_pool2d(pixels, 8)
    for _ in range(2):
        coarse = functional.avg_pool2d(coarse, 5, 1, 2, count_include_pad=False)
    return standardised(pixels - 0.75 * functional.interpolate(coarse, scale_factor=8, mode="bilinear")).clamp(-4, 4)


def soft_maximum(maps: Tensor) -> Tensor:
    """The logarithm of the mean exponential of each map: one small lesion can decide, and many count for more."""
    cells = maps.flatten(-2)
    return cells.logsumexp(-1) - math.log(int(cells.shape[-1]))


class Detector(Compact):
    """Its last features are the soft maxima of maps of evidence, so the heat map is the very thing that decides."""

    def __init__(self, region: str, backbone: str = MOBILENET, *, evidence: int, pretrained: bool = True) -> None:
        super().__init__(region, backbone, pretrained=pretrained)
        if region == "lungs":
            self.normalise = levelled
        width = [module for module in self.body.modules() if isinstance(module, nn.Conv2d)][-1].out_channels
        self.evidence = nn.Conv2d(width, evidence, 1)
        nn.init.zeros_(self.evidence.weight)

    def evidence_maps(self, maps: Tensor) -> Tensor:
        return 0.3 * self.evidence(maps) - 1  # slowed, since it has many inputs, to the pace of the body

    def pool(self, maps: Tensor) -> Tensor:
        return torch.cat([super().pool(maps), soft_maximum(self.evidence_maps(maps))], 1)

    def feature_maps(self, features: Tensor, maps: Tensor) -> Tensor:
        return torch.cat([super().feature_maps(features, maps), functional.softplus(self.evidence_maps(maps))], 1)


class StudyCNN(nn.Module):
    """The chest study's network up to its last layer, which is the profile's head."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in ((1, 16), (16, 32), (32, 64)):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        self.body = nn.Sequential(*layers)
        self.hidden = nn.Linear(64 * 8 * 8, 64)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.pool(self.maps(pixels))

    def maps(self, pixels: Tensor) -> Tensor:
        return self.body(standardised(pixels))

    def pool(self, maps: Tensor) -> Tensor:
        return self.hidden(maps.flatten(1)).relu()

    def feature_maps(self, features: Tensor, maps: Tensor) -> Tensor:
        gradients = self.hidden.weight.unflatten(1, (64, 64)).sum(2)
        return functional.conv2d(maps, gradients[:, :, None, None]) * (features > 0)[:, :, None, None]


class Explained(nn.Module):
    """An encoder as it is exported: pixels give features, and the maps that any head's Grad-CAM is a sum of."""

    def __init__(self, encoder: Compact | StudyCNN) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.encoder.maps(pixels)
        features = self.encoder.pool(maps)
        return features, self.encoder.feature_maps(features, maps)


class Locator(nn.Module):
    """Finds the box around both lungs, or around the optic disc: left, top, right, bottom and confidence."""

    def __init__(self, region: str) -> None:
        super().__init__()
        self.region = region
        self.body = stages()[:5]
        self.head = nn.Sequential(
            nn.Conv2d(80, 32, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(32, 32, 3, padding=2, dilation=2),
            nn.ReLU(),
            nn.Conv2d(32, 4, 3, padding=1),
            nn.PixelShuffle(2),
        )

    def logits(self, pixels: Tensor) -> Tensor:
        return self.head(self.body(standardised(pixels).expand(-1, 3, -1, -1)))

    def forward(self, pixels: Tensor) -> Tensor:
        found = self.logits(pixels).sigmoid()
        confidence = found.amax((1, 2, 3))[:, None]
        if self.region == "disc":  # keep the strongest blob alone: an exudate may make a second
            strength = functional.avg_pool2d(found, 3, 1, 1)
            peak = (strength >= strength.amax((2, 3), keepdim=True)).float()
            found = found * functional.max_pool2d(peak, 7, 1, 3)
        else:
            found = (found - 0.15).relu()
        places = (torch.arange(found.shape[-1], device=found.device) + 0.5) / found.shape[-1]
        mass = torch.stack([found.sum((1, 2)), found.sum((1, 3))], 1) + 1e-6
        mass = mass / mass.sum(2, keepdim=True)
        centre = (mass * places).sum(2)
        if self.region == "disc":
            centre = centre.clamp(DISC_CROP / 2, 1 - DISC_CROP / 2)
            half = torch.full_like(centre, DISC_CROP / 2)
        else:  # a uniform strip reaches 1.73 standard deviations; the rest is margin
            half = (2.05 * (mass * (places - centre[..., None]).square()).sum(2).sqrt()).clamp(min=0.2)
        return torch.cat([(centre - half).clamp(0, 1), (centre + half).clamp(0, 1), confidence], 1)
