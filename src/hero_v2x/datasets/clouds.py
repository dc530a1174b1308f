"""Point clouds on disk, as PCD files."""

import struct
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pypcd4 import Encoding, PointCloud

from hero_v2x.errors import InputError


@dataclass(frozen=True)
class Cloud:
    """One LiDAR scan."""

    points: NDArray[np.float32]
    """(n, 4): x, y, z, and intensity from 0 to 1. All finite."""
    dropped: int = 0
    """Rows of the file that held a NaN or an infinity."""

    @classmethod
    def finite(cls, points: NDArray[np.float32]) -> Self:
        """From (n, 4) rows, of which those with a NaN or an infinity are dropped and counted."""
        finite = np.isfinite(points)
        kept = points if finite.all() else points[finite.all(axis=1)]
        return cls(kept, len(points) - len(kept))


def read_cloud(path: Path) -> Cloud:
    """Read a text, binary or compressed PCD file, in the axes it was stored in."""
    rows = _read_rows(path)
    fields = rows.dtype.names or ()
    if not {"x", "y", "z"} <= set(fields):
        raise InputError(f"{path}: a cloud needs the fields x, y and z, not {', '.join(fields)}")
    points = np.empty((len(rows), 4), np.float32)
    for column, values in enumerate((rows["x"], rows["y"], rows["z"], _intensity(rows))):
        points[:, column] = values
    cloud = Cloud.finite(points)
    intensity = cloud.points[:, 3]
    if (brightest := intensity.max(initial=0)) > 1:
        # Many LiDAR drivers write bytes into a float field. Any other scale would be a guess.
        if brightest > 255 or (intensity % 1).any():
            raise InputError(
                f"{path}: its intensity reaches {brightest:g}, "
                "and should be fractions up to 1 or whole numbers up to 255"
            )
        intensity /= 255
    return cloud


def write_cloud(path: Path, points: NDArray[np.float32]) -> None:
    """Write (n, 4) points with OPV2V's fields: the intensity is the red byte of `rgb`."""
    red = np.rint(points[:, 3] * 255).astype(np.uint32) << 16
    columns = [*points[:, :3].T, red.view(np.float32)]
    cloud = PointCloud.from_points(columns, ("x", "y", "z", "rgb"), [np.float32] * 4)
    cloud.save(path, Encoding.BINARY)


def _read_rows(path: Path) -> NDArray[np.void]:
    try:
        # NumPy warns of a text cloud with no rows; the count below reports it.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            cloud = PointCloud.from_path(path)
    except FileNotFoundError:
        raise InputError(f"{path}: no such cloud") from None
    except (OSError, ValueError, KeyError, IndexError, TypeError, RuntimeError, struct.error) as e:
        cause = str(e).splitlines()[0]
        raise InputError(f"{path}: a truncated or damaged PCD file ({cause})") from e
    rows: NDArray[np.void] = np.atleast_1d(cloud.pc_data)
    if len(rows) != cloud.metadata.points:
        raise InputError(
            f"{path}: a truncated or damaged PCD file "
            f"({len(rows)} points, where its header says {cloud.metadata.points})"
        )
    return rows


def _intensity(rows: NDArray[np.void]) -> NDArray[np.floating] | float:
    fields = rows.dtype.names or ()
    if "intensity" in fields:
        # DAIR-V2X stores bytes on the vehicle and fractions at the roadside.
        values = rows["intensity"]
        full_scale = np.iinfo(values.dtype).max if values.dtype.kind in "ui" else 1
        return values.astype(np.float32) / np.float32(full_scale)
    if "rgb" in fields:
        packed = np.ascontiguousarray(rows["rgb"]).view(np.uint32)
        return ((packed >> 16) & 0xFF).astype(np.float32) / np.float32(255)
    return 0.0
