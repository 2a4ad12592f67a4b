"""A gate's network. A frozen ImageNet trunk keeps it wary of things it never saw, and two small branches learn."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.gates.examples import GRID
from benchmark.training import speedups
from benchmark.training.networks import fold, stages
from screening.pipeline.gate.network import DETAIL, OVERVIEW

_EARLY = 4  # the stem and three stages, down to an eighth of the resolution
DEEP_FEATURES = 112 + 160 + 960


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _blurred(planes: Tensor) -> Tensor:
    coarse = functional.avg_pool2d(functional.avg_pool2d(planes, 4), 3, 1, 1, count_include_pad=False)
    return functional.interpolate(coarse, scale_factor=4, mode="bilinear")


class Overview(nn.Module):
    """Sees the whole image small. It also learns to map the organ, what hides it, the disc and the macula."""

    def __init__(self) -> None:
        super().__init__()
        body = stages()
        self.early = fold(body[:_EARLY]).requires_grad_(False)
        self.middle = body[_EARLY : _EARLY + 2]
        speedups.freeze(self.middle)
        self.texture = nn.Sequential(_layer(3, 16, 5, 4), _layer(16, 32, 3, 2), _layer(32, 32, 3, 2))
        self.local = _layer(112 + 32, 64, 1)
        self.context = nn.Sequential(_layer(64, 64), _layer(64, 64, dilation=2))
        self.maps = nn.Conv2d(64, 4, 1)
        self.layout = _layer(64, 8, 1)
        self.head = nn.Sequential(
            nn.Dropout(0.15), nn.Linear(2 * 64 + 8 * GRID * GRID, 128), nn.ReLU(), nn.Linear(128, len(OVERVIEW))
        )

    def shared(self, pixels: Tensor) -> Tensor:
        return self.early(((pixels - 0.45) / 0.225).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last))

    def forward(self, pixels: Tensor, shared: Tensor) -> tuple[Tensor, Tensor]:
        # ImageNet's features hardly tell a smooth region from a blank one, or see faint vessels: these planes do.
        plane = pixels[:, 1:2] if pixels.shape[1] == 3 else pixels
        around = _blurred(plane)
        relief = plane - around
        planes = [plane * 4 - 2, (20 * relief / (around.abs() + 0.1)).clamp(-3, 3), (relief.abs() * 255 + 0.1).log()]
        found = self.local(torch.cat([self.middle(shared), self.texture(torch.cat(planes, 1))], 1))
        found = found + self.context(found)
        pooled = torch.cat([found.mean((2, 3)), 0.5 * found.amax((2, 3)), 0.3 * self.layout(found).flatten(1)], 1)
        return self.head(pooled), self.maps(found)


class Detail(nn.Module):
    """Sees the finest texture, in which copying and focus leave their traces. The last output is `unclear`."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(_layer(4, 16, 3, 2), _layer(16, 32, 3, 2), _layer(32, 48, 3, 2), _layer(48, 64, 3, 2))
        self.head = nn.Sequential(nn.Linear(2 * 64, 64), nn.ReLU(), nn.Linear(64, len(DETAIL) + 1))

    def forward(self, planes: Tensor) -> Tensor:
        around = functional.avg_pool2d(planes.mean(1, keepdim=True), 3, 1, 1, count_include_pad=False)
        fine = (planes - around) * 255
        found = self.body((fine / (fine.abs() + 1).sqrt()).contiguous(memory_format=torch.channels_last))
        return self.head(torch.cat([found.mean((2, 3)), 0.3 * found.amax((2, 3))], 1))


class GateNetwork(nn.Module):
    def __init__(self, overview: Overview, detail: Detail, detail_weight: float) -> None:
        """`detail_weight` is the detail's say in whether the image is unclear."""
        super().__init__()
        self.overview, self.detail, self.detail_weight = copy.deepcopy(overview), copy.deepcopy(detail), detail_weight
        self.deep = fold(stages()[_EARLY:])
        self.register_buffer("centre", torch.zeros(DEEP_FEATURES))
        self.register_buffer("spread", torch.ones(DEEP_FEATURES))
        self.whiten = nn.Linear(DEEP_FEATURES, DEEP_FEATURES, bias=False)

    def deep_features(self, shared: Tensor) -> Tensor:
        maps = [shared]
        for stage in self.deep:
            maps.append(stage(maps[-1]))
        return torch.cat([found.mean((2, 3)) for found in maps[2:]], 1)

    def forward(self, planes: Tensor) -> Tensor:
        pixels = planes[:, :-4]
        shared = self.overview.shared(pixels)
        overview, detail = self.overview(pixels, shared)[0], self.detail(planes[:, -4:])
        at = OVERVIEW.index("unclear")
        unclear = (1 - self.detail_weight) * overview[:, at : at + 1] + self.detail_weight * detail[:, -1:]
        whitened = self.whiten((self.deep_features(shared) - self.centre) / self.spread)
        novelty = whitened.square().mean(1, keepdim=True).sqrt()
        # The appearance is what stored profiles describe their sites by, so it must never change.
        appearance = shared.mean((2, 3))
        return torch.cat([overview[:, :at], unclear, overview[:, at + 1 :], detail[:, :-1], novelty, appearance], 1)
