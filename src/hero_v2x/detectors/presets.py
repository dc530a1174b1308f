"""The paper's four agent types, at the sizes we ship.

`full` and `full-dair` follow the stand-alone configurations published with HEAL, whose agent
types the paper uses. `small` is ours: it fits in 16 MiB and trains on a CPU.
"""

from typing import Literal

from pydantic import ValidationError

from hero_v2x.detectors.settings import Recipe
from hero_v2x.errors import InputError
from hero_v2x.stored import Changes, explain, merge

Kind = Literal["lp", "ls", "ce", "cr"]
Size = Literal["small", "full", "full-dair"]

# Training frames of OPV2V-H and DAIR-V2X-C, which turn the published epochs into steps.
_OPV2V_FRAMES, _DAIR_FRAMES = 6374, 4813


def _schedule(epochs: int, batch_size: int, frames: int) -> Changes:
    steps = epochs * frames // batch_size
    return {"steps": steps, "evidence_steps": steps // 5, "batch_size": batch_size}


def _full_lidar(encoder: Changes) -> Changes:
    return {
        "detector": {"encoder": encoder, "reach": (102.4, 51.2), "heights": (-3.0, 1.0)},
        "training": _schedule(25, 16, _OPV2V_FRAMES),
    }


def _full_camera(encoder: Changes, batch_size: int) -> Changes:
    return {
        "detector": {
            "encoder": {"kind": "lift-splat", **encoder},
            "reach": (51.2, 51.2),
            "heights": (-10.0, 10.0),
        },
        "training": {
            **_schedule(40, batch_size, _OPV2V_FRAMES),
            # Scaling the world but not the image would make the depth labels disagree with it.
            "augmentation": {"turn": 0.4, "scale": 0.0, "corrupt": 0.3},
        },
    }


_FULL: dict[Kind, Changes] = {
    "lp": _full_lidar({"kind": "pillars"}),
    "ls": _full_lidar({"kind": "second", "beams": 32}),
    "ce": _full_camera({"backbone": "efficientnet_b0.ra_in1k", "levels": 3, "image": (384, 512)}, 8),
    "cr": _full_camera({"backbone": "resnet50.a1_in1k", "levels": 1, "image": (336, 448)}, 4),
}

_DAIR_LIDAR: Changes = {
    "detector": {"encoder": {"beams": "stock"}, "heights": (-3.5, 1.5)},
    "training": _schedule(30, 2, _DAIR_FRAMES),
}
_DAIR_CAMERA: Changes = {
    "detector": {
        "encoder": {"image": (288, 512), "depths": (2.0, 100.0), "bins": 98},
        "reach": (102.4, 51.2),
    },
    "training": _schedule(30, 2, _DAIR_FRAMES),
}

_SMALL: Changes = {
    "detector": {
        "trunk": {"widths": (48, 96, 128), "blocks": (2, 2, 2), "lateral": 32, "channels": 64},
        # Low enough to hold the road beneath a roadside unit.
        "heights": (-6.0, 2.0),
    },
    "training": {"batch_size": 4, "learning_rate": 6e-3, "held_out": 0.1},
}
_SMALL_LIDAR: Changes = {"training": {"augmentation": {"crop": (25.6, 25.6), "lift": 0.3, "corrupt": 0.4}}}
_SMALL_CAMERA: Changes = {
    "detector": {
        # Width is spent on the band about the horizon, where distant vehicles are.
        "encoder": {
            "image": (192, 640),
            "crop_top": 0.6,
            "neck": 96,
            "depths": (1.0, 58.0),
            "bins": 80,
            "channels": 48,
        }
    },
    "training": {
        "steps": 3000,
        "evidence_steps": 400,
        "batch_size": 2,
        "learning_rate": 4e-3,
        "freeze_image_backbone": True,
    },
}
_SMALL_OWN: dict[Kind, Changes] = {
    "lp": {
        "detector": {"encoder": {"channels": 32}},
        "training": {"steps": 8000, "evidence_steps": 400},
    },
    "ls": {
        "detector": {"encoder": {"voxel": 0.2, "widths": (16, 32, 32), "layers": 1, "channels": 48}},
        "training": {"steps": 4000, "evidence_steps": 300},
    },
    "ce": {"detector": {"encoder": {"levels": 2}}},
    # Its steps cost the most.
    "cr": {"training": {"steps": 1500}},
}


def preset(kind: Kind, size: Size, *changes: Changes) -> Recipe:
    """A shipped recipe, with any `changes` laid over it in turn.

    A change is nested as the recipe is: `{"training": {"steps": 100}}`.
    """
    lidar = kind in ("lp", "ls")
    layers: dict[Size, list[Changes]] = {
        "full": [],
        "full-dair": [_DAIR_LIDAR if lidar else _DAIR_CAMERA],
        "small": [_SMALL, _SMALL_LIDAR if lidar else _SMALL_CAMERA, _SMALL_OWN[kind]],
    }
    name = {"detector": {"name": f"{kind}-{size}"}}
    try:
        return Recipe.model_validate(merge(_FULL[kind], name, *layers[size], *changes))
    except ValidationError as error:
        raise InputError(f"settings of {kind}-{size}: {explain(error)}") from error
