"""Running `hero` as a user does: in a process of its own, start-up included."""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest process, if there are workers."""

    def __str__(self) -> str:
        return f"{self.seconds:.{int(self.seconds < 10)}f} s, {self.megabytes:.0f} MB"


def hero(*arguments: object, folder: Path, **environment: str) -> Cost:
    """Run a command in `folder`, and stop if it fails."""
    command, start = [Path(sys.executable).with_name("hero"), *map(str, arguments)], time.perf_counter()
    with Popen(command, cwd=folder, env=os.environ | environment, stdout=DEVNULL, stderr=PIPE) as child:
        notes = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))}\n{notes.decode()}")
    return Cost(
        time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def elsewhere(job: Callable[..., Any], *arguments: object) -> Any:
    """Do heavy preparation in another process, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(job, *arguments).result()
