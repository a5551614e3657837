"""What the ini and JSON readers share: their result, their rules and their limits."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from msgspec import Struct

from oppflow.core.findings import Finding, Location, Severity
from oppflow.core.rules import LIMIT_EXCEEDED, Rule

MAX_OPS = 100_000
MAX_FINDINGS = 20_000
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
    return _fields_of(*fields, *fields.values())


@lru_cache(maxsize=1 << 15)
def _fields_of(*names_then_values: str) -> Fields:
    """The key is flat because a string remembers its hash, and a pair does not."""
    values = names_then_values[len(names_then_values) // 2 :]
    return Fields(zip(names_then_values, values, strict=False))


class Content(Struct, frozen=True, eq=False, gc=False):
    """What an op says, apart from where. Many SoCs have the same, so it too is shared."""

    name: str
    groups: dict[str, Fields]
    order: Sequence[str] = ()
    """In an ini file, the group of each run of lines. A group that is interrupted recurs."""

    @property
    def is_cpu(self) -> bool:
        return "opInfo" in self.groups

    def get(self, group: str, field: str) -> str | None:
        return self.groups[group].get(field) if group in self.groups else None


class Declaration(Struct, frozen=True):
    """An op as it stands in a file, with the faults of its text."""

    content: Content
    location: Location
    lines: dict[str, int]
    """The line of each group, as far as known."""
    find_lines: Callable[[], dict[str, int]]
    """Works out the line of every `group.field` as well, which only findings need."""
    findings: Sequence[Finding] = ()
    unread_words: frozenset[str] | None = None
    """The words of any lines that could not be read. The keys they name only seem absent."""


def check_size(where: Location, lines: int, characters: int) -> None:
    if lines > MAX_OP_LINES:
        raise LIMIT_EXCEEDED.error(where, f"more than the limit of {MAX_OP_LINES:,} lines per op")
    if characters > MAX_OP_CHARACTERS:
        message = f"an op larger than the limit of {MAX_OP_CHARACTERS >> 20} MiB"
        raise LIMIT_EXCEEDED.error(where, message)
