"""Bundle adjustment by Levenberg-Marquardt, with the points eliminated by the Schur complement."""

from sandslam.arrays import Matrices, Matrix
from sandslam.geometry.bundle import BundleProblem
from sandslam.geometry.schur import levenberg_marquardt


class SchurAdjuster:
    """The default bundle adjuster."""

    def adjust(self, problem: BundleProblem, iterations: int) -> tuple[Matrices, Matrix]:
        return levenberg_marquardt(problem, iterations)
