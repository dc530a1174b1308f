"""A frame's objects, as the node publishes them."""

from pydantic_core import to_json

from hero_v2x.arrays import boxes_of
from hero_v2x.bridges.geodesy import World
from hero_v2x.bridges.node.live_fusion import Output
from hero_v2x.bridges.node.recorder import LABELS

_COLUMNS = ("alpha_pos", "alpha_neg", "var_x", "var_y", "cov_xy", "vx", "vy", "age")


def objects_json(output: Output, world: World | None = None) -> bytes:
    """One column a field, without the ego vehicle. Numbers keep every digit."""
    objects = output.objects
    records = objects.records.take((~objects.is_ego).nonzero()[0])
    seen_by = objects.stations[objects.clusters.sightings["agent"]].tolist()
    offsets = objects.clusters.offsets.tolist()
    return to_json(
        {
            "sequence": output.sequence,
            "frame": output.frame,
            "time": output.own.time,
            "pose": output.own.pose._asdict(),
            "origin": world and world.origin[:3],
            "boxes": boxes_of(records).tolist(),
            "scores": records["score"].tolist(),
            "labels": [LABELS[label] for label in records["label"].tolist()],
            **{name: records[name].tolist() for name in _COLUMNS},
            "track_ids": records["track"].tolist(),
            "sources": objects.stations[records["source"]].tolist(),
            "supporters": [sorted(seen_by[offsets[c] : offsets[c + 1]]) for c in records["cluster"].tolist()],
        },
        inf_nan_mode="null",
    )
