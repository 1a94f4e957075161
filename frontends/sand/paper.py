"""The paper's network, with the layer names of its authors' checkpoints."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sandslam.errors import InputError
from sandslam.frontends.sand.network import SandNetwork
from sandslam.learning.layers import Residual, conv_norm, resize

SMALLEST_SIDE_PX = 153
"""With its border and after two strides, such an image just fills the widest pooling."""


class PaperNetwork(SandNetwork):
    uses_colour, border_px, reach = True, 50, (0, 1)

    def __init__(self, dims: int) -> None:
        super().__init__()
        self.dims, relu = dims, nn.ReLU(inplace=True)
        self.firstconv = nn.Sequential(
            conv_norm(3, 32, stride=2), relu, conv_norm(32, 32), relu, conv_norm(32, 32), relu
        )
        self.layer1, self.layer2 = _stage(3, 32, 32), _stage(16, 32, 64, stride=2)
        self.layer3, self.layer4 = _stage(3, 64, 128), _stage(3, 128, 128, dilation=2)
        self.branch1, self.branch2, self.branch3, self.branch4 = (
            nn.Sequential(nn.AvgPool2d(size), conv_norm(128, 32, 1), relu) for size in (64, 32, 16, 8)
        )
        self.lastconv = nn.Sequential(conv_norm(320, 128, padded=False), relu, nn.Conv2d(128, 32, 1, bias=False))
        self.final = nn.Conv2d(32, dims, 1, bias=False)

    def prepare(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        if min(height, width) < SMALLEST_SIDE_PX:
            raise InputError(
                f"an image of {width}x{height} is too small for the pooling of the paper's SAND network,"
                f" which needs {SMALLEST_SIDE_PX} pixels each way"
            )
        scaled = images / images.amax(dim=(1, 2, 3), keepdim=True).clamp(min=1.0)
        return functional.pad(scaled.expand(-1, 3, -1, -1), [self.border_px] * 4)

    def encode(self, prepared: Tensor) -> tuple[Tensor, Tensor]:
        skip = self.firstconv(prepared)
        early = self.layer2(self.layer1(skip))
        late = self.layer4(self.layer3(early))
        pooled = [resize(branch(late), late) for branch in (self.branch4, self.branch3, self.branch2, self.branch1)]
        return skip, torch.cat([early, late, *pooled], dim=1)

    def decode(self, fine: Tensor, coarse: Tensor) -> Tensor:
        """`final` is linear, so it can come before the last resize instead of after it."""
        decoded: Tensor = self.final(self.lastconv(coarse) + fine)
        return decoded


def _stage(blocks: int, inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    rest = (Residual(outputs, outputs, 1, dilation) for _ in range(blocks - 1))
    return nn.Sequential(Residual(inputs, outputs, stride, dilation), *rest)
