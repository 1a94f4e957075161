"""Each loss, miner and layer against a case worked out by hand."""

import math

import numpy as np
import pytest
import torch
from helpers import generators
from hypothesis import given
from torch import tensor

from sandslam import InputError
from sandslam.backends.retrieval.capsule import CapsuleNetwork, longest, route, squash
from sandslam.backends.retrieval.scoring import mean_average_precision_percent, triplet_accuracy_percent
from sandslam.backends.retrieval.tgcn import GraphConvolution
from sandslam.frontends.patch.network import DescriptorNetwork, MetricNetwork, pyramid_pool
from sandslam.frontends.patch.scoring import fpr95_percent
from sandslam.frontends.patch.training import LOSSES, descriptor_loss, metric_loss
from sandslam.learning import miners, optimiser
from sandslam.learning.losses import PowerLoss


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("exp-triplet", (0.25 - 1 + 2 + 0) / 2),  # the second is 1 - 3.61 + 2
        ("exp-siamese", (0.25 + 1 + 1 + 0) / 2),
        ("linear-triplet", (0.5 - 1 + 2 + 1 - 1.9 + 2) / 2),
        ("linear-siamese", (0.5 + 1 + 1 + 0.1) / 2),
    ],
)
def test_losses_on_distances(name, expected):
    assert float(LOSSES["descriptor"].named(name)(tensor([0.5, 1.0]), tensor([1.0, 1.9]))) == pytest.approx(expected)


def test_the_first_epoch_is_linear():
    loss = LOSSES["metric"].named("exp-siamese")
    assert (loss.when(0.049), loss.when(0.05)) == (PowerLoss(1, 1, 1, True), PowerLoss(2, 0.3, 1, True))


@pytest.mark.parametrize("values", [(0, 2, 2), (2, math.nan, 2), (2, 2, math.inf)])
def test_bad_exponents_are_refused(values):
    with pytest.raises(InputError, match="must be positive"):
        PowerLoss(*values)


def test_the_metric_loss_takes_the_likelier_negative_of_the_least_likely_matches():
    probabilities = tensor([[0.9, 0.5], [0.7, 0.1], [0.2, 0.4]])
    first, second = 0.7**2 - 0.9**0.3 + 1, 0.4**2 - 0.5**0.3 + 1
    assert float(metric_loss(probabilities, LOSSES["metric"], 1.0)) == pytest.approx((first + second) / 2)
    assert float(metric_loss(probabilities, LOSSES["metric"], 0.5)) == pytest.approx(second)


def test_the_hardest_negative_is_the_least_in_the_row_or_the_column():
    distances = tensor([[0.1, 0.9, 0.8], [0.7, 0.2, 0.6], [0.5, 0.4, 0.3]])
    assert miners.hardest_in_batch(distances).tolist() == pytest.approx([0.5, 0.4, 0.4])


def test_two_thirds_of_128_positives_are_kept():
    assert sorted(miners.hard_positives(torch.arange(128.0), miners.HARD_POSITIVES).tolist()) == list(range(43, 128))


def test_the_descriptor_loss_on_a_circle():
    def at(*degrees):
        return tensor([[math.cos(math.radians(each)), math.sin(math.radians(each))] for each in degrees])

    # Squared, a chord is 2 - 2 cos. The easy third pair is dropped, but still gives the second its negative.
    loss = descriptor_loss(at(0, 180, 240), at(60, 90, 240), LOSSES["descriptor"], 2 / 3)
    assert float(loss) == pytest.approx(((1 - 2 + 2) + (2 - 1 + 2)) / 2, abs=1e-5)


def test_graph_sampling_takes_the_farthest_positive_and_the_nearest_negative():
    line = tensor([0.0, 1.0, 5.0, 3.5, 9.0, 0.1])
    chosen = miners.triplets((line[:, None] - line).abs(), tensor([0, 0, 0, 1, 2, -1]))
    assert torch.stack(chosen, dim=1).tolist() == [[0, 2, 3], [1, 2, 3], [2, 0, 3]]


@given(generators)
def test_random_sampling_gives_true_triplets(rng):
    classes = tensor(rng.integers(-1, 3, 12))
    anchors, positives, negatives = miners.triplets(tensor(rng.random((12, 12))), classes)
    assert ((classes[anchors] == classes[positives]) & (anchors != positives)).all()
    assert ((classes[anchors] != classes[negatives]) & (classes[negatives] >= 0) & (classes[anchors] >= 0)).all()


def test_only_clear_cases_get_a_pseudo_label():
    line = tensor([0.0, 1.0, 10.0, 2.0, 5.4, 8.0])
    labels = miners.pseudo_labels((line[:, None] - line).abs(), tensor([4, 4, 7, -1, -1, -1]), 0.8)
    assert labels.tolist() == [4, 4, 7, 4, -1, 7]


