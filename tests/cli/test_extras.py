"""A command whose extra is missing says which to install."""

import subprocess
import sys

import pytest

WITHOUT_EXTRAS = """
import sys
from hero_v2x.cli.app import _EXTRAS, main
sys.modules.update(dict.fromkeys(_EXTRAS))
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("command", "extra"),
    [("import opv2v a -o b", "data"), ("simulate -o b", "sim"), ("train a -o b", "train"), ("node", "v2x")],
)
def test_the_extra_that_is_named_is_enough(tmp_path, command, extra):
    program = [sys.executable, "-c", WITHOUT_EXTRAS, *command.split()]
    run = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert run.returncode == 1
    assert run.stderr.strip().endswith(f'pip install ".[{extra}]"')
