"""Pose graph optimisation by g2o."""

import g2opy as g2o
import numpy as np

from sandslam.arrays import Matrices
from sandslam.loops.protocols import PoseGraph

ITERATIONS = 6


class G2oPoseGraph:
    """Gauss-Newton with a sparse Cholesky solver."""

    def optimise(self, graph: PoseGraph) -> Matrices:
        optimizer = g2o.SparseOptimizer()
        optimizer.set_algorithm(g2o.OptimizationAlgorithmGaussNewton(g2o.BlockSolverSE3(g2o.LinearSolverEigenSE3())))
        vertices = [g2o.VertexSE3() for _ in graph.fixed]
        for number, (vertex, pose) in enumerate(zip(vertices, graph.world_from_camera, strict=True)):
            vertex.set_id(number)
            vertex.set_estimate(g2o.Isometry3d(pose))
            vertex.set_fixed(bool(graph.fixed[number]))
            optimizer.add_vertex(vertex)

        # g2o measures a rotation by its quaternion, and so by half its angle.
        sigmas = np.repeat(np.column_stack([graph.sigmas_m, graph.sigmas_rad / 2.0]), 3, axis=1)
        informations = np.eye(6) / sigmas[:, None] ** 2
        for (first, second), motion, information in zip(
            graph.pairs, graph.first_from_second, informations, strict=True
        ):
            edge = g2o.EdgeSE3()
            edge.set_vertex(0, vertices[first])
            edge.set_vertex(1, vertices[second])
            edge.set_measurement(g2o.Isometry3d(motion))
            edge.set_information(information)
            optimizer.add_edge(edge)

        optimizer.initialize_optimization()
        for _ in range(ITERATIONS):  # g2o holds the GIL, and tracking gets its turn between the steps
            optimizer.optimize(1)
        return np.array([vertex.estimate().matrix() for vertex in vertices])
