"""Refusing operands whose result depends on the order in which a compiler evaluates them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime.calls import Instance
from oppflow.cpp.runtime.scope import Ref
from oppflow.cpp.runtime.values import Container

Mark = tuple[int, int]
"""How many reads and writes there had been at some moment."""


def mark(context: Context) -> Mark:
    return len(context.reads), len(context.writes)


def require_independent(marks: Sequence[Mark], context: Context) -> None:
    """Raises if one operand changed what another used. Each ran from one mark to the next."""
    if marks[0][1] == marks[-1][1]:
        return
    context.handle(min(marks[-1][0] - marks[0][0], 100_000))
    all_used: set[int] = set()
    all_written: set[int] = set()
    for start, end in pairwise(marks):
        written = set(map(id, context.writes[start[1] : end[1]]))
        used = written.union(_storage(context.reads[start[0] : end[0]]))
        if written & all_used or used & all_written:
            raise EvaluationError(
                "one operand changes what another uses, and their order depends on the compiler"
            )
        all_used |= used
        all_written |= written


def require_unchanged(operands: Sequence[object], marks: Sequence[Mark], context: Context) -> None:
    """A brace list is evaluated in order, but its variables are only read at its end."""
    if marks[0][1] == marks[-1][1]:
        return
    last = {id(context.writes[index]): index for index in range(marks[0][1], marks[-1][1])}
    for operand, (_, end) in zip(operands, marks[1:], strict=True):
        if isinstance(operand, Ref) and any(last.get(s, -1) >= end for s in _storage([operand])):
            raise EvaluationError("an item of this list changes an earlier one")


def _storage(places: Iterable[Ref]) -> Iterator[int]:
    """The identity of each place, and of the parts of what it holds."""
    for place in places:
        yield id(place.store)
        with suppress(EvaluationError):
            value = place.get()
            if isinstance(value, Container):
                yield from (id(value), id(value.items))
            elif isinstance(value, Instance):
                yield id(value.fields)
