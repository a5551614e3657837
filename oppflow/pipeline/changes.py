"""What changed for a vendor since its previous run."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from oppflow.core.findings import Finding
from oppflow.pipeline.plan import Scope
from oppflow.reports.record import Change, VendorRecord
from oppflow.vendors.installation import CPU


def compared(now: VendorRecord, before: VendorRecord | None, scope: Scope) -> VendorRecord:
    """Mark new findings, and list the fixed ones and the other changes.

    What this run did not look at, or could not, is carried forward: it is neither fixed nor gone.
    """
    if before is None:
        return now
    fatal = [finding for finding in now.findings if finding.fatal]
    blind_paths, blind_ops = {f.path for f in fatal}, {f.op for f in fatal if f.op}

    def was_seen(op: str | None, soc: str | None) -> bool:
        is_blind = "." in blind_paths or op in blind_ops
        return not is_blind and (not scope or scope.holds(op, None if soc == CPU else soc))

    earlier = before.findings + before.unchecked
    findings = [replace(f, new=True) if odd else f for f, odd in _unmatched(now.findings, earlier)]
    gone = [replace(f, new=False) for f, odd in _unmatched(earlier, now.findings) if odd]
    fixed: list[Finding] = []
    unchecked: list[Finding] = []
    for finding in gone:
        is_hidden = finding.path in blind_paths or not was_seen(finding.op, finding.soc)
        (unchecked if is_hidden and not (finding.fatal and not scope) else fixed).append(finding)

    now = replace(now, findings=findings, compared=True, fixed=fixed, unchecked=unchecked)
    if (now.ops, now.layouts) == (before.ops, before.layouts):
        return now
    present = {(op.name, op.soc) for op in now.ops}
    ops = [o for o in before.ops if not was_seen(o.name, o.soc) and (o.name, o.soc) not in present]
    laid_out = {(layout.op, layout.soc) for layout in now.layouts}
    layouts = [
        x for x in before.layouts if not was_seen(x.op, x.soc) and (x.op, x.soc) not in laid_out
    ]
    now = replace(
        now,
        ops=sorted(now.ops + ops, key=lambda op: (op.name, op.soc)) if ops else now.ops,
        layouts=now.layouts + layouts,
    )
    return replace(now, changes=[*_support_changes(now, before), *_layout_changes(now, before)])


def skipped(before: VendorRecord) -> VendorRecord:
    """A vendor that was no part of this run: what was last known, with nothing new about it."""
    findings = [replace(finding, new=False) for finding in before.findings]
    return replace(
        before,
        status="skipped",
        published=False,
        written=0,
        steps=[],
        findings=findings,
        notes=[],
        fixed=[],
        changes=[],
    )


def _unmatched(
    these: Iterable[Finding], those: Iterable[Finding]
) -> Iterator[tuple[Finding, bool]]:
    """Each of `these`, and whether it lacks a counterpart among `those`."""
    left = Counter(finding.identity for finding in those)
    for finding in these:
        identity = finding.identity
        left[identity] -= 1
        yield finding, left[identity] < 0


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
    had = {(layout.op, layout.soc, layout.struct): layout for layout in before.layouts}
    for layout in now.layouts:
        old = had.get((layout.op, layout.soc, layout.struct), layout)
        if old.fingerprint != layout.fingerprint:
            size = (
                f"{old.size} to {layout.size}" if old.size != layout.size else f"still {old.size}"
            )
            yield Change("layout-changed", layout.op, layout.soc, f"{layout.struct}, {size} bytes")
