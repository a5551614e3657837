"""The tables that the HTML report embeds for its scripts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, count
from typing import TypeVar

import msgspec

from oppflow.core.findings import Commit, Finding, Location, ShownFix, printable
from oppflow.core.types import DTYPE_SPELLINGS
from oppflow.core.wording import short_id
from oppflow.reports import phrases
from oppflow.reports.groups import grouped, state_of
from oppflow.reports.markup import web_address
from oppflow.reports.record import Change, RunRecord, VendorRecord
from oppflow.reports.tables import Summaries

Row = tuple[str | int, ...]
_Fact = TypeVar("_Fact")

_COUNTED = ("errors", "warnings", "info", "baselined")


def embedded(record: RunRecord, summaries: Mapping[str, Summaries]) -> str:
    def by_vendor(columns: str, rows: Callable[[VendorRecord], Iterable[Row]]) -> object:
        return _packed(
            f"vendor {columns}", ((v.name, *row) for v in record.vendors for row in rows(v))
        )

    tables = {
        "vendors": _packed("name commitUrl fileUrl", map(_vendor_row, record.vendors)),
        "commits": _packed(
            "id short author subject",
            ((c.id, short_id(c.id), c.author, c.subject) for c in _commits(record)),
        ),
        "findings": by_vendor(
            "severity state rule op socs path line message help seePath seeLine source "
            "commit candidates copies fix diff",
            _finding_rows,
        ),
        "counts": by_vendor(
            f"by name {' '.join(_COUNTED)}", lambda v: _count_rows(summaries[v.name])
        ),
        "changes": by_vendor("socs op kind detail commit candidates", _change_rows),
        "ops": by_vendor("op soc dtypes unchecked", _op_rows),
        "tensors": by_vendor("socs op side name dtypes formats", _tensor_rows),
        "kernels": by_vendor(
            "op soc planned keyless compiled",
            lambda v: ((k.op, k.soc, k.planned, k.keyless, k.compiled) for k in v.kernel_counts),
        ),
        "layouts": by_vendor("socs op struct size fields", _layout_rows),
        "omitted": by_vendor(
            "op reason path line", lambda v: ((o.op, o.reason, o.path, o.line) for o in v.omitted)
        ),
        "torch": by_vendor(
            "op functions",
            lambda v: ((op, ", ".join(names)) for op, names in sorted(v.torch_functions.items())),
        ),
        "shadowed": _packed(
            "op soc winner losers",
            ((s.op, s.soc, s.winner, ", ".join(s.losers)) for s in record.shadowed),
        ),
        "spellings": _packed("spelling dtype", DTYPE_SPELLINGS.items()),
    }
    # With no "<" in it, nothing in the data can end the script element that holds it.
    return msgspec.json.encode(tables).decode().replace("<", "\\u003c")


def _vendor_row(vendor: VendorRecord) -> Row:
    if not vendor.links:
        return vendor.name, "", ""
    return vendor.name, web_address(vendor.links.commit), web_address(vendor.links.file)


def _commits(record: RunRecord) -> Iterable[Commit]:
    found: dict[str, Commit] = {}
    for v in record.vendors:
        blamed: list[Finding | Change] = [*v.findings, *v.fixed, *v.unchecked, *v.changes]
        for item in blamed:
            found.update((c.id, c) for c in (item.commit, *item.candidates) if c)
    return found.values()


def _blame(item: Finding | Change) -> Row:
    return item.commit.id if item.commit else "", " ".join(c.id for c in item.candidates)


def _finding_rows(vendor: VendorRecord) -> Iterator[Row]:
    lists = {"": vendor.findings, "fixed": vendor.fixed, "unchecked": vendor.unchecked}
    for state, findings in lists.items():
        for group in grouped(findings):
            f = group.finding
            see = f.see or Location("")
            what = f.severity, state or state_of(f), f.rule, f.op or "", ", ".join(group.socs)
            text = f.message, f.help, see.path, see.line, phrases.source_line(f)
            copies = msgspec.json.encode([(printable(c.path), c.line) for c in group.copies])
            fix = _fix(None if state else f.fix)
            yield *what, f.path, f.line, *text, *_blame(f), copies.decode(), *fix


def _fix(fix: ShownFix | None) -> Row:
    if fix is None:
        return "", ""
    # A cell can hold no line break, so the lines travel as JSON.
    lines = [printable(line.expandtabs(4)) for line in fix.diff]
    return phrases.fix_text(fix.does, fix.unsafe), msgspec.json.encode(lines).decode()


def _count_rows(summaries: Summaries) -> Iterator[Row]:
    for by, rows in summaries.items():
        for row in rows:
            yield by, row[by], *(row[column] for column in _COUNTED)


def _change_rows(vendor: VendorRecord) -> Iterator[Row]:
    changes = (((c.op, c.kind, c.detail, *_blame(c)), c.soc) for c in vendor.changes)
    return ((socs, *change) for change, socs in _with_socs(changes))


def _op_rows(vendor: VendorRecord) -> Iterator[Row]:
    for op in vendor.ops:
        yield op.name, op.soc, " ".join(op.dtypes), int(op.unchecked or vendor.status == "skipped")


def _tensor_rows(vendor: VendorRecord) -> Iterator[Row]:
    for (op, tensors), socs in _with_socs(((op.name, op.tensors), op.soc) for op in vendor.ops):
        yield from ((socs, op, t.side, t.name, t.dtypes, t.formats) for t in tensors)


def _layout_rows(vendor: VendorRecord) -> Iterator[Row]:
    layouts = (((x.op, x.struct, x.size, x.fields), x.soc) for x in vendor.layouts)
    return ((socs, *layout) for layout, socs in _with_socs(layouts))


def _with_socs(facts: Iterable[tuple[_Fact, str]]) -> Iterator[tuple[_Fact, str]]:
    """Each distinct fact once, with all the SoCs that it holds for."""
    socs: dict[_Fact, list[str]] = {}
    for fact, soc in facts:
        socs.setdefault(fact, []).append(soc)
    return ((fact, ", ".join(sorted(names))) for fact, names in socs.items())


def _packed(columns: str, rows: Iterable[Row]) -> dict[str, object]:
    """Cells as indexes into their distinct values, which keeps the page small enough to mail."""
    indexes: defaultdict[str | int, int] = defaultdict(count().__next__)
    cells = list(map(indexes.__getitem__, chain.from_iterable(rows)))
    return {
        "columns": columns.split(),
        "values": [printable(value) if isinstance(value, str) else value for value in indexes],
        "cells": cells,
    }
