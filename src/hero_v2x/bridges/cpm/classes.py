"""Our classes and the standard's."""

from typing import Any

import numpy as np

from hero_v2x.messages.classes import CLASSES

# For each of ours: the standard's ObjectClass, and a usual length, width and height.
_TABLE: dict[str, tuple[tuple[str, Any], tuple[float, float, float]]] = {
    "unknown": (("otherSubClass", 0), (4.5, 1.9, 1.6)),
    "car": (("vehicleSubClass", 5), (4.5, 1.9, 1.6)),
    "van": (("vehicleSubClass", 7), (5.5, 2.0, 2.3)),
    "truck": (("vehicleSubClass", 8), (9.0, 2.5, 3.5)),
    "bus": (("vehicleSubClass", 6), (12.0, 2.5, 3.2)),
    "trailer": (("vehicleSubClass", 9), (8.0, 2.5, 3.0)),
    "motorcycle": (("vruSubClass", ("motorcyclist", 0)), (2.1, 0.8, 1.5)),
    "bicycle": (("vruSubClass", ("bicyclistAndLightVruVehicle", 0)), (1.8, 0.6, 1.7)),
    "pedestrian": (("vruSubClass", ("pedestrian", 0)), (0.6, 0.6, 1.7)),
    "animal": (("vruSubClass", ("animal", 0)), (1.0, 0.5, 0.8)),
    "obstacle": (("otherSubClass", 1), (1.0, 1.0, 1.0)),
}
# Beyond those: types that the standard forbids as a vehicle's but senders use, and heaps of things.
_ALSO_READ = {
    ("vehicleSubClass", 1): "pedestrian",
    ("vehicleSubClass", 2): "bicycle",
    ("vehicleSubClass", 3): "motorcycle",
    ("vehicleSubClass", 4): "motorcycle",
    ("vehicleSubClass", 12): "bicycle",
    ("vehicleSubClass", 13): "animal",
    ("otherSubClass", 2): "obstacle",
    ("otherSubClass", 3): "obstacle",
}
_NAMES = {choice: name for name, (choice, _) in _TABLE.items()} | _ALSO_READ
USUAL_SIZES = np.array([_TABLE[name][1] for name in CLASSES])


def write_class(label: int) -> tuple[str, Any]:
    """A fleet's own classes are sent as unknown."""
    return _TABLE[CLASSES[label if label < len(CLASSES) else 0]][0]


def read_class(choice: tuple[str, Any]) -> int:
    """Unknown, which fuses with any class, for what we have no name for: a tram, or a group of people."""
    kind, detail = choice
    if kind == "groupSubClass":
        return 0
    return CLASSES.index(_NAMES.get((kind, (detail[0], 0) if kind == "vruSubClass" else detail), CLASSES[0]))
