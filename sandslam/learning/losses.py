"""Losses that teach a distance."""

import torch
from torch import Tensor


def distance(a: Tensor, b: Tensor) -> Tensor:
    """Euclidean, along the last axis."""
    return torch.sqrt((a - b).square().sum(dim=-1) + 1e-12)  # the root has no slope at zero


def contrastive(positive: Tensor, negative: Tensor, margin: float) -> Tensor:
    """From the distances of matching and of other pairs. Each kind is averaged apart, however many there are."""
    return (positive.square().mean() + (margin - negative).relu().square().mean()) / 2.0
