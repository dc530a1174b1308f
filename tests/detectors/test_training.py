import os
import shutil
import signal
import subprocess
import sys
from typing import get_args

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from hero_v2x.datasets import open_dataset
from hero_v2x.detectors.checkpoints import SafeCheckpoints
from hero_v2x.detectors.model import Detector
from hero_v2x.detectors.presets import Kind
from hero_v2x.detectors.run_folder import RunFolder
from hero_v2x.detectors.settings import Hardware, RunSettings
from hero_v2x.detectors.training import split_by_sequence, train
from hero_v2x.detectors.weights import FORMAT, load_detector, save_detector
from hero_v2x.errors import HeroError, InputError

CPU = Hardware(device="cpu")
STILL = {"mirror": False, "turn": 0, "scale": 0, "lift": 0, "corrupt": 0, "crop": None}

# Trains with two processes. The first then starts again alone, and kills itself outright at step 3.
# One script does both, since importing torch costs more than all the rest.
SCRIPT = """
import os, signal, sys
from pathlib import Path
import torch
from hero_v2x.datasets import open_dataset
from hero_v2x.detectors import stages
from hero_v2x.detectors.settings import Hardware, Recipe, RunSettings
from hero_v2x.detectors.training import train

recipe, scenes, folder = Recipe.model_validate_json(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
torch.set_num_threads(1)
samples = open_dataset(scenes).samples()[:3]

def run(name, devices, **more):
    settings = RunSettings(devices=devices, checkpoint_every=2)
    train(recipe, samples, folder / name, samples[:1], hardware=Hardware(device="cpu"), run=settings, **more)

def keep_own_view(stage, outputs, batch, index):
    if stage.trainer.world_size == 2:
        own = {"points": batch.inputs.points, "weights": stage.state_dict()}
        torch.save(own, folder / f"{stage.name}.{stage.global_rank}")

stages.Stage.on_train_batch_end = keep_own_view
run("pair", 2)
first = torch.distributed.get_rank() == 0
torch.distributed.destroy_process_group()
if first:
    run("killed", 1, report=lambda done, total: done == 3 and os.kill(os.getpid(), signal.SIGKILL))
"""


@pytest.fixture(scope="module")
def script_run(tiny, scenes, tmp_path_factory):
    recipe, folder = tiny("lp", steps=4, evidence_steps=4), tmp_path_factory.mktemp("script")
    (folder / "script.py").write_text(SCRIPT)
    loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, folder / "script.py", recipe.model_dump_json(), scenes, folder]
    done = subprocess.run(command, env=os.environ | loopback, capture_output=True, text=True, timeout=600)
    assert done.returncode == -signal.SIGKILL, done.stderr
    return recipe, folder


def weights(path):
    return load_detector(path).state_dict()


def changed(before, after):
    return {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}


@pytest.mark.parametrize("kind", get_args(Kind))
def test_every_detector_takes_steps_of_both_stages_in_mixed_precision(kind, tiny, samples, tmp_path):
    mixed = Hardware(device="cpu", precision="bfloat16")
    result = train(tiny(kind), samples[:2], tmp_path, samples[:1], hardware=mixed)
    files = RunFolder(tmp_path)
    assert changed(weights(files.weights("warmup")), weights(result)) == {"head"}
    (first,), (second,) = files.logged("warmup", "loss"), files.logged("evidential", "loss")
    assert {"focal", "box", "direction"} <= first.keys()
    assert ("depth" in first) == kind.startswith("c")
    assert {"beta_nll", "beta_kl", "nig_nll", "nig_regulariser"} <= second.keys()
    assert torch.tensor([*first.values(), *second.values()]).isfinite().all()
    assert files.logged("evidential", "val_ap50")[0]["val_samples"] == 1
    assert not list(tmp_path.glob("*.ckpt"))


