import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

from hero_v2x.detectors import losses
from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.head import Boxes, EvidentialHead, Objectness
from hero_v2x.detectors.proposals import HIT_IOU, Detections, propose, suppress
from hero_v2x.detectors.rescaling import fit_rescaling
from hero_v2x.detectors.targets import assign
from hero_v2x.geometry.overlap import iou_matrix
from hero_v2x.messages import evidence

GRID = Grid.around((8.0, 4.0), 0.8)
CAR = np.array([[2.1, -1.1, -1.0, 4.6, 2.0, 1.5, 0.0]])
STAGES = [losses.warmup_losses, losses.evidential_losses]


def features(examples=1):
    return torch.randn(examples, 8, GRID.rows, GRID.columns, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("surplus", [-20.0, 0.0, 5.0])
def test_beta_keeps_the_logits_probability_and_its_order(surplus):
    logit = torch.linspace(-8, 8, 200, dtype=torch.float64)
    alphas = Objectness(logit, torch.full_like(logit, surplus)).alphas()
    assert min(alpha.min() for alpha in alphas) >= 1
    torch.testing.assert_close(evidence.probability(*alphas), logit.sigmoid())
    assert (evidence.joint_score(*alphas).diff() > 0).all()


def test_nig_likelihood_is_the_student_t_whose_variance_we_send():
    error, nu, alpha, beta = np.random.default_rng(0).uniform([-2, 0.1, 1.5, 0.01], [2, 9, 9, 2], (50, 4)).T
    student = stats.t(2 * alpha, scale=evidence.predictive_scale(nu, alpha, beta))
    ours = losses.nig_nll(*map(torch.from_numpy, (error, nu, alpha, beta)))
    np.testing.assert_allclose(ours, -student.logpdf(error))
    np.testing.assert_allclose(evidence.predictive_variance(nu, alpha, beta), student.var())


def test_kl_term_equals_the_general_formula():
    alpha = torch.tensor([1.0, 1.5, 4.0, 300.0], dtype=torch.float64)
    one, beta = torch.ones_like(alpha), torch.distributions.Beta
    expected = torch.distributions.kl_divergence(beta(alpha, one), beta(one, one))
    torch.testing.assert_close(losses.kl_from_uniform(alpha), expected)


def test_focal_loss_by_hand():
    logit = torch.full((2,), math.log(4))  # p = 0.8
    expected = torch.tensor([-0.25 * 0.2**2 * math.log(0.8), -0.75 * 0.8**2 * math.log(0.2)])
    torch.testing.assert_close(losses.focal(logit, torch.tensor([True, False])), expected)


@pytest.mark.parametrize(("predicted", "labelled"), [(0.1, math.pi), (1.6, -1.6416), (-3.0916, 3.0916)])
def test_yaw_error_ignores_half_turns(predicted, labelled):
    error = losses.box_error(*(torch.tensor([[0.0] * 6 + [yaw]]) for yaw in (predicted, labelled)))
    assert error[0, 6] == pytest.approx(0.1, abs=1e-3)


def test_heading_turns_the_box_round():
    gamma = torch.zeros(3, 7)
    gamma[:, 6] = torch.tensor([0.3, 0.3, -0.3])
    heading = torch.tensor([[1.0, 0.0], [-1.0, 0.0], [-1.0, 0.0]])
    yaw = Boxes(gamma, None, heading, None, None, None).directed()[:, 6]
    np.testing.assert_allclose(yaw, [0.3, 0.3 - math.pi, math.pi - 0.3], rtol=1e-6)


def test_targets_lie_along_the_box_in_the_right_example():
    targets = assign([np.empty((0, 7)), CAR], [GRID, GRID])
    row, column = np.divmod(targets.cells.numpy() - GRID.size, GRID.columns)
    np.testing.assert_allclose(
        targets.centres, np.column_stack([column, row]) * 0.8 + [-7.6, -3.6], atol=1e-5
    )
    # The core's semi-axes are 1.61 m and 0.7 m, so only four cells of the row at y = -1.2 are in it.
    core = {(round(x, 1), round(y, 1)) for x, y in targets.centres[targets.core].tolist()}
    assert core == {(1.2, -1.2), (2.0, -1.2), (2.8, -1.2), (3.6, -1.2)}
    assert len(targets.cells) > len(core)


def test_a_tiny_box_gets_a_cell_and_a_distant_one_gets_none():
    boxes = np.array([[0.05, 0.05, 0, 0.2, 0.2, 1, 0], [500, 0, 0, 4, 2, 1, 0]])
    targets = assign([boxes], [GRID])
    assert targets.core.tolist() == [True]
    np.testing.assert_allclose(targets.centres, [[0.4, 0.4]], atol=1e-5)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("boxes", [CAR, np.empty((0, 7))], ids=["a car", "no objects"])
@pytest.mark.parametrize("gain", [1.0, 1e5], ids=["ordinary", "saturated"])
def test_losses_and_gradients_are_finite_in_mixed_precision(stage, boxes, gain):
    head = EvidentialHead(8)
    with torch.autocast("cpu", torch.bfloat16):
        total = sum(stage(head, gain * features(), assign([boxes], [GRID])).values())
    total.backward()
    assert total.dtype == torch.float32
    assert total.isfinite()
    # DDP needs a gradient for every parameter that is learning, even from an empty frame.
    learning = [head.presence, head.geometry] if stage is losses.warmup_losses else [head]
    assert all(parameter.grad.isfinite().all() for part in learning for parameter in part.parameters())


def test_a_cell_whose_box_misses_is_taught_to_stay_quiet():
    head = EvidentialHead(8)
    pushes = []
    for yaw in (0.0, math.pi / 2):  # An untrained head's boxes lie along x.
        targets = assign([np.array([[2.0, -1.2, -1, 4.6, 2, 1.5, yaw]])], [GRID])
        loss = losses.evidential_losses(head, features(), targets)["beta_nll"]
        pushes.append(torch.autograd.grad(loss, head.presence[-1].bias)[0][0])
    assert pushes[0] < 0 < pushes[1]


def test_proposals_are_ranked_suppressed_and_kept_apart_by_example():
    head, batch = EvidentialHead(8), features(2)
    torch.nn.init.normal_(head.presence[-1].weight)
    both = propose(head, batch, GRID, min_probability=1e-3)
    for example, found in enumerate(both):
        assert len(found.boxes) > 3
        assert (np.diff(found.score) <= 0).all()
        assert np.triu(iou_matrix(found.boxes, found.boxes), 1).max() < HIT_IOU  # Voting moves them a little.
        (alone,) = propose(head, batch[example, None], GRID, min_probability=1e-3)
        np.testing.assert_allclose(found.boxes, alone.boxes, atol=1e-4)


def candidates(xs, logits, betas=1.0):
    boxes, each = np.tile(CAR, (len(xs), 1)), np.ones((len(xs), 7))
    boxes[:, 0] = xs
    alphas = 1 + np.exp(logits), 1 + np.exp(np.negative(logits))
    return Detections(boxes, *alphas, each, 2 * each, each * np.reshape(betas, (-1, 1)))


def test_near_boxes_vote_by_probability_over_variance():
    # p is 3/4, 1/2 and 1/2. The third box is suppressed, but overlaps too little to vote.
    found = suppress(candidates([0.0, 1.0, 3.0], [math.log(3), 0, 0], betas=[1, 2, 1]))
    np.testing.assert_allclose(found.boxes, [[0.25 / (0.75 + 0.25), *CAR[0, 1:]]])


def test_rescaling_recovers_the_true_odds_and_stays_finite_without_misses():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=4000)
    found = candidates(10.0 * np.arange(4000), logits)
    real = rng.logistic(size=4000) < 2.5 * logits - 1
    assert fit_rescaling([found], [found.boxes[real]]) == pytest.approx((2.5, -1), abs=0.2)
    assert np.abs(fit_rescaling([found], [found.boxes])).max() < 10
    assert fit_rescaling([Detections.none()], [CAR]) == pytest.approx((1, 0))


def test_rescaling_changes_the_logit_alone():
    head = EvidentialHead(8)
    before = head.objectness(features())
    head.rescale(2.0, 0.5)
    torch.testing.assert_close(head.objectness(features()), (2 * before.logit + 0.5, before.surplus))


def test_features_must_lie_on_the_grid():
    with pytest.raises(ValueError, match="do not lie on"):
        propose(EvidentialHead(8), features().transpose(2, 3), GRID)


def test_the_example_backbone_learns_boxes_and_their_spread():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_backbone.py"))
    found, truth = example["found"], example["truth"]
    overlaps = iou_matrix(found.boxes, truth)
    assert overlaps.shape == (2, 2)
    assert overlaps.max(axis=0).min() > 0.7
    deviation = np.sqrt(found.variance[:, :2])
    assert (deviation < 0.3).all()
    assert (np.abs(found.boxes - truth[overlaps.argmax(axis=1)])[:, :2] < 4 * deviation).all()
