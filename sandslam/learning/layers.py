"""Building blocks of convolutional networks."""

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval


def conv_norm(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1, padded: bool = True
) -> nn.Sequential:
    padding = dilation * (size // 2) if padded else 0
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False), nn.BatchNorm2d(outputs)
    )


class Residual(nn.Module):
    """Two convolutions added to their input, with no ReLU after the sum. The names are those in SAND's checkpoints."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Sequential(conv_norm(inputs, outputs, 3, stride, dilation), nn.ReLU(inplace=True))
        self.conv2 = conv_norm(outputs, outputs, 3, 1, dilation)
        self.downsample = conv_norm(inputs, outputs, 1, stride) if stride > 1 or inputs != outputs else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.conv2(self.conv1(maps))
        return change.add_(self.downsample(maps))


def resize(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[-2:], mode="bilinear", align_corners=True)


def fold_batch_norms(model: nn.Module) -> None:
    """Merge each `conv_norm` into one convolution, for inference only."""
    for module in list(model.eval().modules()):
        if isinstance(module, nn.Sequential) and len(module) == 2:
            convolution, norm = module
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                module[0], module[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
