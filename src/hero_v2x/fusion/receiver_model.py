"""What a `hero-plus` receiver learns. All of it is a function of what is on the wire."""

from functools import cache
from importlib.resources import files
from typing import Annotated

from pydantic import Field, field_validator

from hero_v2x.arrays import Floats, Ints, Records
from hero_v2x.compiled import kernel
from hero_v2x.fusion.features import INPUTS, describe
from hero_v2x.fusion.headings import line_up
from hero_v2x.fusion.rules import beta_sum, refined
from hero_v2x.messages.network import Network, sigmoid
from hero_v2x.stored import Stored


class ReceiverModel(Stored):
    """Fitted by `hero calibrate`; `shipped()` is the default."""

    confidence: Network
    """Log-odds that an object overlaps a true one at IoU 0.5."""
    misalignment: Annotated[float, Field(ge=0, le=100)]
    """Metres by which agents still disagree when their poses are as good as they can be."""
    variance_scale: Annotated[float, Field(gt=0, le=1e6)]
    """What fused covariances are multiplied by, so that 95% ellipses hold 95%."""

    @field_validator("confidence")
    @classmethod
    def _check_confidence(cls, network: Network) -> Network:
        return network.require(INPUTS, 1)

    def geometry(self, sightings: Records, offsets: Ints, objects: Records) -> None:
        """The `refined` rule."""
        refined(sightings, offsets, objects, self.variance_scale)
        line_up(sightings, offsets, objects)

    def semantics(
        self, sightings: Records, offsets: Ints, objects: Records, reliability: bool = True
    ) -> None:
        """The `learned` rule. The evidence reported is Beta-sum's."""
        beta_sum(sightings, offsets, objects, reliability)
        _score(
            sightings, offsets, objects, sigmoid(self.confidence(describe(sightings, offsets, objects))[:, 0])
        )


@kernel
def _score(sightings: Records, offsets: Ints, objects: Records, scores: Floats) -> None:
    """Whatever the network has learned, an object gains no confidence from messages that are only reused."""
    for c in range(len(objects)):
        ceiling = 0.0
        for i in range(offsets[c], offsets[c + 1]):
            ceiling = max(ceiling, sightings[i].ceiling)
        objects[c].score = min(scores[c], ceiling)


@cache
def shipped() -> ReceiverModel:
    """The model fitted on V2V4Real and OPV2V together, by `scripts/fit_default_receiver.py`."""
    return ReceiverModel.model_validate_json(
        files(__package__).joinpath("default_receiver.json").read_bytes()
    )
