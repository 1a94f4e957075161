"""Scoring, plotting and comparing trajectories. This is the only part of sandslam that imports evo."""

from sandslam.eval.metrics import evaluate

__all__ = ["evaluate"]
