"""SAND's pixel-wise contrastive loss, with hierarchical context aggregation."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from sandslam.arrays import Array
from sandslam.errors import InputError
from sandslam.features import to_grey
from sandslam.frontends.sand.mining import Strategy
from sandslam.frontends.sand.network import SandNetwork
from sandslam.frontends.sand.scoring import score_pairs
from sandslam.learning.losses import contrastive, distance
from sandslam.learning.pairs.augment import random_crops
from sandslam.learning.pairs.pair import Pair, Source

POSITIVES = 400
NEGATIVES = 10
"""For each positive, and each strategy."""
CORNER_DRAWS = 8
"""Half of the positives are the most corner-like of this many, since SLAM describes corners."""
CACHED_PAIRS = 1500
"""About 2 GB of KITTI's."""


def hierarchical_loss(described: Tensor, xy: Tensor, strategies: tuple[Strategy, ...], hard_negatives: int) -> Tensor:
    """Each strategy trains its own slice of the channels, against its own negatives.

    `described` is (B, N, 2 + strategies * K, D) and `xy` likewise: an anchor, its match, and the negatives.
    """
    losses, count = [], (xy.shape[2] - 2) // len(strategies)
    for k, (strategy, part) in enumerate(zip(strategies, described.tensor_split(len(strategies), dim=3), strict=True)):
        anchors, matches, *negatives = torch.split(part, [1, 1] + [count] * len(strategies), dim=2)
        pools, drawn = negatives[k].tensor_split([hard_negatives], dim=2)
        pools_xy = xy.narrow(2, 2 + k * count, hard_negatives)
        hardest = strategy.hardest(anchors, xy[:, :, 1:2], pools, pools_xy)
        others = torch.cat([hardest, drawn], dim=2)
        losses.append(contrastive(distance(anchors, matches), distance(anchors, others), strategy.margin))
    return torch.stack(losses).sum()


def _positives(pair: Pair, rng: np.random.Generator) -> tuple[Array, Array]:
    cornerness = cv2.GaussianBlur(cv2.cornerMinEigenVal(to_grey(pair.second), 3), (3, 3), 0.0)
    drawn = rng.integers(len(pair.first_xy), size=(CORNER_DRAWS, POSITIVES))
    columns, rows = np.rint(pair.second_xy[drawn]).astype(np.intp).transpose(2, 0, 1)
    best = np.where(np.arange(POSITIVES) % 2, cornerness[rows, columns].argmax(axis=0), 0)
    chosen = drawn[best, np.arange(POSITIVES)]
    return pair.first_xy[chosen], pair.second_xy[chosen]


class SandTask:
    def __init__(
        self,
        network: SandNetwork,
        strategies: tuple[Strategy, ...],
        hard_negatives: int,
        training: list[Source],
        validation: list[Source],
        crop: tuple[int, int],
        pairs_per_step: int,
        recipe: Mapping[str, str],
    ) -> None:
        self.model: nn.Module = network
        self.recipe, self._hard_negatives = recipe, hard_negatives
        self._network, self._strategies, self._crop, self._pairs_per_step = network, strategies, crop, pairs_per_step
        self._training, self._validation = training, validation
        self._read: Callable[[Source], Pair] = lru_cache(CACHED_PAIRS)(lambda source: source.read())

    def batch(self, rng: np.random.Generator) -> tuple[Array, ...]:
        """(2 B, H, W, C) images, first then second, and (B, N, 2 + strategies * K, 2) anchors, matches, negatives."""
        images, points = [], []
        for _ in range(self._pairs_per_step):
            pair = random_crops(self._usable_pair(rng), self._crop, rng)
            anchors, matches = _positives(pair, rng)
            negatives = [strategy.negatives(matches, NEGATIVES, pair.second, rng) for strategy in self._strategies]
            images += [self._channels(pair.first, rng), self._channels(pair.second, rng)]
            points.append(np.concatenate([anchors[:, None], matches[:, None], *negatives], axis=1))
        return np.array(images), np.array(points)

    def loss(self, *batch: Tensor) -> Tensor:
        images, xy = batch
        is_second = torch.arange(xy.shape[2], device=xy.device) > 0
        image = 2 * torch.arange(len(xy), device=xy.device)[:, None, None] + is_second
        described = self._network.at_many(images, image, xy)
        with torch.autocast(xy.device.type, enabled=False):
            return hierarchical_loss(described, xy, self._strategies, self._hard_negatives)

    def validate(self) -> Mapping[str, float]:
        def describe(image: Array, xy: Array) -> Array:
            return self._network.describe([image], [xy])[0]

        scores = score_pairs(map(self._read, self._validation), {"": (describe, "l2")})
        return {key: value for key, value in scores.get("", {}).items() if "auc" in key}

    def _usable_pair(self, rng: np.random.Generator) -> Pair:
        for _ in range(100):
            pair = self._read(self._training[rng.integers(len(self._training))])
            if len(pair.first_xy) >= POSITIVES:
                return pair
        raise InputError(f"the data give too few correspondences: hardly a pair has {POSITIVES}")

    def _channels(self, image: Array, rng: np.random.Generator) -> Array:
        """A colour network sees some images in grey, so that it works on both."""
        if not self._network.uses_colour:
            return to_grey(image)[:, :, None]
        return np.dstack([to_grey(image)] * 3) if image.ndim == 2 or rng.random() < 0.25 else image
