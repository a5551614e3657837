"""What changed for a vendor since its previous run."""

from collections.abc import Iterator

from msgspec.structs import replace

from oppflow.core.findings import Finding
from oppflow.core.matching import KnownFinding, counterparts
from oppflow.core.selection import Selection
from oppflow.core.socs import soc_from_label
from oppflow.reports.record import Change, LayoutRecord, VendorRecord


def compared(now: VendorRecord, before: VendorRecord | None, selection: Selection) -> VendorRecord:
    """Mark new findings, and list the fixed ones and the other changes.

    What this run did not look at, or could not read, is neither fixed nor gone.
    """
    if before is None:
        return now
    fatal = [finding for finding in now.findings if finding.fatal]
    unread_paths, unread_ops = {f.path for f in fatal}, {f.op for f in fatal if f.op}

    def was_skipped(op: str | None, label: str | None) -> bool:
        return "." in unread_paths or not selection.holds(op, soc_from_label(label))

    def is_hidden(finding: Finding) -> bool:
        was_unread = finding.path in unread_paths or finding.op in unread_ops
        return was_skipped(finding.op, finding.soc) or (was_unread and not finding.fatal)

    earlier = before.findings + before.unchecked
    known = counterparts(now.findings, [KnownFinding.of(finding) for finding in earlier])
    gone = _gone(earlier, set(known.values()), now.findings)
    now = replace(
        now,
        compared=True,
        findings=[replace(f, new=index not in known) for index, f in enumerate(now.findings)],
        fixed=[finding for finding in gone if not is_hidden(finding)],
        unchecked=list(filter(is_hidden, gone)),
    )
    if (now.ops, now.layouts) == (before.ops, before.layouts):
        return now
    ops = {(op.name, op.soc): op for op in before.ops if was_skipped(op.name, op.soc)}
    ops |= {(op.name, op.soc): op for op in now.ops}
    layouts = {_place(x): x for x in before.layouts if was_skipped(x.op, x.soc)}
    layouts |= {_place(layout): layout for layout in now.layouts}
    now = replace(now, ops=list(ops.values()), layouts=list(layouts.values()))
    support = [change for change in _support_changes(now, before) if change.op not in unread_ops]
    return replace(now, changes=[*support, *_layout_changes(now, before)])


def skipped(before: VendorRecord) -> VendorRecord:
    """A vendor that was no part of this run: what was last known, with nothing new about it."""
    findings = [replace(finding, new=False) for finding in before.findings]
    return replace(
        before,
        status="skipped",
        published=False,
        written=0,
        package=None,
        compile=None,
        steps=[],
        findings=findings,
        notes=[],
        fixed=[],
        changes=[],
    )


def _gone(earlier: list[Finding], matched: set[int], findings: list[Finding]) -> list[Finding]:
    """A finding that gained a part has no match, but it is not gone while an old part remains."""
    remaining = {(finding.identity, part) for finding in findings for part in finding.parts}
    return [
        replace(finding, new=False)
        for index, finding in enumerate(earlier)
        if index not in matched
        and remaining.isdisjoint((finding.identity, part) for part in finding.parts)
    ]


def _support_changes(now: VendorRecord, before: VendorRecord) -> Iterator[Change]:
    has = {(op.name, op.soc): op.dtypes for op in now.ops}
    had = {(op.name, op.soc): op.dtypes for op in before.ops}
    names = {name for name, _ in has}
    for (name, soc), dtypes in had.items():
        if (name, soc) not in has:
            yield Change("soc-removed" if name in names else "op-removed", name, soc)
        elif lost := [dtype for dtype in dtypes if dtype not in has[name, soc]]:
            yield Change("dtypes-removed", name, soc, ", ".join(lost))
    yield from (Change("op-added", name, soc) for name, soc in has if (name, soc) not in had)


def _layout_changes(now: VendorRecord, before: VendorRecord) -> Iterator[Change]:
    had = {_place(layout): layout for layout in before.layouts}
    for layout in now.layouts:
        old = had.get(_place(layout), layout)
        if old.fingerprint != layout.fingerprint:
            size = (
                f"{old.size} to {layout.size}" if old.size != layout.size else f"still {old.size}"
            )
            yield Change("layout-changed", layout.op, layout.soc, f"{layout.struct}, {size} bytes")


def _place(layout: LayoutRecord) -> tuple[str, str, str]:
    return layout.op, layout.soc, layout.struct
