"""A report's folder: the page, its tables and plots, and a list of them, so that only they are ever replaced."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from hero_v2x import __version__
from hero_v2x.errors import InputError
from hero_v2x.files import atomic_write
from hero_v2x.report.content import Plot, Report, Table
from hero_v2x.report.tables import to_csv, to_latex, to_markdown
from hero_v2x.report.text import to_json

PAGE, RESULTS = "report.html", "results.json"
RESULTS_VERSION = 1
_LIST = ".hero-report"
_SUBFOLDERS = ("tables", "plots")


def write_report(report: Report, folder: Path | str) -> Path:
    """Write every file, remove those left from an earlier report, and give the page's path."""
    folder, files = Path(folder), _files(report)
    check_folder(folder, files)
    earlier, entries = _listed(folder), {_entry(name, data) for name, data in files.items()}
    # Both reports are listed until the new one is whole, so that an interruption leaves no file unclaimed.
    _write_list(folder, earlier | entries)
    for name, data in files.items():
        with atomic_write(folder / name) as temporary:
            temporary.write_bytes(data)
    for name in _present(folder, earlier):
        if name not in files and _entry(name, (folder / name).read_bytes()) in earlier:
            (folder / name).unlink()
    _write_list(folder, entries)
    return folder / PAGE


def check_folder(folder: Path | str, names: Iterable[str] = ()) -> None:
    """Raise if a report, with these files among others, would replace what hero did not write there."""
    folder = Path(folder)
    for place in (*folder.parents, folder, *(folder / name for name in _SUBFOLDERS)):
        if place.exists() and not place.is_dir():
            raise InputError(f"{place} is a file, where the report needs a folder")
    check_writable(folder)
    listed = _listed(folder)
    for name in sorted({PAGE, RESULTS, *names, *_present(folder, listed)}):
        path = folder / name
        if path.exists() and (path.is_dir() or _entry(name, path.read_bytes()) not in listed):
            raise InputError(
                f"{path} was not written by hero, or was edited, and would be lost; move it or choose another folder"
            )


def check_writable(folder: Path) -> None:
    """Raise now if `folder` can take no files, and not once the work is done."""
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.exists())
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write in {nearest}; choose another place (--output)")


def _files(report: Report) -> dict[str, bytes]:
    from hero_v2x.report.page import to_html
    from hero_v2x.report.plots import draw_all

    for item in (*report.items, *report.data):
        if not re.fullmatch(r"\w[\w.+-]*", item.name, re.ASCII):
            raise InputError(f"{item.name!r} cannot name a file of a report; use letters, digits and hyphens")
    drawn = draw_all([item for item in report.items if isinstance(item, Plot)])
    results = report.results if isinstance(report.results, Mapping) else {"results": report.results}
    texts = {f"tables/{table.name}.csv": to_csv(table) for table in report.data}
    for table in (item for item in report.items if isinstance(item, Table)):
        for suffix, convert in (("csv", to_csv), ("md", to_markdown), ("tex", to_latex)):
            texts[f"tables/{table.name}.{suffix}"] = convert(table)
    texts[RESULTS] = to_json({"format_version": RESULTS_VERSION, "hero_v2x": __version__, **results}) + "\n"
    texts[PAGE] = to_html(report, drawn)
    plots = {
        f"plots/{name}{ending}": data
        for name, plot in drawn.items()
        for ending, data in ((".svg", plot.svg), (".pdf", plot.pdf), ("-column.pdf", plot.column))
        if data
    }
    return plots | {name: text.encode() for name, text in texts.items()}


def _entry(name: str, data: bytes) -> str:
    """A line as sha256sum writes it."""
    return f"{hashlib.sha256(data).hexdigest()}  {name}"


def _listed(folder: Path) -> set[str]:
    path = folder / _LIST
    return set(path.read_text("utf-8", "replace").splitlines()) if path.is_file() else set()


def _write_list(folder: Path, entries: set[str]) -> None:
    with atomic_write(folder / _LIST) as temporary:
        temporary.write_text("".join(f"{entry}\n" for entry in sorted(entries)), "utf-8")


def _present(folder: Path, listed: set[str]) -> list[str]:
    """The tables and plots in the folder whose names are listed."""
    names = {entry.partition("  ")[2] for entry in listed}
    paths = (path for name in _SUBFOLDERS for path in (folder / name).glob("*") if path.is_file())
    return [name for path in paths if (name := path.relative_to(folder).as_posix()) in names]
