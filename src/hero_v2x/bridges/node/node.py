"""The node: one thread that fuses on each own frame, and decodes what peers sent in between."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

import zenoh
from pydantic_core import to_json

from hero_v2x.bridges.node import topics
from hero_v2x.bridges.node.gate import Gate, Packet
from hero_v2x.bridges.node.live_fusion import LiveFusion
from hero_v2x.bridges.node.network import open_local, open_peers, publish
from hero_v2x.bridges.node.objects_json import objects_json
from hero_v2x.bridges.node.own_frames import OwnFrames
from hero_v2x.bridges.node.payloads import Payloads, Unplaced
from hero_v2x.bridges.node.recorder import Recorder
from hero_v2x.bridges.node.settings import NodeSettings
from hero_v2x.bridges.node.status import Monitor, Status
from hero_v2x.bridges.node.warm_up import warm_up
from hero_v2x.errors import MessageError
from hero_v2x.messages.message import Message
from hero_v2x.messages.sender import Sender
from hero_v2x.recordings.parts import check_unused

# All in seconds. Saving and reporting wait for the lull after a cycle, when its objects are delivered and the
# next is far away, but no longer than `_PATIENCE`. So a message is on its way to the disk within 0.6 s.
_SAVE_PERIOD, _STATUS_PERIOD, _LULL, _PATIENCE, _TICK = 0.35, 0.95, 0.01, 0.15, 0.05
_CATCH_UP = 0.001
"""The longest that an own frame waits for the decoding of messages that came before it."""
_OWN_QUEUE = 8


class Node:
    """Listens, and is warm, once it is built. Call `run`, and close it, best with `with`."""

    def __init__(self, settings: NodeSettings) -> None:
        self.settings = settings
        pipeline = settings.pipeline
        self._payloads = Payloads(settings.payloads, pipeline.sender)
        sender = Sender(settings.station, settings.detector_model(), pipeline.sender)
        self._frames = OwnFrames(sender, self._payloads.world)
        self._gate, self._wake = Gate(), threading.Event()
        self._between_cycles = threading.Event()
        self._between_cycles.set()
        self._own: deque[bytes] = deque(maxlen=_OWN_QUEUE)
        self._counts = dict.fromkeys(("fused", "refused", "skipped"), 0)
        self._slowest = 0.0
        """Of the cycles since the last report; zero if there was none."""
        self._links: frozenset[tuple[str, str]] = frozenset()
        self._stopping = False
        self.recorder: Recorder | None = None
        if settings.save:
            check_unused(settings.save)
        with ExitStack() as stack:
            self._local = stack.enter_context(open_local(settings.local))
            self._peers = stack.enter_context(open_peers(settings.network, settings.station))
            warm_up(pipeline, self._payloads)
            if settings.save:
                self.recorder = Recorder(settings.save, {"station": settings.station, **pipeline.describe()})
                stack.callback(self.recorder.close)
            self._fusion = LiveFusion(pipeline, self.recorder, self._gate.reject)
            self._note_origin()
            self._monitor = Monitor(time.monotonic())
            self._peers.declare_subscriber(
                topics.SHARED, self._on_shared, allowed_origin=zenoh.Locality.REMOTE
            )
            self._peers.info.declare_link_events_listener(self._on_link, history=True)
            self._local.declare_subscriber(topics.OWN, self._on_own)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def stop(self) -> None:
        """Make `run` return. It takes no lock, so a signal handler may call it."""
        self._stopping = True

    def run(self, on_status: Callable[[Status], None] = lambda _: None) -> None:
        """Fuse until `stop`. `on_status` is called about once a second and at the end, and must not block."""
        save_due, status_due, lull = 0.0, 0.0, math.inf
        while not self._stopping:
            self._wake.clear()
            if self._own:
                self._between_cycles.clear()
                try:
                    self._cycle(self._own.popleft())
                finally:
                    self._between_cycles.set()
                lull = time.monotonic() + _LULL
            elif packet := self._gate.take():
                self._hear(packet)
            else:
                self._wake.wait(min(_TICK, lull - time.monotonic()))
            now, patience = time.monotonic(), _PATIENCE
            if now >= lull:
                patience, lull = 0.0, math.inf
            if now >= status_due + patience:
                on_status(self._report(now))
                status_due = now + _STATUS_PERIOD
            if self.recorder and now >= save_due + patience:
                self.recorder.flush()
                save_due = now + _SAVE_PERIOD
        on_status(self._report(time.monotonic()))

    def _on_own(self, sample: zenoh.Sample) -> None:
        if len(self._own) == _OWN_QUEUE:
            self._counts["skipped"] += 1
        self._own.append(sample.payload.to_bytes())
        self._wake.set()

    def _on_shared(self, sample: zenoh.Sample) -> None:
        # Each kernel lets go of the interpreter, and in a flood this thread would take it every time.
        self._between_cycles.wait()
        if self._gate.offer(str(sample.key_expr), sample.payload.to_bytes(), time.monotonic()):
            self._wake.set()

    def _on_link(self, event: zenoh.LinkEvent) -> None:
        link = {(event.link.src, event.link.dst)}
        self._links = self._links | link if event.kind == zenoh.SampleKind.PUT else self._links - link

    def _cycle(self, payload: bytes) -> None:
        start = time.monotonic()
        try:
            own = self._frames.read(payload)
            self._keep_sequence(own)
            deadline = time.monotonic() + _CATCH_UP
            while time.monotonic() < deadline and (packet := self._gate.take()):
                self._hear(packet)
            output = self._fusion.fuse(own)
        except MessageError as error:
            self._counts["refused"] += 1
            self._monitor.problem("own frame refused", str(error))
            return
        publish(self._local, topics.OBJECTS, objects_json(output, self._payloads.world))
        self._counts["fused"] += 1
        self._slowest = max(self._slowest, time.monotonic() - start)
        try:
            station, kind, shared = self._payloads.encode(output.own)
        except MessageError as error:
            self._monitor.problem("own frame not shared", str(error))
        else:
            publish(self._peers, topics.shared_topic(station, kind), shared)

    def _keep_sequence(self, own: Message) -> None:
        """Tracks are in one world and on one clock, so a change of either starts a new sequence."""
        latest, moved = self._fusion.latest, self._frames.world is not self._payloads.world
        if moved:
            self._payloads.move_to(self._frames.world)
        elif latest and self._fusion.is_set_back(own):
            step = latest.own.time - own.time
            self._monitor.problem("own clock stepped back", f"by {step:.3f} s; fusion has started afresh")
        else:
            return
        self._fusion.restart()
        self._note_origin()

    def _note_origin(self) -> None:
        if self.recorder and (world := self._payloads.world):
            origins = self.recorder.details.get("origins", {})
            self.recorder.details["origins"] = origins | {self._fusion.sequence: world.origin[:3]}

    def _hear(self, packet: Packet) -> None:
        if packet.station == self.settings.station:
            self._gate.reject(packet.station, "own station")
            return
        latest, start = self._fusion.latest, time.thread_time()
        try:
            messages = self._payloads.decode(packet, latest.own.pose if latest else None)
        except MessageError as error:
            self._gate.reject(packet.station, "other world" if isinstance(error, Unplaced) else "invalid")
            self._monitor.failed(packet.station, str(error))
        else:
            for message in messages:
                self._monitor.heard(message.station, message.time)
                self._fusion.hear(message)
        self._gate.charge(packet.station, time.thread_time() - start)

    def _report(self, now: float) -> Status:
        tallies, rejected = self._gate.review(now)
        recorder = self.recorder
        if recorder and (recorder.error or recorder.is_full):
            cause = recorder.error or "the disk is too slow"
            self._monitor.problem("not saving", f"{cause}; {recorder.lost} messages are lost so far")
        status = {
            "station": self.settings.station,
            "sequence": self._fusion.sequence,
            "frames": self._counts.copy(),
            "slowest_cycle": self._slowest,
            "links": sorted(far for _, far in self._links),
            "left_out": self._payloads.left_out,
            "assumed": dict(self._frames.assumed) | self._payloads.assumed,
            "rejected": rejected,
            "recording": recorder
            and {"saved": recorder.saved, "waiting": recorder.waiting, "lost": recorder.lost},
            **self._monitor.report(tallies, self._fusion.latest if self._slowest else None, now),
        }
        self._slowest = 0.0
        publish(self._local, topics.STATUS, to_json(status, inf_nan_mode="null"))
        return status
