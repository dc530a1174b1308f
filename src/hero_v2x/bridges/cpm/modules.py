"""Finding and parsing the user's copy of ETSI's ASN.1 modules."""

import ast
import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import asn1tools
from asn1tools.parser import ignore_comments

from hero_v2x.errors import InputError
from hero_v2x.files import atomic_write, cache_folder

PDU, DICTIONARY = "CPM-PDU-Descriptions", "ETSI-ITS-CDD"
_WHERE = "the modules are in asn1/release2 of github.com/riebl/vanetza"
_MODULES = (
    PDU,
    DICTIONARY,
    "CPM-OriginatingStationContainers",
    "CPM-PerceivedObjectContainer",
    "CPM-PerceptionRegionContainer",
    "CPM-SensorInformationContainer",
)


def parse_modules(folder: Path) -> dict[str, Any]:
    """asn1tools' description of the modules in or under `folder`, whatever their files are called.

    Parsing takes ten times as long as reading its result, so that is cached: as a literal, which cannot run.
    """
    text = _find_sources(folder)
    key = hashlib.sha256(f"{asn1tools.__version__}\n{text}".encode()).hexdigest()
    cached = cache_folder() / "asn1" / f"{key}.txt"
    with suppress(OSError, SyntaxError, ValueError):
        return dict(ast.literal_eval(cached.read_text(encoding="utf-8")))
    try:
        modules: dict[str, Any] = asn1tools.parse_string(text)
    except asn1tools.ParseError as error:
        raise InputError(f"the ASN.1 modules in {folder} cannot be parsed: {error}") from error
    with suppress(OSError), atomic_write(cached) as temporary:
        temporary.write_text(repr(modules), encoding="utf-8")
    return modules


def _find_sources(folder: Path) -> str:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; {_WHERE}")
    sources: dict[str, str] = {}
    for file in sorted(folder.rglob("*.asn")):
        # Only comments go beyond ASCII, and the dictionary's are Latin-1.
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        with suppress(Exception):  # another standard's module that cannot be read is no concern of ours
            text = ignore_comments(text)
        name = "".join(text.partition("{")[0].split()[:1])
        if name in _MODULES and sources.setdefault(name, text) != text:
            raise InputError(f"{folder} has two versions of {name}; name a folder with one")
    if missing := [name for name in _MODULES if name not in sources]:
        raise InputError(
            f"{folder} lacks ETSI's ASN.1 module{'s' * (len(missing) > 1)} {', '.join(missing)}; {_WHERE}"
        )
    return "\n".join(sources[name] for name in _MODULES)