def test_a_detector_learns_its_scenes(tiny, samples, tmp_path):
    recipe = tiny("lp", steps=120, evidence_steps=10, batch_size=1, learning_rate=0.02, augmentation=STILL)
    train(recipe, samples[:1], tmp_path, samples[:1], hardware=CPU)
    for stage in ("warmup", "evidential"):
        figures = RunFolder(tmp_path).logged(stage, "val_ap50")[-1]
        assert figures["val_objects"] >= 2
        assert figures["val_ap70"] > 0.8


def test_stage_two_can_fine_tune_from_given_weights(tiny, samples, tmp_path):
    recipe = tiny("lp", freeze_backbone=False, learning_rate=1e-9)
    initial = Detector(recipe.detector)
    save_detector(initial, tmp_path / "initial")
    result = train(recipe, samples[:1], tmp_path / "run", initial=tmp_path / "initial", hardware=CPU)
    warm = weights(tmp_path / "run" / "warmup.safetensors")
    torch.testing.assert_close(warm["encoder.linear.weight"], initial.encoder.linear.weight.data)
    assert changed(warm, weights(result)) == {"encoder", "trunk", "head"}
    with pytest.raises(InputError, match="do not fit ls-small"):
        train(tiny("ls"), samples, tmp_path / "other", initial=tmp_path / "initial", hardware=CPU)


@pytest.mark.parametrize("frozen", [True, False])
def test_the_image_backbone_learns_unless_it_is_frozen(frozen, tiny, samples, tmp_path):
    recipe = tiny("ce", freeze_image_backbone=frozen, steps=1, evidence_steps=1)
    initial = Detector(recipe.detector)
    save_detector(initial, tmp_path / "initial")
    result = train(recipe, samples[:1], tmp_path / "run", initial=tmp_path / "initial", hardware=CPU)
    backbones = (detector.encoder.backbone.state_dict() for detector in (initial, load_detector(result)))
    assert bool(changed(*backbones)) != frozen


def test_a_run_killed_in_each_stage_ends_as_an_unbroken_one(script_run, samples, tmp_path):
    recipe, folder, samples = script_run[0], script_run[1] / "killed", samples[:3]
    assert (folder / "warmup.ckpt").exists()

    steps = []

    def interrupt(done, total):
        steps.append(done)
        if steps == [3, 4, 5, 6, 7]:
            raise TimeoutError

    often = RunSettings(checkpoint_every=2)
    with pytest.raises(TimeoutError):
        train(recipe, samples, folder, hardware=CPU, run=often, report=interrupt)
    resumed = train(recipe, samples, folder, hardware=CPU, run=often, report=interrupt)
    assert steps == [3, 4, 5, 6, 7, 7, 8]
    assert not changed(weights(resumed), weights(train(recipe, samples, tmp_path / "whole", hardware=CPU)))
    assert train(recipe, samples, folder, hardware=CPU, report=interrupt) == resumed
    assert len(steps) == 7


def test_two_processes_learn_the_same_weights_from_different_batches(script_run):
    _, folder = script_run
    learnt = dict(load_detector(folder / "pair" / "detector.safetensors").named_parameters(prefix="detector"))
    for stage in ("warmup", "evidential"):
        first, second = (torch.load(folder / f"{stage}.{rank}", weights_only=True) for rank in (0, 1))
        assert not torch.equal(first["points"], second["points"])
        assert all(torch.equal(first["weights"][name], second["weights"][name]) for name in learnt)
    assert all(torch.equal(second["weights"][name], value) for name, value in learnt.items())


def test_held_out_sequences_go_to_stage_two_only(tiny, samples):
    first, second = split_by_sequence(samples, tiny("lp", held_out=0.5).training)
    assert sorted([*first, *second]) == list(range(len(samples)))
    assert {samples[i].sequence for i in first}.isdisjoint(samples[i].sequence for i in second)
    # Too few sequences to spare one.
    assert [len(part) for part in split_by_sequence(samples, tiny("lp").training)] == [len(samples)] * 2


