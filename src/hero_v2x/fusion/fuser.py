"""The `Fuser`: messages in, objects out."""

from collections import Counter
from dataclasses import replace

from hero_v2x.arrays import Records
from hero_v2x.errors import MessageError
from hero_v2x.fusion.alignment.aligner import Aligner
from hero_v2x.fusion.alignment.corrections import no_corrections
from hero_v2x.fusion.alignment.refinement import refine_poses
from hero_v2x.fusion.association import associate, by_evidence, by_precision, separate
from hero_v2x.fusion.freshness import weigh
from hero_v2x.fusion.identity import identify
from hero_v2x.fusion.inbox import Inbox, OnReject
from hero_v2x.fusion.motion.scene import Motion
from hero_v2x.fusion.objects import FusedObjects, draft_objects, one_box_each
from hero_v2x.fusion.receiver_model import ReceiverModel, shipped
from hero_v2x.fusion.settings import FusionSettings
from hero_v2x.fusion.sightings import Clusters, Scene, to_ego_frame
from hero_v2x.fusion.steps import geometry_rule, semantic_rule
from hero_v2x.fusion.trust.claims import cap_claims
from hero_v2x.fusion.trust.guard import guard
from hero_v2x.fusion.trust.ledger import Ledger
from hero_v2x.messages.message import Message
from hero_v2x.messages.wire import decode


class Fuser:
    """Fuses one ego's frames with what it has heard so far. Use one for each drive, from one thread."""

    def __init__(
        self,
        settings: FusionSettings | None = None,
        model: ReceiverModel | None = None,
        on_reject: OnReject | None = None,
    ) -> None:
        """`on_reject(station, cause)` hears of each valid message that is not used."""
        self.settings = settings = settings or FusionSettings()
        self.last_error: MessageError | None = None
        """Why the latest invalid message was rejected."""
        model = model or shipped()
        self._steps = steps = settings.steps
        self._inbox = Inbox(settings.max_age if steps.collaborate else None, on_reject)
        self._motion = Motion(settings.max_coast, settings.unknown_accuracy) if steps.tracking else None
        self._freshness = settings.freshness if steps.delay_handling else None
        self._aligner = Aligner(settings.unknown_accuracy, model.misalignment)
        self._ledger = Ledger() if steps.distrust else None
        self._geometry, self._semantics = geometry_rule(settings, model), semantic_rule(settings, model)
        self._next_id = 0

    @property
    def rejected(self) -> Counter[str]:
        """How many messages were not used, by cause."""
        return self._inbox.rejected

    def receive(self, message: Message | bytes | bytearray | memoryview) -> bool:
        """Hold a collaborator's message for the next frame. A bad or repeated one is counted, and gives False."""
        try:
            if isinstance(message, Message):
                message.check()
                # The caller may reuse its array before the next frame.
                message = replace(message, proposals=message.proposals.copy())
            else:
                message = decode(message)
        except MessageError as error:
            self.last_error = error
            self.rejected["invalid"] += 1
            return False
        if self._ledger:
            cap_claims(message.proposals)
        return self._inbox.put(message)

    def fuse(self, own: Message) -> FusedObjects:
        """The objects at the time and in the frame of the ego's own message. A bad one raises `MessageError`."""
        if not isinstance(own, Message):
            raise MessageError(f"fuse takes the ego's own Message, not {type(own).__name__}")
        own.check()
        settings, steps = self.settings, self._steps
        heard = self._inbox.collect(own)
        scene = self._motion.to_present(heard) if self._motion else to_ego_frame(heard)
        weigh(scene.sightings, settings.min_reliability, self._freshness)
        corrections = no_corrections(scene.agents)
        sightings = self._align(scene, corrections)
        if self._ledger:
            sightings = self._ledger(sightings, scene.agents, corrections)
        clusters = self._associate(sightings)
        objects = draft_objects(clusters)
        self._geometry(*clusters, objects)
        self._semantics(*clusters, objects)
        if self._ledger:
            guard(*clusters, objects)
        objects = one_box_each(objects, settings.nms_iou, steps.min_score, settings.mark_ego, steps.distrust)
        if self._motion:
            identities, scores, self._next_id = identify(objects, *clusters, scene.sightings, self._next_id)
            self._motion.remember(identities, scores)
        return FusedObjects(objects, clusters, corrections)

    def _align(self, scene: Scene, corrections: Records) -> Records:
        sightings, settings = scene.sightings, self.settings
        if self._steps.alignment == "rigid":
            return self._aligner(scene, corrections)
        if self._steps.alignment == "translation":
            coarse = associate(sightings, by_evidence(sightings), settings.coarse_gate, self._freshness)
            refine_poses(sightings, coarse, settings.anchor_probability, corrections)
        return sightings

    def _associate(self, sightings: Records) -> Clusters:
        if self._steps.association == "none":
            return separate(sightings)
        order = by_evidence(sightings) if self._steps.association == "evidence" else by_precision(sightings)
        gate = self.settings.tight_gate if self._steps.alignment == "rigid" else self.settings.gate
        return associate(sightings, order, gate, self._freshness)
