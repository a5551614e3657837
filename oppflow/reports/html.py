"""The HTML report: one file that needs no server and no network.

What a reader needs in the first ten seconds is plain HTML, which a mail client shows too. The long
lists travel as JSON, and `page.js` draws the rows in view. Every build renders the page, even one
with nothing to do, so this module loads no template engine and no pandas.
"""

import base64
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count
from string import Template

import msgspec

from oppflow.core.findings import printable
from oppflow.reports import overview, phrases
from oppflow.reports.markup import joined
from oppflow.reports.record import RunRecord, VendorRecord

Row = tuple[str | int, ...]


def page(record: RunRecord) -> bytes:
    style, script = _asset("page.css"), _asset("page.js")
    status = phrases.standing(*record.vendors)
    text = Template(_asset("page.html")).substitute(
        status=status,
        verdict=joined(phrases.verdict(record)),
        about=overview.about(record),
        vendors=overview.vendors(record),
        changes=overview.changes(record),
        steps=overview.steps(record),
        data=_data(record),
        style=style,
        style_hash=_policy_hash(style),
        script=script,
        script_hash=_policy_hash(script),
    )
    return text.encode()


def _asset(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return file.read()


def _policy_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _data(record: RunRecord) -> str:
    vendors = record.vendors
    tables = {
        "vendors": _packed("name", ((vendor.name,) for vendor in vendors)),
        "findings": _packed(
            "vendor severity state rule op socs path line message help see source",
            chain.from_iterable(map(_finding_rows, vendors)),
        ),
        "ops": _packed(
            "vendor op soc dtypes",
            ((v.name, op.name, op.soc, " ".join(op.dtypes)) for v in vendors for op in v.ops),
        ),
        "shadowed": _packed(
            "op soc winner losers",
            ((s.op, s.soc, s.winner, ", ".join(s.losers)) for s in record.shadowed),
        ),
        "torch": _packed(
            "vendor op functions",
            (
                (v.name, op, ", ".join(functions))
                for v in vendors
                for op, functions in sorted(v.torch_functions.items())
            ),
        ),
    }
    # With no "<" in it, nothing in the data can end the script element that holds it.
    return msgspec.json.encode(tables).decode().replace("<", "\\u003c")


def _finding_rows(vendor: VendorRecord) -> Iterator[Row]:
    lists = {"": vendor.findings, "fixed": vendor.fixed, "unchecked": vendor.unchecked}
    for state, findings in lists.items():
        for fault in phrases.grouped(findings):
            f = fault.finding
            yield (
                vendor.name,
                f.severity,
                state or phrases.state(f),
                f.rule,
                f.op or "",
                ", ".join(fault.socs),
                f.path,
                f.line,
                f.message,
                f.help,
                str(f.see or ""),
                phrases.source_line(f),
            )


def _packed(columns: str, rows: Iterable[Row]) -> dict[str, object]:
    """Cells as indexes into their distinct values, which keeps the page small enough to mail."""
    indexes: defaultdict[str | int, int] = defaultdict(count().__next__)
    cells = list(map(indexes.__getitem__, chain.from_iterable(rows)))
    return {
        "columns": columns.split(),
        "values": [printable(value) if isinstance(value, str) else value for value in indexes],
        "cells": cells,
    }
