import os
import shutil
import subprocess
import sys
from pathlib import Path

import hero_v2x


def test_an_edit_to_a_callee_in_another_file_is_not_served_from_the_cache(tmp_path):
    package = tmp_path / "hero_v2x"
    shutil.copytree(Path(hero_v2x.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    head = "from hero_v2x.compiled import kernel\n"
    (package / "caller.py").write_text(
        f"{head}from hero_v2x.callee import value\n@kernel\ndef call(): return value()"
    )

    def run(value):
        (package / "callee.py").write_text(f"{head}@kernel\ndef value(): return {value}")
        program = "from hero_v2x.caller import call; print(call(), len(call.stats.cache_hits))"
        environment = os.environ | {"HERO_CACHE": str(tmp_path / "cache")}
        return subprocess.check_output(
            [sys.executable, "-B", "-c", program], cwd=tmp_path, env=environment, text=True
        )

    assert [run(1), run(1), run(2)] == ["1 0\n", "1 1\n", "2 0\n"]
