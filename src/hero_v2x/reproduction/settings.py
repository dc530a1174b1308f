"""What to train and detect, when the source is a data set."""

from pathlib import Path
from typing import Literal

from hero_v2x.detectors.settings import Hardware


class SensingSettings(Hardware):
    """How a data set becomes recordings, and on what hardware."""

    weights: tuple[Path, ...] = ()
    """Ready `detector.safetensors` files, in any order. Only the types that are not among them are trained."""
    preset: Literal["small", "full"] | None = None
    """By default `small` on simulated scenes, and otherwise `full`, which needs a GPU."""
    settings: Path | None = None
    """A TOML file of changes to the presets, as for `hero train`. Those under lp, ls, ce or cr are that type's."""
    split: str | None = None
    """The split to test on. By default `test`, or `val` on DAIR-V2X."""
    train_split: str = "train"
    """The split to train on."""
    fit_split: str | None = None
    """The split to calibrate on. By default `validate`, or none on DAIR-V2X, which has no third split."""
    calibrate: bool = True
    """Whether to use a fit split."""