def test_pyramid_pooling():
    pooled = pyramid_pool(torch.arange(64.0).view(1, 1, 8, 8))[0].tolist()
    assert pooled[:64] == list(range(64))
    assert (pooled[64:69], pooled[80:]) == ([9, 11, 13, 15, 25], [27, 31, 59, 63, 63])


def test_the_patch_networks_have_the_papers_shape_and_ignore_exposure():
    patches = torch.randint(0, 100, (3, 64, 64), generator=torch.Generator().manual_seed(0))
    network = DescriptorNetwork(4).eval()
    assert [block[2][0].dilation for block in network.blocks] == [(1, 1), (2, 2), (2, 2), (1, 1)]
    assert network(patches).shape == (3, 128)
    assert torch.allclose(network(patches).norm(dim=1), torch.ones(3))
    assert torch.allclose(network(patches), network(patches + 100), atol=1e-4)
    assert MetricNetwork(4).eval()(patches, patches).shape == (3,)


def test_squashing():
    assert squash(tensor([[3.0, 4.0], [0.0, 0.0]])).numpy() == pytest.approx(np.array([[15, 20], [0, 0]]) / 26)


def test_routing_favours_the_capsule_that_is_agreed_on():
    # Two lower capsules agree on the first upper one, and cancel on the second.
    predictions = tensor([[1.0, 1.0], [1.0, -1.0]]).view(1, 2, 2, 1)
    assert route(predictions, 1).flatten().tolist() == pytest.approx([0.5, 0.0])
    total = 2 * math.exp(0.5) / (math.exp(0.5) + 1)
    assert route(predictions, 2).flatten().tolist() == pytest.approx([total**2 / (1 + total**2), 0.0])


def test_the_longest_capsule_is_the_embedding():
    assert longest(tensor([[[0.5, 0.0], [-0.25, -0.5], [0.25, 0.25]]])).tolist() == [[-0.25, -0.5]]


def test_the_capsule_network_has_the_papers_sizes():
    network = CapsuleNetwork(256)
    assert network.features(pictures := torch.zeros(2, 28, 28, 3, dtype=torch.uint8)).shape == (2, 6, 6, 256)
    assert (network.predict.numel(), network(pictures).shape) == (1152 * 10 * 8 * 16, (2, 16))


def test_a_graph_convolution():
    layer = GraphConvolution(1, 1)
    with torch.no_grad():
        for weight in layer.parameters():
            weight.zero_()
        for linear, value in zip([*layer.edge[::2], layer.own, layer.spread], [1, 1, -math.log(3), 10, 1], strict=True):
            linear.weight[0, 0] = value
    nodes = tensor([[[1.0], [2.0]]])  # one apart, so each is a third as like the other as itself
    assert layer.adjacency(nodes).flatten().tolist() == pytest.approx([0.75, 0.25, 0.25, 0.75])
    assert layer(nodes).flatten().tolist() == pytest.approx([11.25, 21.75])


def test_fpr95():
    unlikeness = np.r_[np.arange(1, 21), 5, 19, 19.5, 30]  # 95% of the matches are at 19 or under
    assert fpr95_percent(unlikeness, np.arange(24) < 20) == 50.0


def test_a_tie_is_no_right_triplet():
    assert triplet_accuracy_percent(np.array([[0.0], [1], [2], [-1]]), np.array([[0, 1, 2], [0, 1, 3]])) == 50.0


def test_mean_average_precision():
    # Each has one partner, at ranks 2, 3, 3 and 2; the last image has none, and does not ask.
    embeddings, labels = np.array([[0.0], [2.0], [3.0], [5.5], [99.0]], np.float32), np.array([0, 1, 0, 1, 2])
    assert mean_average_precision_percent(embeddings, labels) == pytest.approx(100 * (1 / 2 + 1 / 3) / 2)
    assert mean_average_precision_percent(embeddings, labels, count=2) == pytest.approx(25.0)


def test_an_embedding_that_says_nothing_scores_by_chance():
    assert mean_average_precision_percent(np.zeros((400, 3), np.float32), np.arange(400) // 20) < 5.0


def test_the_optimiser_keeps_clear_of_bfloat16_where_that_is_emulated(monkeypatch):
    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            dtypes.add(getattr(result := function(*args, **kwargs or {}), "dtype", None))
            return result

    monkeypatch.setattr(optimiser, "has_fast_bfloat16", lambda device: False)
    model, dtypes = torch.nn.Linear(4, 3), set()
    with Recorder():
        optimiser.Optimiser(model).step(model(torch.ones(4)).sum(), 0.01)
    assert dtypes & {torch.float32, torch.bfloat16} == {torch.float32}
