"""Bundle adjustment by Levenberg-Marquardt, with the points eliminated by the Schur complement."""

from sandslam.arrays import Matrices, Matrix
from sandslam.geometry.bundle import BundleProblem
from sandslam.geometry.schur import SchurSystem

FIRST_DAMPING = 1e-5
CONVERGED = 1e-12
"""A step that saves less than this share of the cost is the last."""


class SchurAdjuster:
    """The default bundle adjuster."""

    def adjust(self, problem: BundleProblem, iterations: int) -> tuple[Matrices, Matrix]:
        system = SchurSystem(problem)
        state, cost, damping = system.start, system.cost(system.start), FIRST_DAMPING
        for _ in range(iterations):
            trial = state.stepped(*system.step(system.linearise(state), problem.fixed, damping))
            saved = cost - system.cost(trial)
            if saved > 0.0:
                state, cost, damping = trial, cost - saved, damping / 10.0
                if saved < CONVERGED * cost:
                    break
            else:
                damping = max(damping, FIRST_DAMPING) * 30.0
        return state.camera_from_world, system.world_points(state)
