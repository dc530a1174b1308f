"""Open a data set of any supported layout."""

from pathlib import Path

from hero_v2x.datasets.base import Dataset
from hero_v2x.datasets.dair import find_dair, open_dair
from hero_v2x.datasets.opv2v import open_opv2v
from hero_v2x.errors import InputError


def open_dataset(root: Path | str, split: str | None = None, assignment: Path | None = None) -> Dataset:
    """Open OPV2V, V2XSet, OPV2V-H, simulated scenes or DAIR-V2X-C, told apart by their files.

    `open_opv2v` and `open_dair` describe the arguments.
    """
    root = Path(root)
    if find_dair(root) is None:
        return open_opv2v(root, split, assignment)
    if assignment is not None:
        raise InputError(f"{root}: DAIR-V2X has no assignment of types to agents")
    return open_dair(root, split)
