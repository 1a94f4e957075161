"""Bundle adjustment by g2o. Building its graph from Python takes ten times as long as solving it."""

import g2opy as g2o
import numpy as np

from sandslam.arrays import Matrices, Matrix
from sandslam.geometry.bundle import BundleProblem

# g2o's stereo edge measures the column in the right image, where the problem has the disparity. Each is the
# left column minus the other.
SWAP_DISPARITY = np.array([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 0.0, -1.0]])


class G2oAdjuster:
    """A second, independent solver of the same problem."""

    def adjust(self, problem: BundleProblem, iterations: int) -> tuple[Matrices, Matrix]:
        optimizer = g2o.SparseOptimizer()
        optimizer.set_algorithm(g2o.OptimizationAlgorithmLevenberg(g2o.BlockSolverSE3(g2o.LinearSolverEigenSE3())))

        cameras = [g2o.VertexSE3Expmap() for _ in problem.fixed]
        for vertex, pose, fixed in zip(cameras, problem.camera_from_world, problem.fixed, strict=True):
            vertex.set_estimate(g2o.SE3Quat(pose[:3, :3], pose[:3, 3]))
            vertex.set_fixed(bool(fixed))
        points = [g2o.VertexPointXYZ() for _ in problem.points]
        for vertex, point in zip(points, problem.points, strict=True):
            vertex.set_estimate(point)
            vertex.set_marginalized(True)
        for number, vertex in enumerate(cameras + points):
            vertex.set_id(number)
            optimizer.add_vertex(vertex)

        whitening, intrinsics = problem.whitening() @ SWAP_DISPARITY, problem.camera.intrinsics
        for camera, point, measured, information in zip(
            problem.camera_index,
            problem.point_index,
            problem.measured @ SWAP_DISPARITY.T,
            whitening.mT @ whitening,
            strict=True,
        ):
            edge = g2o.EdgeStereoSE3ProjectXYZ()
            edge.fx, edge.fy, edge.cx, edge.cy, edge.bf = intrinsics
            edge.set_vertex(0, points[point])
            edge.set_vertex(1, cameras[camera])
            edge.set_measurement(measured)
            edge.set_information(information)
            edge.set_robust_kernel(g2o.RobustKernelCauchy(problem.loss_scale))
            optimizer.add_edge(edge)

        optimizer.initialize_optimization()
        optimizer.optimize(iterations)
        return (
            np.array([vertex.estimate().matrix() for vertex in cameras]),
            np.array([vertex.estimate() for vertex in points]),
        )
