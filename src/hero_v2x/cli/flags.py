"""Flags that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from hero_v2x.errors import InputError

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(name="--json", negative="", help="Print the result as JSON.")]
Seeds = Annotated[
    int, Parameter(validator=validators.Number(gte=1), help="How many seeds to run, counting from 0.")
]
SEVERAL = Parameter(consume_multiple=True, negative="")


def protect(output: Path, *inputs: Path | None) -> None:
    """Raise if writing `output` would replace an input, or a table of an input recording."""
    target = output.resolve()
    for source in filter(None, inputs):
        tables = [source.resolve() / name for name in ("frames", "detections", "truth")]
        is_table = target.with_suffix("") in tables and target.suffix.lower() in (".csv", ".parquet")
        if target == source.resolve() or is_table or target.parent in tables:
            raise InputError(f"the output {output} would change the input {source}; choose another name")
