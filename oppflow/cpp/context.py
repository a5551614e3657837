"""What every part of an evaluation shares: the current token, the step limit and the errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from oppflow.core.findings import Location
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.cpp.lexer import Tokens
from oppflow.cpp.rules import CPP_UNREADABLE

MAX_STEPS = 1_000_000
MAX_ITEMS = 100_000

# Copying an item costs far less than evaluating a node.
_ITEMS_PER_STEP = 8


class EvaluationError(Exception):
    """Reading cannot go on. Without `at`, the node under evaluation supplies the place."""

    def __init__(self, message: str, at: int | None = None) -> None:
        self.message, self.at = message, at


class Excess(EvaluationError):
    """A limit was passed."""


class Undeclared(EvaluationError):
    """A name is unknown, perhaps because its header was not found."""


class Context:
    def __init__(self, tokens: Tokens, readings: int = 1) -> None:
        """The readings of one file share the steps."""
        self.tokens = tokens
        self._limit = MAX_STEPS // readings
        self.steps = 0
        self.calling = 0
        """The token of the latest call."""
        self.overloads: dict[str, list[Callable[[Any], None]]] = {}
        """By sign, for each overloaded operator: a check that raises if it may take a type."""
        self.reads: list[Any] = []
        """Every place that an expression has named."""
        self.writes: list[object] = []
        """The storage behind every change."""

    def where(self) -> Location:
        return self.tokens.locate(self.calling)

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > self._limit:
            raise Excess(f"evaluation takes more than {self._limit:,} steps")

    def fit(self, items: int) -> None:
        if items > MAX_ITEMS:
            raise Excess(f"a container or string has more than {MAX_ITEMS:,} items")

    def handle(self, items: int) -> None:
        """Count the steps for going through a container or string, before it is made."""
        self.fit(items)
        self.spend(1 + items // _ITEMS_PER_STEP)

    @contextmanager
    def reporting(self, at: int = 0) -> Iterator[None]:
        """Turn a fault into a located `InputError`; `at` serves if it has no place of its own."""
        try:
            yield
        except RecursionError:
            message = "the code nests too deeply to evaluate"
            raise LIMIT_EXCEEDED.error(self.tokens.locate(at), message) from None
        except EvaluationError as fault:
            rule = LIMIT_EXCEEDED if isinstance(fault, Excess) else CPP_UNREADABLE
            where = self.tokens.locate(at if fault.at is None else fault.at)
            raise rule.error(where, fault.message) from fault
