"""Whether a `Fuser`'s memory stays flat while agents come and go.

python benchmarks/memory.py [--frames 100000]
"""

import resource
import sys
from dataclasses import replace

from cyclopts import run
from workload import traffic

from hero_v2x import Fuser, encode

_STAY = 50  # frames for which a collaborator keeps its station number


def main(*, frames: int = 100_000) -> None:
    """Three agents with 20 boxes each; one collaborator leaves, and a new one comes, every 25 frames."""
    fuser, unit = Fuser(), 2**20 if sys.platform == "darwin" else 2**10
    for number, frame in enumerate(traffic(3, 20, frames), 1):
        own, *others = frame.messages
        for k, message in enumerate(others):
            fuser.receive(encode(replace(message, station=1 + k + 2 * ((number + k * _STAY // 2) // _STAY))))
        fuser.fuse(own)
        if number % (frames // 10) == 0:
            print(
                f"{number} frames: peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit:.1f} MiB"
            )


if __name__ == "__main__":
    run(main)
