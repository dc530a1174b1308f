"""How the tables are scored. The paper does not say, so we follow HEAL, whose data and agent types it uses."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from hero_v2x.evaluation.scoring import ScoreSettings
from hero_v2x.messages.wire import wire_size
from hero_v2x.reproduction import conflicts
from hero_v2x.reproduction.paper import ROADSIDE_PAIRS
from hero_v2x.stored import Stored

IN_ORDER_RANGE = 180.0
"""The radio range of HEAL's test that adds agents in order."""
_WINDOW = (-102.4, 102.4, -51.2, 51.2)
_OPV2V_HEIGHTS, _DAIR_HEIGHTS = (-3.0, 1.0), (-3.5, 1.5)


class Protocol(Stored):
    """What may be changed of the protocol."""

    window: tuple[float, float, float, float] | None = None
    """X_MIN X_MAX Y_MIN Y_MAX in the ego frame. By default HEAL's, -102.4 102.4 -51.2 51.2."""
    heights: tuple[float, float] | None = None
    """Z_MIN Z_MAX. By default HEAL's: -3 1, or -3.5 1.5 with a roadside unit."""
    min_score: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Boxes with a lower score are dropped first, for every method. HEAL drops those under 0.2."""
    max_bytes: Annotated[int, Field(ge=wire_size(1))] = 2048
    """The most that a message may take, which sets the paper's K. It speaks of about 2 kB."""
    seeds: Annotated[int, Field(ge=1)] = 5
    """How many draws of the pose noise to average, counting from 0."""

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        ScoreSettings(window=self.window, heights=self.heights)
        return self

    def scoring(self, team: str) -> ScoreSettings:
        """DAIR-V2X's for the roadside pairs, and OPV2V's for the others."""
        roadside = team in ROADSIDE_PAIRS
        heights = self.heights or (_DAIR_HEIGHTS if roadside else _OPV2V_HEIGHTS)
        return ScoreSettings(window=self.window or _WINDOW, heights=heights, truth_heights=not roadside)

    def in_brief(self, team: str) -> str:
        """For the note under a table."""
        x_min, x_max, y_min, y_max, z_min, z_max = self.scoring(team).region
        return (
            f"Window x {x_min:g} to {x_max:g}, y {y_min:g} to {y_max:g} ({_basis(self.window)}),"
            f" z {z_min:g} to {z_max:g} m ({_basis(self.heights)});"
            " ground-plane IoU and global order (guesses)."
            + f" Scores under {self.min_score:g} are dropped."
            * (self.min_score > 0)
        )


def choices(protocol: Protocol, link_range: float | None) -> list[tuple[str, str, str]]:
    """Each choice beyond the window: what it concerns, what we do, and on what basis."""
    radio = "As recorded" if link_range is None else f"{link_range:g} m, between true poses"
    truth = "As recorded" if link_range is None else "From every agent in range, silent ones too"
    heal, size = "Guess: HEAL's", f"{protocol.max_bytes} bytes"
    return [
        ("Metric", "Ground-plane IoU; all frames' boxes ranked together; VOC 2010 area", heal),
        ("Crop", "A box counts if all eight corners are inside the window", heal),
        ("Crop with a roadside unit", "Heights crop the boxes, but not the truth", f"{heal} on DAIR-V2X"),
        ("Radio range", radio, "Guess: HEAL has 180 m, or 100 m on DAIR-V2X, between noisy poses"),
        ("Order of types", "LP, CE, LS, CR", "The paper's"),
        ("Order of agents", "By id as text, roadside units last; a fifth is silent", heal),
        ("Truth", f"{truth}; the ego counts if it is listed", heal),
        ("Truth on DAIR-V2X", "The official cooperative labels", "Differs: HEAL's are re-annotated"),
        ("Team of Tables 3 and 4", "The four agents of Table 1, or a lone recording's", "Guess"),
        ("Size of noise and delay", "0.6 m, 0.6 degrees and 200 ms", "The paper's"),
        ("Noise", "White and Gaussian in x, y and yaw, on every agent, the ego too", heal),
        ("Declared accuracy", "Senders declare that noise; only hero-plus reads it", "Ours"),
        ("Delay", "Constant", "Guess: OpenCOOD's"),
        ("A scene's first 200 ms", "Nothing has arrived", "Differs: OpenCOOD repeats the first frame"),
        ("Least score", f"{protocol.min_score:g}", "Ours: HEAL's is 0.2, of uncalibrated scores"),
        ("nms", "At IoU 0.15, of all boxes", "Differs: HEAL also drops long and high boxes"),
        ("Top-K", f"The best boxes that fit {size} a message", "Guess: the paper has about 2 kB"),
        ("Bytes a frame", "All that the ego receives in our wire format, over its frames", "Guess"),
        ("Source-selection conflict", conflicts.DEFINITION.capitalize(), "Guess"),
    ]


def _basis(given: object) -> str:
    return "as given" if given else "a guess"
