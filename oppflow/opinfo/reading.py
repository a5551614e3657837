"""What the ini and JSON readers share: their result, their rules and their limits."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from msgspec import Struct

from oppflow.core.findings import Finding, Location, Severity
from oppflow.core.rules import LIMIT_EXCEEDED, Rule
from oppflow.opinfo.model import Op

MAX_OP_LINES = 50_000
MAX_OP_CHARACTERS = 8 << 20

SYNTAX = Rule(
    "syntax",
    Severity.ERROR,
    finds="In an op-info ini, a line that is neither `[Op]`, `group.field=value` nor a comment, "
    "or a key above the first op. In op-info JSON, invalid JSON or a value of the wrong shape.",
    why="What the line meant to declare would be missing from the op.",
    fix="write [OpType] to open an op, then one group.field=value on each line",
    fatal=True,
)
DUPLICATE_KEY = Rule(
    "duplicate-key",
    Severity.ERROR,
    finds="A key that one op sets twice.",
    why="Only one value can reach the JSON. Often a copied block still has its old index.",
    fix="delete one of the two, or correct its index",
)


class Fields(dict[str, str]):
    """The fields of a group, shared by every group that has the same ones, and so never changed.

    Sharing lets a memo know them by identity, which costs far less than comparing their text.
    """

    __slots__ = ()
    __hash__ = object.__hash__  # type: ignore[assignment]


def shared(fields: dict[str, str]) -> Fields:
    return _fields_of(*fields.items())


@lru_cache(maxsize=1 << 15)
def _fields_of(*items: tuple[str, str]) -> Fields:
    return Fields(items)


class Declaration(Struct, frozen=True):
    """An op as it was read, with the faults of its text."""

    op: Op
    findings: Sequence[Finding] = ()
    order: Sequence[str] = ()
    """In an ini file, the group of each run of lines."""
    unread_words: frozenset[str] | None = None
    """The words of any lines that could not be read. The keys they name only seem absent."""
    find_lines: Callable[[], dict[str, int]] | None = None
    """Works out the line of every key, which only findings need, if `op.lines` lacks them."""


def check_size(where: Location, lines: int, characters: int) -> None:
    if lines > MAX_OP_LINES:
        raise LIMIT_EXCEEDED.error(where, f"an op longer than the limit of {MAX_OP_LINES:,} lines")
    if characters > MAX_OP_CHARACTERS:
        message = f"an op larger than the limit of {MAX_OP_CHARACTERS >> 20} MiB"
        raise LIMIT_EXCEEDED.error(where, message)
