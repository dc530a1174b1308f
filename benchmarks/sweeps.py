"""The time of the whole benchmark as a command, on one core and on all, with and without its report.

python benchmarks/sweeps.py TEST_RECORDING CALIBRATION.json
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from cyclopts import run
from processes import hero


def main(recording: Path, calibration: Path) -> None:
    """A short run comes first, so that compiling is not timed."""
    command = "benchmark", recording.resolve(), "--calibration", calibration.resolve()
    with TemporaryDirectory() as folder:
        for flags in ("--seeds 1 --no-report", "", "--no-report", "--workers 1"):
            print(
                f"hero benchmark {flags}: {hero(*command, *flags.split(), folder=Path(folder))}", flush=True
            )


if __name__ == "__main__":
    run(main)
