"""Our messages as CPMs."""

import math

import numpy as np

from hero_v2x.bridges.cpm.asn1 import MAX_BYTES, OBJECTS, ROADSIDE, VEHICLE, Asn1, Cpm
from hero_v2x.bridges.cpm.management import write_management, write_vehicle
from hero_v2x.bridges.cpm.objects import fits_cpm, moved, write_objects
from hero_v2x.bridges.geodesy import World
from hero_v2x.errors import InputError
from hero_v2x.geometry.poses import Pose, relative_matrix
from hero_v2x.messages.evidence import joint_score
from hero_v2x.messages.message import Message
from hero_v2x.messages.sender import SenderSettings

MAX_SENT = 200
"""Objects in a CPM. The standard allows 255, but asn1c's decoder, which Vanetza uses, refuses more than this."""

# What one of our objects takes, without and with a velocity and a correlation.
_FEWEST_BYTES, _MOST_BYTES = 27, 39
_LONGEST_VEHICLE = 100.0  # metres


class CpmEncoder:
    """Takes the place of `Sender.encode`."""

    def __init__(
        self,
        asn1: Asn1,
        world: World,
        settings: SenderSettings | None = None,
        *,
        roadside: bool = False,
        reference: tuple[float, float, float] = (0.0, 0.0, 0.0),
    ) -> None:
        """`reference` is the point of the agent's frame to send as its position.

        For a vehicle, the standard means the ground under the middle of its front.
        """
        if not math.hypot(*reference) <= _LONGEST_VEHICLE:
            raise InputError(
                f"the reference point {reference} must be on the vehicle, in metres from its origin"
            )
        self._asn1, self._world, self._roadside = asn1, world, roadside
        self._settings = settings or SenderSettings()
        self._agent_from_reference = Pose(*reference).matrix()
        self._next_id = 0
        self.over_budget = 0
        """Proposals left out so far by `top_k`, `max_bytes`, or `MAX_SENT`."""
        self.out_of_range = 0
        """Proposals left out so far for being too far from the sender."""

    def encode(self, message: Message) -> bytes:
        """One CPM, with as many of the best proposals as the budget allows. A bad message raises `MessageError`."""
        message.check()
        reference = self._world.fix(Pose.from_matrix(message.pose.matrix() @ self._agent_from_reference))
        management, enu = write_management(message.time, reference, message.xy_std)
        sender = (
            (ROADSIDE, {}) if self._roadside else (VEHICLE, write_vehicle(reference.heading, message.yaw_std))
        )
        enu_from_agent = relative_matrix(np.array(self._world.pose(enu)), np.array(message.pose, np.float64))
        proposals = moved(message.proposals, enu_from_agent)
        carried = proposals[fits_cpm(proposals)]

        budget = self._settings.max_bytes or MAX_BYTES
        order = (-joint_score(carried["alpha_pos"], carried["alpha_neg"])).argsort(kind="stable")
        best = carried[order[: min(self._settings.top_k, MAX_SENT, budget // _FEWEST_BYTES)]]
        # Proposals have no identity. Ids that come round again soon would tell a receiver's tracker otherwise.
        objects = write_objects(best, self._next_id)
        while True:
            listing = {"numberOfPerceivedObjects": len(objects), "perceivedObjects": objects}
            data = self._asn1.encode(Cpm(int(message.station), management, [sender, (OBJECTS, listing)]))
            if len(data) <= budget:
                break
            del objects[-math.ceil((len(data) - budget) / _MOST_BYTES) :]
        self._next_id += len(objects)
        self.out_of_range += len(proposals) - len(carried)
        self.over_budget += len(carried) - len(objects)
        return data
