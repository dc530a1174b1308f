"""Proposals: boxes with evidence, as one flat record array, and the values they may hold."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hero_v2x.arrays import BOX_FIELDS, Floats, Records, as_matrix, boxes_of, record_type
from hero_v2x.compiled import kernel
from hero_v2x.errors import MessageError
from hero_v2x.messages.classes import CLASS_COUNT

EVIDENCE_FIELDS = ("alpha_pos", "alpha_neg", "nu", "var_x", "var_y", "cov_xy")
PROPOSAL_FLOATS = (*BOX_FIELDS, "score", *EVIDENCE_FIELDS, "vx", "vy")
PROPOSAL = record_type(floats=PROPOSAL_FLOATS, ints=("label",))
"""A box in its agent's frame; the detector's score; Beta evidence; the mean NIG nu; the covariance of
the centre (m^2); velocity over the ground along the agent's axes (NaN if unknown); the class number."""

GROUPS = (("alpha_pos", "alpha_neg"), ("var_x", "var_y"), ("vx", "vy"))
"""Fields that are given together or not at all."""


class Limit(NamedTuple):
    """The closed range of a value, and how to say it."""

    low: float
    high: float
    rule: str


# The outer bounds only keep arithmetic finite: no real value comes near them.
COORDINATE = Limit(-1e8, 1e8, "must be a finite number of metres")
# Two turns either way admits every convention in radians, and few headings in degrees.
ANGLE = Limit(
    -4 * math.pi, 4 * math.pi, "must be an angle in radians (not degrees), within two turns of zero"
)
_SIZE = Limit(1e-6, 1e4, "must be a size above zero, in metres")
_ALPHA = Limit(1.0, 1e30, "must be finite and at least 1")
_POSITIVE = Limit(1e-30, 1e30, "must be finite and above zero")
_SPEED = Limit(-1e4, 1e4, "must be a finite speed in m/s")
LIMITS = {
    **dict.fromkeys(("x", "y", "z"), COORDINATE),
    **dict.fromkeys(("length", "width", "height"), _SIZE),
    "yaw": ANGLE,
    "score": Limit(0.0, 1.0, "must be from 0 to 1 (not a percentage or a logit)"),
    **dict.fromkeys(("alpha_pos", "alpha_neg"), _ALPHA),
    **dict.fromkeys(("nu", "var_x", "var_y"), _POSITIVE),
    "cov_xy": Limit(-1e30, 1e30, "must be smaller in size than sqrt(var_x var_y)"),
    **dict.fromkeys(("vx", "vy"), _SPEED),
}
_LOW, _HIGH = (np.array([LIMITS[name][side] for name in PROPOSAL_FLOATS]) for side in (0, 1))
_COV_XY, _VX, _LABEL = PROPOSAL_FLOATS.index("cov_xy"), PROPOSAL_FLOATS.index("vx"), len(PROPOSAL_FLOATS)


def make_proposals(boxes: ArrayLike, **columns: ArrayLike) -> Records:
    """Proposals from boxes (n, 7) and other `PROPOSAL` fields by name. What is not given is NaN."""
    try:
        boxes = np.asarray(boxes, np.float64)
    except (ValueError, TypeError) as error:
        raise MessageError(f"boxes must be numbers of shape (n, 7): {error}") from error
    if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 7):
        raise MessageError(f"boxes must have shape (n, 7) for {', '.join(BOX_FIELDS)}, not {boxes.shape}")
    proposals = np.empty(len(boxes), PROPOSAL)
    as_matrix(proposals)[:] = np.nan
    boxes_of(proposals)[:] = boxes.reshape(-1, 7)
    proposals["label"] = 0
    for name, values in columns.items():
        try:
            proposals[name] = values
        except (ValueError, TypeError) as error:
            raise MessageError(f"cannot set {name!r} of {len(boxes)} proposals: {error}") from error
    if np.any(proposals["label"] != columns.get("label", 0)):
        raise MessageError("label must be whole class numbers")
    for first, second in GROUPS:
        if (first in columns) != (second in columns):
            raise MessageError(f"{first} and {second} must be given together")
    return proposals


def check_proposals(proposals: Records) -> None:
    """Raise `MessageError`, naming the proposal and the cause, unless all are complete and possible."""
    if not isinstance(proposals, np.ndarray) or proposals.ndim != 1 or proposals.dtype != PROPOSAL:
        raise MessageError("proposals must be a flat array of PROPOSAL records; `Sender` builds them")
    row, column = _first_fault(proposals, as_matrix(proposals))
    if row >= 0:
        name = (*PROPOSAL_FLOATS, "label")[column]
        rule = f"must be from 0 to {CLASS_COUNT - 1}" if name == "label" else LIMITS[name].rule
        raise MessageError(f"proposal {row}: {name} is {proposals[name][row]}, and {rule}")


@kernel
def _first_fault(proposals: Records, values: Floats) -> tuple[int, int]:
    for row in range(len(proposals)):
        p = proposals[row]
        for column in range(_VX if math.isnan(p.vx) and math.isnan(p.vy) else _LABEL):
            if not _LOW[column] <= values[row, column] <= _HIGH[column]:
                return row, column
        if p.cov_xy**2 >= p.var_x * p.var_y:
            return row, _COV_XY
        if not 0 <= p.label < CLASS_COUNT:
            return row, _LABEL
    return -1, -1
