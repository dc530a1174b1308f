"""The time of the whole benchmark as a command, on one core and on all, with and without its report.

python benchmarks/sweeps.py TEST_RECORDING CALIBRATION.json
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from cyclopts import run


def main(recording: Path, calibration: Path) -> None:
    """A short run comes first, so that compiling is not timed."""
    hero = [Path(sys.executable).with_name("hero"), "benchmark", recording, "--calibration", calibration]
    with TemporaryDirectory() as folder:
        for flags in ("--seeds 1 --no-report", "", "--no-report", "--workers 1"):
            start = time.perf_counter()
            subprocess.run([*hero, "-o", folder, *flags.split()], check=True, capture_output=True)
            print(f"{time.perf_counter() - start:6.1f} s  hero benchmark {flags}", flush=True)


if __name__ == "__main__":
    run(main)
