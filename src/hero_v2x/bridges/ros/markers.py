"""Fused objects as a MarkerArray, which RViz and Foxglove draw with no plugin.

Of a Marker's many fields only a few in the middle change, so the bytes before and after those are encoded once.
"""

import struct
from collections.abc import Mapping
from functools import lru_cache
from types import SimpleNamespace as Struct

import numpy as np

from hero_v2x.bridges.ros.definitions import MARKER_END, MARKER_START, encode
from hero_v2x.bridges.ros.outgoing import class_ids, header, placed
from hero_v2x.fusion.objects import FusedObjects

_CUBE, _TEXT = 1, 9
_ADD, _DELETE_ALL = 0, 3
# Namespaces, each of which viewers can hide, in Okabe and Ito's colours for colour-blind people.
_COLOURS = {
    "ego_vehicle": (0.6, 0.6, 0.6, 0.3),
    "seen_by_ego": (0.34, 0.71, 0.91, 0.6),
    "seen_by_others": (0.9, 0.62, 0.0, 0.6),
    "seen_by_both": (0.0, 0.62, 0.45, 0.6),
    "captions": (1.0, 1.0, 1.0, 1.0),
    "": (0.0, 0.0, 0.0, 0.0),
}
_TEXT_HEIGHT = 0.7  # metres
_UPRIGHT_TEXT = np.array((0, 0, 0, 0, 0, 0, 1, 0, 0, _TEXT_HEIGHT), "<f8")
# Little-endian CDR, which aligns each number to its size, counting from the end of these bytes.
_PREAMBLE = b"\x00\x01\x00\x00"
_KEY = struct.Struct("<3i")


def marker_array(head: Struct, objects: FusedObjects, labels: Mapping[int, str]) -> bytes:
    """A box and a caption for each object, after a marker that clears the frame before."""
    boxes = placed(objects.records).astype("<f8")
    captions = np.tile(_UPRIGHT_TEXT, (len(boxes), 1))
    captions[:, :3] = boxes[:, :3]
    captions[:, 2] += boxes[:, 9] / 2 + _TEXT_HEIGHT
    clusters, spaces = objects.clusters, list(_COLOURS)
    seen_by = np.bitwise_or.reduceat(np.where(clusters.sightings["agent"] == 0, 1, 2), clusters.offsets[:-1])
    kinds = np.where(objects.is_ego, 0, seen_by[objects.records["cluster"]]).tolist()
    starts = {
        space: encode(Struct(header=head, ns=space), MARKER_START).removeprefix(_PREAMBLE) for space in spaces
    }
    body = bytearray(struct.pack("<I", 1 + len(kinds) + np.count_nonzero(kinds)))

    def add(space: str, key: tuple[int, int, int], geometry: bytes, text: str = "") -> None:
        for alignment, part in ((4, starts[space]), (4, _KEY.pack(*key)), (8, geometry + _end(space, text))):
            body.extend(bytes(-len(body) % alignment) + part)

    add("", (0, _CUBE, _DELETE_ALL), _UPRIGHT_TEXT.tobytes())
    rows = zip(kinds, class_ids(objects.records, labels), objects.scores.tolist(), strict=True)
    for i, (kind, label, score) in enumerate(rows):
        add(spaces[kind], (i, _CUBE, _ADD), boxes[i].tobytes())
        if kind:
            text = f"{score:.2f}" if label == "unknown" else f"{label}\n{score:.2f}"
            add("captions", (i, _TEXT, _ADD), captions[i].tobytes(), text)
    return _PREAMBLE + body


@lru_cache(4096)
def _end(space: str, text: str) -> bytes:
    nothing = np.empty(0, np.uint8)
    fields = Struct(
        color=Struct(**dict(zip("rgba", _COLOURS[space], strict=True))),
        lifetime=Struct(sec=0, nanosec=0),
        text=text,
        texture=Struct(header=header(0, ""), format="", data=nothing),
        mesh_file=Struct(filename="", data=nothing),
        **dict.fromkeys(("frame_locked", "mesh_use_embedded_materials"), False),
        **dict.fromkeys(("points", "colors", "uv_coordinates"), ()),
        **dict.fromkeys(("texture_resource", "mesh_resource"), ""),
    )
    return encode(fields, MARKER_END).removeprefix(_PREAMBLE)
