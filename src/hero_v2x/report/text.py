"""Anyone's text, made to stay text on a screen, and in Markdown, LaTeX and JSON."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&$!#@]|(?<=www)\.|:(?=\S)|^[-+=]|(?<=^\d)[.)](?= )")
_LATEX = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # These would be read as arguments of the line break or rule before them.
    **{char: f"{{{char}}}" for char in "[]*("},
    **{"\N{GREEK SMALL LETTER SIGMA}": r"$\sigma$", "\N{GREEK CAPITAL LETTER DELTA}": r"$\Delta$"},
    **{"≤": r"$\leq$", "≥": r"$\geq$", "\N{MINUS SIGN}": "$-$"},
}
_LIGATURE = re.compile(r"([-',])(?=\1)")
# What pdfLaTeX sets with no package: ASCII, some signs, and Latin letters but for those that need T1 fonts.
_BEYOND_PDFLATEX = re.compile("[^ -~°±µ·À-ž\u2013\u2014\u2018\u2019“”†…→]|[ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų]")


def visible(text: str) -> str:
    """Control characters and the like, which would act or vanish, as Python writes them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def markdown(text: str) -> str:
    """Text for a paragraph or a table's cell."""
    return _MARKDOWN.sub(r"\\\g<0>", visible(text))


def latex(text: str) -> str:
    """Text for any engine. XeLaTeX and LuaLaTeX get every character; pdfLaTeX shows the code of one it lacks."""
    escaped = _LIGATURE.sub(r"\1{}", visible(text).translate(str.maketrans(_LATEX)))
    return _BEYOND_PDFLATEX.sub(
        lambda char: (
            rf"\ifdefined\Umathcode {char[0]}\else\textlangle U+{ord(char[0]):04X}\textrangle\fi{{}}"
        ),
        escaped,
    )


def to_json(result: Any) -> str:
    """Strict JSON: an undefined figure is null."""
    return json.dumps(_defined(result), indent=2)


def _defined(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _defined(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_defined(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
