"""The differences between two support matrices, and between two sets of tiling layouts."""

from collections.abc import Iterable, Iterator, Sequence

from oppflow.core.tensors import SIDES, TensorRecord
from oppflow.reports.record import Change, ChangeKind, LayoutRecord, OpRecord


def support_changes(now: Sequence[OpRecord], before: Sequence[OpRecord]) -> Iterator[Change]:
    """The losses, then the gains. A gain is a loss with the two states swapped."""
    yield from _lacking(now, before, "op-removed", "soc-removed", "dtypes-removed")
    yield from _lacking(before, now, "op-added", "soc-added", "dtypes-added")


def layout_changes(now: Iterable[LayoutRecord], before: Iterable[LayoutRecord]) -> Iterator[Change]:
    had = {layout.place: layout for layout in before}
    for layout in now:
        old = had.get(layout.place, layout)
        if old.fingerprint != layout.fingerprint:
            size = (
                f"{old.size} to {layout.size}" if old.size != layout.size else f"still {old.size}"
            )
            yield Change("layout-changed", layout.op, layout.soc, f"{layout.struct}, {size} bytes")


def _lacking(
    ops: Sequence[OpRecord],
    others: Sequence[OpRecord],
    no_op: ChangeKind,
    no_soc: ChangeKind,
    no_dtypes: ChangeKind,
) -> Iterator[Change]:
    """What `others` have and `ops` lack."""
    cells, names = {op.cell: op for op in ops}, {op.name for op in ops}
    for other in others:
        op = cells.get(other.cell)
        if op is None:
            yield Change(no_soc if other.name in names else no_op, *other.cell)
        elif op != other:
            yield from (Change(no_dtypes, *op.cell, text) for text in _lacking_dtypes(op, other))


def _lacking_dtypes(op: OpRecord, other: OpRecord) -> Iterator[str]:
    """A dtype that the whole op lacks is listed once, and not again for each tensor."""
    if everywhere := [dtype for dtype in other.dtypes if dtype not in op.dtypes]:
        yield ", ".join(everywhere)
    for side in SIDES:
        ours, theirs = ([t for t in each.tensors if t.side == side] for each in (op, other))
        for tensor, counterpart in _paired(ours, theirs):
            lacking = set(counterpart.dtypes.split(",")) - {*tensor.dtypes.split(","), *everywhere}
            if dtypes := ", ".join(sorted(lacking - {""})):
                yield f"{dtypes} ({side} {counterpart.name})"


def _paired(
    ours: list[TensorRecord], theirs: list[TensorRecord]
) -> Iterator[tuple[TensorRecord, TensorRecord]]:
    """By name. If as many are left on both sides, they were renamed, and go by their order.

    A record that predates tensors has none, and so nothing is paired with it.
    """
    unpaired, free = [], list(theirs)
    for tensor in ours:
        if namesake := next((other for other in free if other.name == tensor.name), None):
            free.remove(namesake)
            yield tensor, namesake
        else:
            unpaired.append(tensor)
    if len(unpaired) == len(free):
        yield from zip(unpaired, free, strict=True)
