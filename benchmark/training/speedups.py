"""What makes training on a processor about three times as fast."""

from typing import Any

import torch
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import Tensor, nn
from torch.nn import functional

from benchmark.training.networks import fold


def half_precision(device: str) -> torch.autocast:
    """bfloat16 where the hardware has it. Elsewhere it is emulated, and slower."""
    if device == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, enabled=device == "cpu" and torch.cpu._is_avx512_bf16_supported())


def freeze(body: nn.Module, *early: nn.Module) -> None:
    """Fix the `early` blocks and every depthwise kernel of `body`: they cost most and have least to learn."""
    for module in early:
        fold(module).requires_grad_(False)
    for module in body.modules():
        if isinstance(module, nn.Conv2d) and module.groups == module.in_channels == module.out_channels > 1:
            module.requires_grad_(False).__class__ = _FixedDepthwise
        if type(module) is SqueezeExcite:
            module.__class__ = _PooledSqueezeExcite


class _PooledSqueezeExcite(SqueezeExcite):
    """A mean's gradient comes back in another memory layout, which is slow to add; a pooling's does not."""

    def forward(self, maps: Tensor) -> Tensor:
        means = functional.avg_pool2d(maps, maps.shape[-2:]) if maps.requires_grad else maps.mean((2, 3), keepdim=True)
        return maps * self.gate(self.conv_expand(self.act1(self.conv_reduce(means))))


class _FixedDepthwise(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if not maps.requires_grad or self.dilation != (1, 1) or self.padding[0] != self.kernel_size[0] // 2:
            return super().forward(maps)
        bias = None if self.bias is None else self.bias.to(maps.dtype)
        return _Depthwise.apply(maps, self.weight.to(maps.dtype), bias, self.stride[0])


class _Depthwise(torch.autograd.Function):
    """The gradient is taken by a forward convolution, since oneDNN's backward one is up to thirty times slower."""

    @staticmethod
    def forward(context: Any, maps: Tensor, kernel: Tensor, bias: Tensor | None, stride: int) -> Tensor:
        context.kernel, context.stride, context.shape = kernel, stride, maps.shape
        return functional.conv2d(maps, kernel, bias, stride, kernel.shape[-1] // 2, groups=len(kernel))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        (gradient,), kernel, stride = gradients, context.kernel, context.stride
        if stride > 1:
            spread = torch.empty(
                context.shape, dtype=gradient.dtype, device=gradient.device, memory_format=torch.channels_last
            ).zero_()
            spread[:, :, ::stride, ::stride] = gradient
            gradient = spread
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        flipped = kernel.flip(2, 3).to(gradient.dtype)
        return functional.conv2d(gradient, flipped, padding=kernel.shape[-1] // 2, groups=len(kernel)), None, None, None
