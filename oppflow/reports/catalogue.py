"""Every rule, found where it is declared, and the manual that is made of them."""

import importlib
import re
from collections.abc import Iterator
from functools import cache
from operator import itemgetter
from pathlib import Path

from oppflow.core.rules import DECLARED, Rule

AREAS = {
    "core": "Any file",
    "vendors": "Vendors and installations",
    "opinfo": "Op-info files",
    "cpp": "C++ sources",
    "opdef": "Op definitions",
    "checks": "Contracts between an op's files",
    "binconfig": "Binary configs and key modes",
    "kernels": "Kernels and their keys",
    "kernelplan": "Kernel plans",
    "tiling": "Tiling data",
    "registry": "The torch_npu registry",
    "launch": "Launch plans",
    "compile": "Builds and packages",
    "pipeline": "Builds and packages",
    "publish": "Builds and packages",
    "work": "Builds and packages",
}
"""Titles by package, in the manual's order. Any other package follows under its own name."""

_DECLARATION = re.compile(r'\bRule\(\s*"([^"]+)"')
_ABOVE_THE_LIBRARY = ("cli", "flows", "tasks")


@cache
def rules_by_area() -> dict[str, list[Rule]]:
    """Rules under the title of their area, each area sorted by name."""
    areas: dict[str, list[Rule]] = {title: [] for title in AREAS.values()}
    for package, name in sorted(_declarations(), key=itemgetter(1)):
        areas.setdefault(AREAS.get(package, package), []).append(DECLARED[name])
    return {title: rules for title, rules in areas.items() if rules}


def all_rules() -> dict[str, Rule]:
    return {rule.name: rule for rules in rules_by_area().values() for rule in rules}


def _declarations() -> Iterator[tuple[str, str]]:
    """Packages and the names of their rules.

    The sources are searched first so that only modules with rules are imported: others load
    pandas or an optional extra.
    """
    library = Path(__file__).parent.parent
    for path in library.glob("*/**/*.py"):
        parts = path.relative_to(library).with_suffix("").parts
        if parts[0] in _ABOVE_THE_LIBRARY:
            continue
        if names := _DECLARATION.findall(path.read_text(encoding="utf-8")):
            importlib.import_module(".".join(("oppflow", *parts)))
            yield from ((parts[0], name) for name in names)
