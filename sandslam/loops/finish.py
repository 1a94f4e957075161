"""The map as it is handed out: one point where two passes made two, and adjusted as a whole."""

from dataclasses import replace

import numpy as np

from sandslam.arrays import Vector
from sandslam.geometry.camera import StereoCamera
from sandslam.geometry.schur import levenberg_marquardt
from sandslam.loops.verification import Link
from sandslam.mapping import window
from sandslam.mapping.map import Map
from sandslam.settings import Settings
from sandslam.tracking.descriptors import match

SAME_CORNER_PX = 2.0
LOSS_SCALE = 20.0
"""The outliers are gone by now, and a harder loss would let a drifted map tear at its weakest keyframe."""


def fuse(world: Map, links: list[Link]) -> None:
    """Where a link found an old point on top of a new one, the old one takes over the new one's observations.

    Their patches are centred a little apart, so those observations shift by as much.
    """
    becomes, shifts = np.arange(len(world.views)), np.zeros((len(world.views), 2))
    for link in links:
        own, old = world.observations[link.keyframe], link.seen
        if len(own.ids) == 0:  # all its points were culled
            continue
        by_row, reach_px = np.argsort(own.measured[:, 1]), (SAME_CORNER_PX, SAME_CORNER_PX)
        old_xy, own_xy = old.measured[:, :2].copy(), own.measured[by_row, :2]
        nearest = match(old_xy, old_xy.astype(np.float32), own_xy, own_xy.astype(np.float32), reach_px, np.inf, 1.0)
        still_there = (world.views[old.ids] > 0) & (world.anchor[old.ids] == link.anchors)
        under = own.ids[by_row[nearest]]
        rows = np.flatnonzero((nearest >= 0) & still_there & (becomes[under] == under))
        duplicates, originals = under[rows], old.ids[rows]
        becomes[duplicates] = becomes[originals]
        shifts[duplicates] = old_xy[rows] - own_xy[nearest[rows]] + shifts[originals]

    fused = becomes != np.arange(len(becomes))
    for keyframe, seen in enumerate(world.observations if links else []):
        if fused[seen.ids].any():
            measured = seen.measured + np.pad(shifts[seen.ids], ((0, 0), (0, 1)))
            once = np.unique(becomes[seen.ids], return_index=True)[1]
            world.replace_observations(keyframe, replace(seen, ids=becomes[seen.ids], measured=measured).where(once))


def adjust_whole(world: Map, camera: StereoCamera, lens_terms: Vector, settings: Settings) -> None:
    """Bundle adjustment of every keyframe but a saved map's and each segment's first, which nothing else holds."""
    whole = window.snapshot(world, camera, 0, max(world.frozen, 1), lens_terms, LOSS_SCALE)
    if whole:
        whole.problem.fixed[world.segment_starts] = True
        poses, points = levenberg_marquardt(whole.problem, settings.loops.final_iterations)
        window.move(world, whole, poses, points)
