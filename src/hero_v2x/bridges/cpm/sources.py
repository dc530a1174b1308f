"""The CPMs in captures and raw files, with an account of all else that was there."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hero_v2x.bridges.cpm.asn1 import MAX_BYTES, Asn1
from hero_v2x.bridges.cpm.captures import is_capture, read_packets
from hero_v2x.bridges.cpm.decoder import Report, read_report
from hero_v2x.bridges.cpm.framing import unwrap
from hero_v2x.bridges.cpm.management import WRAP, unix_time
from hero_v2x.bridges.names import by_number
from hero_v2x.errors import InputError, MessageError
from hero_v2x.messages.message import HEADER_LIMITS
from hero_v2x.progress import Progress


class Arrival(NamedTuple):
    """A CPM, and when it was heard, in Unix seconds."""

    time: float
    report: Report


@dataclass
class Account:
    """What an import met."""

    cpms: int = 0
    objects: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    """Packets, files and messages that are not in the recording, by cause."""
    first_skipped: dict[str, str] = field(default_factory=dict)
    """Where each cause was first met."""
    assumed: Counter[str] = field(default_factory=Counter)

    def skip(self, cause: str, place: str) -> None:
        """Count one."""
        self.skipped[cause] += 1
        self.first_skipped.setdefault(cause, place)


def read_source(
    source: Path, asn1: Asn1, account: Account, progress: Progress
) -> Iterator[tuple[str, list[Arrival]]]:
    """Named sequences: one for each capture in or under `source`, and one for all of its raw files."""
    if not source.exists():
        raise InputError(f"{source} does not exist")
    names = {source.name: source}
    if source.is_dir():
        files = (file for file in source.rglob("*") if file.is_file())
        names = {file.relative_to(source).as_posix(): file for file in files}
    raw: list[Report] = []
    sizes = {name: file.stat().st_size for name, file in names.items()}
    done, total = 0, sum(sizes.values())
    for name in sorted(names, key=by_number):
        with names[name].open("rb") as file:
            data = file.read(MAX_BYTES + 1)
            data += file.read() if is_capture(data) else b""
        # A name that is not UTF-8 could not be stored.
        shown = name.encode(errors="replace").decode()
        if is_capture(data):
            arrivals, read = [], done
            for size, arrival in read_capture(data, shown, asn1, account):
                progress(read := read + size, total)
                if arrival:
                    arrivals.append(arrival)
            yield shown, sorted(arrivals, key=lambda arrival: arrival.time)
        else:
            try:
                raw.append(read_report(asn1.decode(data)))
            except MessageError as error:
                account.skip(str(error), shown)
        progress(done := done + sizes[name], total)
    yield source.resolve().name.encode(errors="replace").decode() or "0", _in_time(raw)


def read_capture(
    data: bytes, name: str, asn1: Asn1, account: Account
) -> Iterator[tuple[int, Arrival | None]]:
    """For each packet, its size and its CPM, if it has one. Damage ends it, and is accounted for."""
    number = 0
    try:
        for number, packet in enumerate(read_packets(data), 1):
            arrival = None
            try:
                payload = unwrap(packet)
                report = read_report(asn1.decode(payload.data))
                time = unix_time(report.management.stamp) if packet.time is None else packet.time
                if not abs(time) < HEADER_LIMITS["time"].high:
                    raise MessageError("the packet's time stamp is impossible")
                arrival = Arrival(time, report)
                if payload.signed:
                    account.assumed["messages whose signature was not checked"] += 1
            except MessageError as error:
                account.skip(str(error), f"{name}, packet {number}")
            yield len(packet.data), arrival
    except InputError as error:
        account.skip(f"{error}; the rest of it is lost", f"{name}, after packet {number}")


def _in_time(reports: list[Report]) -> list[Arrival]:
    """Raw files arrive at their own time. One that wraps is taken to be near that of the file before."""
    arrivals: list[Arrival] = []
    latest: float | None = None
    for report in reports:
        time = unix_time(report.management.stamp)
        if report.management.wraps:
            latest = time = time if latest is None else time + WRAP * round((latest - time) / WRAP)
        arrivals.append(Arrival(time, report))
    return sorted(arrivals, key=lambda arrival: arrival.time)
