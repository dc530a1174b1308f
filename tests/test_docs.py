"""The manual's commands and examples run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

from hero_v2x.cli.app import main

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def test_the_usage_and_python_pages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("boxes.csv").write_text(*blocks("docs/usage.md", "csv"))
    Path("options.toml").write_text(*blocks("docs/usage.md", "toml"))
    readme = blocks("README.md", "sh")[0].removeprefix("pip install . && ").splitlines()
    commands = [*readme, *"".join(blocks("docs/usage.md", "sh")).splitlines()]
    for command in [*commands, "hero fuse boxes.csv -o other.csv --settings options.toml"]:
        assert main(shlex.split(command, comments=True)[1:]) == 0, command
    assert len(Path("fused.csv").read_text().splitlines()) == 3

    for example in [*blocks("docs/python.md", "python"), *blocks("README.md", "python")]:
        exec(example, {})
        if "def noisy_or" in example:
            Path("my_rules.py").write_text(example)
    assert (
        main(shlex.split("fuse hero-demo/recording -o own.csv --method hero --semantics my_rules:noisy_or"))
        == 0
    )


@pytest.mark.parametrize(
    "page", sorted(path.relative_to(ROOT) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=str
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text(encoding="utf-8")
    ):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_ci_runs_the_readmes_test_command():
    (command,) = [
        line for block in blocks("README.md", "sh") for line in block.splitlines() if "pytest" in line
    ]
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()
