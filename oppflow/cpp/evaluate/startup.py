"""Initialising globals in order, and invalidating what an unreadable initialiser may change."""

from typing import TYPE_CHECKING

from oppflow.core.findings import quoted
from oppflow.cpp.context import EvaluationError, Excess
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.runtime.scope import Lazy

if TYPE_CHECKING:
    from oppflow.cpp.evaluate.interpreter import Interpreter


class Startup:
    """A global that depends on constants alone is left until it is used."""

    def __init__(self, interpreter: "Interpreter") -> None:
        self._interpreter = interpreter
        self.active: set[str] = set()
        """The names of the program's functions, types and variables that can change."""
        self._steps: list[tuple[s.Variable | s.Unparsed, Lazy]] = []
        self._variables: list[tuple[str, Lazy]] = []
        self._pending: set[int] = set()
        self._faults: dict[str, EvaluationError] = {}

    def add(self, node: s.Variable, variable: Lazy) -> None:
        words = self._interpreter.tokens.texts[node.type.at : node.end]
        if not (node.is_constexpr or self.active.isdisjoint(words)):
            self._steps.append((node, variable))
        if node.can_change:
            self.active.add(node.name.parts[-1])
            self._variables.append((node.name.parts[-1], variable))

    def add_unreadable(self, node: s.Unparsed, invalid: Lazy) -> None:
        self._steps.append((node, invalid))

    def run(self) -> None:
        self._pending = {node.at for node, _ in self._steps}
        for node, variable in list(self._steps):
            self._pending.discard(node.at)
            with self._interpreter.reporting(node.at):
                try:
                    variable.place()
                except Excess:
                    raise
                except EvaluationError as fault:
                    span = node.span if isinstance(node, s.Unparsed) else (node.type.at, node.end)
                    self._invalidate(span, fault)

    def require_known(self, node: s.Variable) -> None:
        """Raises if a global or a static variable cannot be initialised now."""
        name = node.name.parts[-1]
        if node.at in self._pending:
            raise EvaluationError(f"{quoted(name)} is used before it is initialised")
        if node.can_change and name in self._faults:
            raise self._faults[name]

    def _invalidate(self, span: tuple[int, int], fault: EvaluationError) -> None:
        """Invalidate each variable named in the span, or in a declaration that it leads to."""
        interpreter, spans = self._interpreter, [span]
        for start, end in spans:
            interpreter.spend(1 + (end - start) // 64)
            for word in sorted(set(interpreter.tokens.texts[start:end]).difference(self._faults)):
                message = f"this initialiser may change {quoted(word)}, but {fault.message}"
                self._faults[word] = EvaluationError(message, span[0])
                spans += interpreter.parser.spans.get(word, ())
        interpreter.spend(len(self._variables) // 4)
        for name, variable in self._variables:
            if name in self._faults and not variable.is_invalid and not _holds(span, variable):
                variable.invalidate(self._faults[name])


def _holds(span: tuple[int, int], variable: Lazy) -> bool:
    """The variable that failed keeps its own, plainer message."""
    return span[0] <= variable.since < span[1]