def test_a_folder_is_never_taken_over(tiny, samples, tmp_path):
    RunFolder(tmp_path / "run").claim(tiny("lp"), samples, 1, None)
    with pytest.raises(InputError, match=r"training\.seed is 0, not 1"):
        train(tiny("lp", seed=1), samples, tmp_path / "run", hardware=CPU)
    with pytest.raises(InputError, match=r"samples\.count"):
        train(tiny("lp"), samples[1:], tmp_path / "run", hardware=CPU)
    with pytest.raises(InputError, match="holds other files"):
        train(tiny("lp"), samples, tmp_path, hardware=CPU)


def test_a_failed_or_diverged_save_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    path, io = tmp_path / "warmup.ckpt", SafeCheckpoints()
    io.save_checkpoint({"global_step": 1, "state_dict": {"w": torch.ones(3)}}, path)
    with pytest.raises(HeroError, match="diverged by step 2"):
        io.save_checkpoint({"global_step": 2, "state_dict": {"w": torch.tensor(torch.nan)}}, path)

    def half_written(_, temporary):
        temporary.write_bytes(b"PK")
        raise KeyboardInterrupt

    monkeypatch.setattr(torch, "save", half_written)
    with pytest.raises(KeyboardInterrupt):
        io.save_checkpoint({"global_step": 3, "state_dict": {}}, path)
    assert io.load_checkpoint(path)["global_step"] == 1
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_truncated_checkpoints_and_weights_are_named(kept, tiny, samples, tmp_path):
    recipe, files = tiny("lp"), RunFolder(tmp_path)
    files.claim(recipe, samples, 1, None)
    detector = Detector(recipe.detector)
    torch.save(detector.state_dict(), files.checkpoint("warmup"))
    save_detector(detector, tmp_path / "cut.safetensors")
    for path in (files.checkpoint("warmup"), tmp_path / "cut.safetensors"):
        os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(InputError, match=r"warmup\.ckpt: not a readable checkpoint"):
        train(recipe, samples, tmp_path, hardware=CPU)
    with pytest.raises(InputError, match=r"cut\.safetensors: not a readable weights file"):
        load_detector(tmp_path / "cut.safetensors")


def test_a_checkpoint_that_holds_objects_is_refused(tmp_path):
    torch.save({"state_dict": RunFolder(tmp_path)}, tmp_path / "objects.ckpt")
    with pytest.raises(InputError, match=r"objects\.ckpt"):
        SafeCheckpoints().load_checkpoint(tmp_path / "objects.ckpt")


def test_weights_carry_their_settings_and_format(tiny, tmp_path):
    recipe, path = tiny("cr"), tmp_path / "weights"
    detector = Detector(recipe.detector)
    save_detector(detector, path, recipe.training)
    assert load_detector(path).settings == recipe.detector
    assert not changed(detector.state_dict(), weights(path))
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    assert metadata["training"] == recipe.training.model_dump_json()
    for format, cause in ((FORMAT, "do not make a detector"), ("hero-v2x detector 99", "this version reads")):
        save_file({"w": torch.ones(1)}, path, metadata | {"format": format})
        with pytest.raises(InputError, match=cause):
            load_detector(path)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("kind", "pattern"), [("lp", "*[0-9].pcd"), ("cr", "*camera2.png")])
def test_a_truncated_sensor_file_is_named_even_from_a_worker(kind, pattern, tiny, scenes, tmp_path):
    shutil.copytree(scenes, tmp_path / "data")
    damaged = min((tmp_path / "data" / "OPV2V").rglob(pattern))
    os.truncate(damaged, damaged.stat().st_size // 2)
    samples = open_dataset(tmp_path / "data").samples()
    with pytest.raises(InputError) as raised:
        train(tiny(kind), samples, tmp_path / "run", hardware=CPU, run=RunSettings(workers=1))
    assert str(raised.value).startswith(str(damaged))
