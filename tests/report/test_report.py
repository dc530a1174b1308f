import csv
import io
import json
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from hero_v2x import InputError
from hero_v2x.report.content import Column, Panel, Plot, Report, Section, Series, Table
from hero_v2x.report.folder import write_report
from hero_v2x.report.tables import to_csv, to_latex, to_markdown
from hero_v2x.report.text import visible

NAMES = [
    "</td><script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "=1+1",
    "@rsu",
    "[a](b) *c* _d_ `e` |f| ~~g~~ &amp; www.h.i",
    r"\input{x} 100% $\frac$ #1 a_b ^~ & --",
    "[1] {{ 7 * 7 }}",
    "_hidden",
    "two\nlines\x1b[31m",
    "Straße Łódź 路口 🚗",
]
SHOWN = [visible(name) for name in NAMES]
TABLE = Table(
    "names",
    NAMES[0] + NAMES[5],
    [Column(NAMES[2]), Column(NAMES[6], group=NAMES[5], best=True)],
    [[name, i / 10 - 0.2] for i, name in enumerate(NAMES)],
    NAMES[4],
)
LINES = [Series(name, [0, 1], [i, 0], label=name) for i, name in enumerate(NAMES)]
PLOT = Plot("names", NAMES[1], NAMES[5], NAMES[0], [Panel(NAMES[5], LINES)] * 2)
PLAIN = Report("plain", sections=[Section("tables", items=[TABLE])])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    report = Report(
        NAMES[0],
        NAMES[1],
        dict(zip(NAMES, NAMES, strict=True)),
        [Section(NAMES[0], NAMES, [TABLE, PLOT])],
        {NAMES[0]: {NAMES[1]: NAMES[0]}},
        {"ap50": float("nan")},
        {NAMES[0]: "javascript:alert(1)"},
    )
    return write_report(report, tmp_path_factory.mktemp("report")).parent


def test_the_page_stands_alone_and_shows_names_as_text(folder, page, tmp_path):
    page.goto(Path(shutil.copy(folder / "report.html", tmp_path)).as_uri())
    assert page.title() == NAMES[0]
    assert page.locator("figure td:first-child").all_text_contents() == SHOWN
    assert page.locator("script").count() == 0
    assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)") == [True]
    assert page.locator("nav a").last.evaluate("link => link.protocol") == "file:"
    with page.expect_download() as download:
        page.get_by_text("LaTeX").click()
    assert Path(download.value.path()).read_bytes() == (folder / "tables/names.tex").read_bytes()


def test_plots_show_names_as_text_with_embedded_fonts(folder):
    texts = {text.text for text in ET.parse(folder / "plots/names.svg").findall(".//{*}text")}
    assert texts >= {*SHOWN}
    for name, inches in (("names.pdf", 7.16), ("names-column.pdf", 3.5)):
        pdf = (folder / "plots" / name).read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
        assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(inches * 72)


def test_results_are_strict_json_with_versions(folder):
    results = json.loads((folder / "results.json").read_text())
    assert (results["format_version"], results["ap50"]) == (1, None)


def test_csv_keeps_numbers_and_guards_formulas():
    header, *rows = csv.reader(io.StringIO(to_csv(TABLE), newline=""))
    assert header[0] == "'=1+1"
    assert [row[0] for row in rows] == [f"'{name}" if name[0] in "=@" else name for name in NAMES]
    assert [float(row[1]) for row in rows] == [row[1] for row in TABLE.rows]


def test_markdown_reads_back_as_the_same_text():
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(to_markdown(TABLE))
    cells = [token.children for token in tokens if token.type == "inline"]
    texts = [cell[0].content for cell in cells if [part.type for part in cell] == ["text"]]
    assert {*texts} >= {*SHOWN, TABLE.title}
    assert len(texts) == len(cells) - 1  # the best figure is bold


def test_latex_by_hand():
    rows = [["a_1", "[x]", 0.5004], ["a_1", "50%", 0.5], ["b", "$", -0.25], ["b", "&", None]]
    columns = [Column("Set"), Column("Name"), Column("AP", group="#1", best=True)]
    assert to_latex(Table("t", "T", columns, rows, blocks=True)).splitlines()[9:18] == [
        r"\multicolumn{2}{c}{} & \multicolumn{1}{c}{\#1} \\",
        r"\cmidrule(lr){3-3}",
        r"Set & Name & AP \\",
        r"\midrule",
        r"a\_1 & {[}x{]} & \textbf{0.500} \\",
        r" & 50\% & \textbf{0.500} \\",
        r"\midrule",
        r"b & \$ & $-$0.250 \\",
        r" & \& & -- \\",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_characters(tmp_path):
    every = [["".join(map(chr, range(start, start + 32))), 0.0] for start in range(0, 0x420, 32)]
    table = replace(TABLE, rows=[*TABLE.rows, *every, ["\u2013\u2014\u2018\u2019“”†…→≤≥\u2212", 0.0]])
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{to_latex(table)}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1500:]


def test_a_new_report_replaces_only_the_last_one(tmp_path):
    write_report(PLAIN, tmp_path)
    shutil.copy(tmp_path / "tables/names.csv", tmp_path / "tables/kept.csv")
    write_report(replace(PLAIN, sections=[], data=[replace(TABLE, name="other")]), tmp_path)
    assert sorted(path.name for path in (tmp_path / "tables").iterdir()) == ["kept.csv", "other.csv"]


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("name", ["report.html", "results.json", "tables/names.tex"])
def test_a_file_that_someone_wrote_or_edited_is_never_replaced(tmp_path, name, earlier):
    if earlier:
        write_report(PLAIN, tmp_path)
    (tmp_path / "tables").mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(InputError, match="would be lost"):
        write_report(replace(PLAIN, title="new"), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
