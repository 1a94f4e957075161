"""Reading (B, C, H, W) maps at points. `grid_sample` would round the points to the maps' precision.

The image's number and the coordinates broadcast together. Beyond a map, its edge repeats.
"""

import torch
from torch import Tensor
from torch.nn import functional


def at_pixels(maps: Tensor, image: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """(..., C) at whole pixels."""
    return functional.embedding(_index(maps, image, columns, rows), _table(maps))


def between_pixels(maps: Tensor, image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """(..., C) bilinear samples."""
    image, x, y = image[..., None], x[..., None], y[..., None]
    corners = torch.arange(4, device=x.device)
    columns, rows = x.floor() + corners % 2, y.floor() + corners // 2
    weights = ((1.0 - (x - columns).abs()) * (1.0 - (y - rows).abs())).to(maps.dtype)
    index = _index(maps, image, columns.long(), rows.long())
    blended = functional.embedding_bag(
        index.view(-1, 4), _table(maps), mode="sum", per_sample_weights=weights.view(-1, 4)
    )
    return blended.view(*index.shape[:-1], -1)


def _table(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).reshape(-1, maps.shape[1])


def _index(maps: Tensor, image: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    height, width = maps.shape[2:]
    return (image * height + rows.clamp(0, height - 1)) * width + columns.clamp(0, width - 1)
