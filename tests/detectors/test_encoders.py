from typing import get_args

import numpy as np
import pytest
import torch

from hero_v2x.detectors.examples import Example, collate, read_example
from hero_v2x.detectors.grid import Grid
from hero_v2x.detectors.hardware import Machine
from hero_v2x.detectors.lift_splat import STRIDE, Depths
from hero_v2x.detectors.losses import warmup_losses
from hero_v2x.detectors.model import Detector
from hero_v2x.detectors.predictor import Predictor
from hero_v2x.detectors.presets import Kind, Size, preset
from hero_v2x.detectors.proposals import propose
from hero_v2x.detectors.readings import Photos, Scan, read, stack
from hero_v2x.detectors.weights import save_detector
from hero_v2x.errors import InputError

CPU = Machine(torch.device("cpu"), torch.float32)
KINDS = get_args(Kind)


@pytest.mark.parametrize("size", get_args(Size))
@pytest.mark.parametrize("kind", KINDS)
def test_every_preset_runs_forward(kind, size, samples, tmp_path):
    settings = preset(kind, size).detector
    detector = Detector(settings).eval()
    # No weight depends on the window or on the number of cameras.
    grid, reading = Grid.around((6.4, 3.2), settings.cell, (9.6, 0.0)), read(samples[0], settings)
    if isinstance(reading, Photos):
        reading = Photos(reading.images[:1], reading.rays[:1])
    with torch.no_grad():
        features, _ = detector(stack([reading], [grid]))
    assert features.shape == (1, settings.trunk.channels, grid.rows, grid.columns)
    assert features.isfinite().all()
    assert features.std() > 0
    if size == "small":
        save_detector(detector, tmp_path / "weights")
        assert (tmp_path / "weights").stat().st_size < 16 * 2**20


