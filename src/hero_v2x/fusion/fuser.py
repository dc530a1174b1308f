"""The `Fuser`: messages in, objects out."""

from hero_v2x.errors import MessageError
from hero_v2x.fusion import rules
from hero_v2x.fusion.association import associate, by_evidence, separate
from hero_v2x.fusion.corrections import no_corrections
from hero_v2x.fusion.freshness import discount
from hero_v2x.fusion.inbox import TIME_TOLERANCE, Inbox
from hero_v2x.fusion.objects import FusedObjects, draft_objects, one_box_each
from hero_v2x.fusion.refinement import refine_poses
from hero_v2x.fusion.settings import FusionSettings
from hero_v2x.fusion.sightings import to_ego_frame
from hero_v2x.messages.message import Message
from hero_v2x.messages.wire import decode


class Fuser:
    """Fuses one ego's frames with what it has heard so far."""

    def __init__(self, settings: FusionSettings | None = None) -> None:
        self.settings = settings = settings or FusionSettings()
        self.last_error: MessageError | None = None
        self._steps = settings.steps
        self._inbox = Inbox()
        geometry = {
            "max-evidence": rules.max_evidence,
            "max-score": rules.max_score,
            "mean-box": rules.mean_box,
            "product-of-experts": rules.product_of_experts,
        }
        semantics = {
            "beta-sum": rules.beta_sum,
            "score-mean": rules.score_mean,
            "max-score": rules.best_score,
        }
        self._geometry = geometry[self._steps.geometry]
        rule = semantics[self._steps.semantics]
        self._semantics = lambda s, o, b: rule(s, o, b, settings.reliability)

    @property
    def rejected(self):
        return self._inbox.rejected

    def receive(self, message):
        try:
            if isinstance(message, Message):
                message.check()
            else:
                message = decode(message)
        except MessageError:
            self.rejected["invalid"] += 1
            return False
        return self._inbox.put(message)

    def fuse(self, own: Message) -> FusedObjects:
        own.check()
        settings, steps = self.settings, self._steps
        messages = [own] + [
            m
            for m, _ in self._inbox.collect(own)
            if steps.collaborate and own.time - m.time < settings.max_age - TIME_TOLERANCE
        ]
        sightings = to_ego_frame(messages, settings.min_reliability)
        freshness = settings.freshness if steps.delay_handling else None
        if freshness:
            discount(sightings, freshness)
        corrections = no_corrections(len(messages))
        corrections["station"] = [m.station for m in messages]
        order = by_evidence(sightings)
        if steps.alignment == "translation":
            refine_poses(
                sightings,
                associate(sightings, order, settings.coarse_gate, freshness),
                settings.anchor_probability,
                corrections,
            )
        clusters = (
            associate(sightings, order, settings.gate, freshness) if steps.associate else separate(sightings)
        )
        objects = draft_objects(clusters)
        self._geometry(*clusters, objects)
        self._semantics(*clusters, objects)
        return FusedObjects(one_box_each(objects, settings.nms_iou, settings.mark_ego), clusters, corrections)
