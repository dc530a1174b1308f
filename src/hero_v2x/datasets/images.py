"""Colour and depth images on disk."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hero_v2x.errors import InputError

FARTHEST = 255.0
"""OPV2V-H's depth images hold whole metres in 8 bits, so the sky reads as this."""


def read_image(path: Path) -> NDArray[np.uint8]:
    """(height, width, 3) RGB."""
    return _decode(path, "RGB")


def read_depth(path: Path) -> NDArray[np.float32]:
    """(height, width) metres, from grey levels that count whole metres."""
    return _decode(path, "L").astype(np.float32)


def write_image(path: Path, image: NDArray[np.uint8]) -> None:
    Image.fromarray(image).save(path, compress_level=1)


def write_depth(path: Path, depth: NDArray[np.float32]) -> None:
    write_image(path, np.minimum(depth + 0.5, FARTHEST).astype(np.uint8))


def _decode(path: Path, mode: str) -> NDArray[np.uint8]:
    try:
        with Image.open(path) as image:
            return np.array(image.convert(mode))
    except FileNotFoundError:
        raise InputError(f"{path}: no such image") from None
    # Pillow reports a broken PNG chunk as a SyntaxError.
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path}: not a readable image ({error})") from error