@pytest.mark.parametrize("kind", KINDS)
def test_examples_of_a_batch_do_not_mix(kind, tiny, samples):
    settings = tiny(kind).detector
    detector, readings = Detector(settings).eval(), [read(sample, settings) for sample in samples[:2]]
    with torch.no_grad():
        together, _ = detector.encode(stack(readings, [settings.grid] * 2))
        apart = [detector.encode(stack([reading], [settings.grid]))[0] for reading in readings]
    torch.testing.assert_close(together, torch.cat(apart), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_predictor_finds_what_the_training_network_does(kind, tiny, samples):
    torch.manual_seed(0)
    settings = tiny(kind).detector
    detector, reading = Detector(settings), read(samples[0], settings)
    torch.nn.init.normal_(detector.head.presence[-1].weight)
    with torch.no_grad():
        for _ in range(3):  # Gives the normalisations something to fold.
            detector(stack([reading], [settings.grid]))
        features, _ = detector.eval()(stack([reading], [settings.grid]))
    (expected,) = propose(detector.head, features, settings.grid, 1e-6)
    found = Predictor(detector, CPU, 1e-6)(reading)
    np.testing.assert_allclose(found.score[:3], expected.score[:3], rtol=1e-3)
    np.testing.assert_allclose(found.boxes[0], expected.boxes[0], atol=1e-3)


@pytest.mark.parametrize("kind", ["lp", "ls"])
@pytest.mark.parametrize("centre", [(0.0, 0.0), (8.0, -4.0)])
def test_a_point_lands_in_its_own_cell(kind, centre, tiny):
    settings = tiny(kind).detector
    grid, cell = Grid.around(settings.reach, settings.cell, centre), settings.encoder.cell
    points = np.array([[8.1, -3.9, -1, 0.5], [900, 0, 0, 1], [0, 0, 50, 1]], np.float32)
    ground, _ = Detector(settings).eval().encode(stack([Scan(points)], [grid]))
    expected = [int((-3.9 - grid.y_min) // cell), int((8.1 - grid.x_min) // cell)]
    assert ground[0].any(dim=0).nonzero().tolist() == [expected]


def test_pillars_take_the_maximum_over_their_points(tiny):
    encoder = Detector(tiny("lp").detector).encoder.eval()
    grid = Grid.around((3.2, 3.2), 0.8)
    points = np.array([[0.1, 0.1, -1, 0.2], [-2, 1, 0, 0.1], [0.3, 0.2, 0, 0.9]], np.float32)
    own = points[[0, 2]]
    place = (own[:, :3] - [0.2, 0.2, -2]) / [0.2, 0.2, 4]
    described = np.hstack([place, own / [50, 50, 1, 1], place - place.mean(axis=0)])
    expected = encoder.linear(torch.tensor(described).float()).relu().amax(dim=0)
    torch.testing.assert_close(
        encoder(stack([Scan(points)], [grid]))[0, :, 8, 8], expected, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("kind", ["lp", "ls"])
@pytest.mark.parametrize("count", [0, 1])
def test_an_empty_or_one_point_cloud_trains(kind, count, tiny):
    settings = tiny(kind).detector
    detector = Detector(settings)
    batch = collate([Example(Scan(np.ones((count, 4), np.float32)), settings.grid, np.empty((0, 7)), None)])
    sum(warmup_losses(detector.head, detector(batch.inputs)[0], batch.targets).values()).backward()
    assert all(
        p.grad.isfinite().all() for part in (detector.encoder, detector.trunk) for p in part.parameters()
    )
    assert all(tensor.isfinite().all() for tensor in detector.state_dict().values())


@pytest.mark.parametrize("kind", ["lp", "ls"])
def test_an_empty_cloud_gives_no_boxes_and_nan_points_change_nothing(kind, tiny, samples):
    predictor = Predictor(Detector(tiny(kind).detector), CPU, min_probability=1e-6)
    assert predictor(Scan.of(np.empty((0, 4)))).columns()["x"].shape == (0,)
    points = samples[0].cloud().points
    spoilt = Scan.of(np.vstack([points, [[1, 1, 0, np.nan], [np.inf, 0, 0, 0]]]))
    assert spoilt.dropped == 2
    np.testing.assert_array_equal(predictor(spoilt).boxes, predictor(Scan.of(points)).boxes)


def test_the_wrong_input_or_window_is_refused(tiny):
    camera = Detector(tiny("cr").detector)
    with pytest.raises(InputError, match="cr-small cannot read Scan"):
        Predictor(camera, CPU)(Scan.of(np.zeros((1, 4))))
    with pytest.raises(InputError, match=r"multiple of 0\.8 m"):
        Predictor(camera, CPU, reach=(50.0, 50.0))
    with pytest.raises(InputError, match=r"\(5, 3\)"):
        Scan.of(np.zeros((5, 3)))
    with pytest.raises(InputError, match="from 0 to 1, but reaches 200"):
        Scan.of(np.array([[5.0, 0, 0, 200]]))
    with pytest.raises(InputError, match="at most 500 m"):
        Predictor(camera, CPU, reach=(51200.0, 51200.0))


def test_a_patch_is_splatted_where_the_camera_sees_it(tiny, samples):
    settings = tiny("cr", image=(48, 160)).detector
    encoder, sample = Detector(settings).encoder.eval(), samples[0]
    views = stack([read(sample, settings)], [settings.grid])
    camera, row, column, depth_bin = 1, 2, 13, 5
    logits, context = torch.zeros(4, 17, 6, 20), torch.zeros(4, 8, 6, 20)
    logits[camera, depth_bin, row, column], context[camera, :, row, column] = 1e3, 1
    splatted = []
    encoder.depth.register_forward_hook(lambda *_: logits)
    encoder.context.register_forward_hook(lambda *_: context)
    encoder.mix.register_forward_pre_hook(lambda _, inputs: splatted.append(inputs[0]))
    encoder(views)

    # The stored image is 160x120, so it is only cropped, by 0.6 of the 72 spare rows from the top.
    pixel = np.array([(column + 0.5) * STRIDE, (row + 0.5) * STRIDE + 0.6 * 72, 1])
    seen = sample.cameras()[camera]
    optical = np.linalg.solve(seen.intrinsic, pixel) * float(encoder.depths[depth_bin])
    x, y, _, _ = np.linalg.solve(seen.optical_from_agent, [*optical, 1])
    assert splatted[0][0, 0].nonzero().tolist() == [[int((y + 12.8) // 0.4), int((x + 25.6) // 0.4)]]


def test_depth_loss_is_least_for_the_distribution_whose_mean_is_the_label(tiny):
    encoder = Detector(tiny("cr").detector).encoder
    logits = torch.zeros(1, 17, 1, 3, requires_grad=True)
    labels = Depths(torch.tensor([[[20.3, 255.0, 0.0]]]), torch.zeros(1, 1, 3, dtype=torch.bool))
    encoder.depth_loss(logits, labels).backward()
    # The gradient of a cross-entropy is the prediction less the target, here over two known patches.
    near, sky, unknown = (1 / 17 - 2 * logits.grad[0, :, 0]).T
    assert near[:-1] @ encoder.depths == pytest.approx(20.3, abs=1e-3)
    assert sky[-1] == pytest.approx(1)
    torch.testing.assert_close(unknown, torch.full((17,), 1 / 17))


def test_lidar_gives_depth_labels_where_there_is_no_depth_image(data_dir):
    from hero_v2x.datasets import open_dataset

    roadside = open_dataset(data_dir / "dair-v2x-c").samples("roadside")[-1]
    example = read_example(roadside, preset("cr", "full-dair").detector)
    assert example.reading.images.shape == (1, 288, 512, 3)
    assert example.depths.on_vehicle.sum() > 3 * len(example.boxes)
