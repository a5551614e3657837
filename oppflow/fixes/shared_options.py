"""Fixes for the entries of `ascendc_config.json`."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from oppflow.checks.shared_options import OPTIONS_DUPLICATE, OPTIONS_SOC
from oppflow.core.edits import Edit
from oppflow.core.findings import Finding
from oppflow.core.jsonedits import json_edits
from oppflow.core.jsontext import JsonDocument
from oppflow.core.socs import SUCCESSORS
from oppflow.fixes.base import FixContext, fixer
from oppflow.kernelplan.shared_files import SHARED_FILE_INVALID

_Entry = dict[str, Any]


@fixer(
    OPTIONS_DUPLICATE,
    "take a SoC out of an entry, if another entry has the same settings for it or more",
    unsafe="the build joins the entries' lines, so it may have used other settings",
)
def remove_repeats(context: FixContext, finding: Finding) -> list[Edit]:
    return _edits(context, finding, _without_repeats)


@fixer(
    OPTIONS_SOC,
    "give a SoC its new name, if the op is defined for that",
    unsafe="the entry's settings then apply to that SoC's kernels",
)
def rename_soc(context: FixContext, finding: Finding) -> list[Edit]:
    old, ops = finding.subject, context.index.of_type(finding.op or "")
    new = SUCCESSORS.get(old)
    if new is None or not any(new in op.op_info for op in ops):
        return []
    return _edits(context, finding, lambda entries: _renamed(entries, old, new))


def _edits(
    context: FixContext, finding: Finding, change: Callable[[list[_Entry]], None]
) -> list[Edit]:
    """`change` gets copies of the op's entries. One that it empties is removed."""
    document = JsonDocument(context.exact_text(finding.path), finding.path, SHARED_FILE_INVALID)
    entries = [deepcopy(e) if e["name"] == finding.op else e for e in document.value]
    change([entry for entry in entries if entry["name"] == finding.op])
    return json_edits(document, list(filter(None, entries)))


def _without_repeats(entries: list[_Entry]) -> None:
    # Small and late entries go first, so that whole entries are removed where that is possible.
    largest_first = sorted(entries, key=lambda e: -len({*_units(e), *_options(e)}))
    for entry in reversed(largest_first):
        others = [other for other in entries if other is not entry]
        repeated = {
            soc
            for soc in _units(entry)
            for other in others
            if soc in _units(other) and _adds_nothing(entry, other, soc)
        }
        if repeated:
            entry["compute_units"] = [soc for soc in _units(entry) if soc not in repeated]
            for name, by_soc in _tables(entry).items():
                entry[name] = {soc: value for soc, value in by_soc.items() if soc not in repeated}
            if not (_units(entry) or _options(entry)):
                entry.clear()


def _adds_nothing(entry: _Entry, other: _Entry, soc: str) -> bool:
    own, others = _settings(entry, soc), _settings(other, soc)
    return all(others.get(name) == value for name, value in own.items())


def _settings(entry: _Entry, soc: str) -> dict[str, Any]:
    settings = entry | {name: by_soc.get(soc) for name, by_soc in _tables(entry).items()}
    del settings["compute_units"]
    return {name: value for name, value in settings.items() if value not in (None, "", [])}


def _renamed(entries: list[_Entry], old: str, new: str) -> None:
    for entry in entries:
        tables = _tables(entry)
        if (
            {old, new}.isdisjoint(_units(entry))
            or any(new in _units(other) for other in entries if other is not entry)
            or any(old in t and new in t and t[old] != t[new] for t in tables.values())
        ):
            continue
        if old in _units(entry):
            renamed = (new if soc == old else soc for soc in _units(entry))
            entry["compute_units"] = list(dict.fromkeys(renamed))
        for name, by_soc in tables.items():
            entry[name] = {new if soc == old else soc: value for soc, value in by_soc.items()}


def _units(entry: _Entry) -> list[str]:
    return list(entry.get("compute_units", ()))


def _options(entry: _Entry) -> list[str]:
    return list(entry.get("compile_options", ()))


def _tables(entry: _Entry) -> dict[str, dict[str, Any]]:
    """The members that have a value for each SoC."""
    return {name: value for name, value in entry.items() if isinstance(value, dict)}
