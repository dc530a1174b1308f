"""Fused objects as a MarkerArray, which RViz and Foxglove draw with no plugin."""

from collections.abc import Mapping
from types import SimpleNamespace as Struct

import numpy as np

from hero_v2x.bridges.ros.outgoing import class_ids, header, placed
from hero_v2x.fusion.objects import FusedObjects

_CUBE, _TEXT = 1, 9
_ADD, _DELETE_ALL = 0, 3
# Namespaces, each of which viewers can hide. Okabe and Ito's colours, which colour-blind people can tell apart.
_KINDS = (
    ("seen_by_ego", Struct(r=0.34, g=0.71, b=0.91, a=0.6)),
    ("seen_by_others", Struct(r=0.9, g=0.62, b=0.0, a=0.6)),
    ("seen_by_both", Struct(r=0.0, g=0.62, b=0.45, a=0.6)),
    ("ego_vehicle", Struct(r=0.6, g=0.6, b=0.6, a=0.3)),
)
_WHITE = Struct(r=1.0, g=1.0, b=1.0, a=1.0)
_TEXT_SIZE = np.array((0.0, 0.0, 0.7))  # metres: only the height counts
_UPRIGHT = np.array((0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0))
_NO_BYTES = np.empty(0, np.uint8)


class _Marker(Struct):
    """The fields that we leave as they are."""

    ns = texture_resource = text = mesh_resource = ""
    id, type, action = 0, _CUBE, _ADD
    pose, scale, color = _UPRIGHT, _TEXT_SIZE, _WHITE
    lifetime = Struct(sec=0, nanosec=0)
    frame_locked = mesh_use_embedded_materials = False
    points = colors = uv_coordinates = ()
    texture = Struct(header=header(0, ""), format="", data=_NO_BYTES)
    mesh_file = Struct(filename="", data=_NO_BYTES)


def marker_array(head: Struct, objects: FusedObjects, labels: Mapping[int, str]) -> Struct:
    """A box and a caption for each object, after a marker that clears the frame before."""
    records, boxes = objects.records, placed(objects.records)
    above = np.tile(_UPRIGHT, (len(boxes), 1))
    above[:, :3] = boxes[:, :3]
    above[:, 2] += boxes[:, 9] / 2 + _TEXT_SIZE[2]
    starts, agents = objects.clusters.offsets[:-1], objects.clusters.sightings["agent"]
    seen_by = np.bitwise_or.reduceat(np.where(agents == 0, 1, 2), starts)[records["cluster"]]
    kinds = np.where(objects.is_ego, 3, seen_by - 1).tolist()
    rows = zip(
        kinds,
        boxes[:, :7],
        boxes[:, 7:],
        above,
        class_ids(records, labels),
        objects.scores.tolist(),
        strict=True,
    )
    markers = [_Marker(header=head, action=_DELETE_ALL)]
    for i, (kind, pose, size, top, label, score) in enumerate(rows):
        space, colour = _KINDS[kind]
        markers.append(_Marker(header=head, ns=space, id=i, pose=pose, scale=size, color=colour))
        if space != "ego_vehicle":
            caption = f"{score:.2f}" if label == "unknown" else f"{label}\n{score:.2f}"
            markers.append(_Marker(header=head, ns="captions", id=i, type=_TEXT, pose=top, text=caption))
    return Struct(markers=markers)
