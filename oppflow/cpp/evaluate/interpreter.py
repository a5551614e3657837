"""Running statements and function bodies."""

from collections.abc import Sequence
from typing import Any, Self

from msgspec import Struct

from oppflow.core.findings import quoted
from oppflow.cpp.context import EvaluationError, Excess
from oppflow.cpp.evaluate.classes import ClassField
from oppflow.cpp.evaluate.declarations import DECLARATIONS, declare
from oppflow.cpp.evaluate.expressions import Evaluator
from oppflow.cpp.evaluate.functions import Closure
from oppflow.cpp.evaluate.lookup import Namesakes
from oppflow.cpp.evaluate.startup import Startup
from oppflow.cpp.lexer import Tokens
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.parse.statements import Parser
from oppflow.cpp.runtime.calls import Instance, Overloads
from oppflow.cpp.runtime.container_methods import begin, end
from oppflow.cpp.runtime.containers import between
from oppflow.cpp.runtime.operators import binary
from oppflow.cpp.runtime.scope import Ref, Scope, place_of, value_of
from oppflow.cpp.runtime.standard import AUTO
from oppflow.cpp.runtime.values import Bits, Braces, Container, copy, decayed, type_of

MAX_CALL_DEPTH = 32


class _Exit(Struct, frozen=True):
    """A `return`, `break` or `continue` that has not yet reached its target."""

    keyword: str
    operand: Any = None


class Interpreter(Evaluator):
    """Evaluates one translation unit. It knows nothing of files, the network or the clock."""

    def __init__(self, tokens: Tokens, library: Scope, readings: int = 1) -> None:
        super().__init__(tokens, readings)
        self.parser = Parser(tokens.texts)
        self.globals = Scope()
        self.globals.visible = (library,)
        self.macro_calls: list[tuple[s.MacroCall, Scope]] = []
        self.classes: list[tuple[s.ClassDefinition, Scope]] = []
        self.defined: set[tuple[Scope, str]] = set()
        """The variables outside functions that have a definition."""
        self.unparsed: list[s.Unparsed] = []
        self.namesakes = Namesakes()
        self.references = {"auto"}
        self.startup = Startup(self)
        self._type_names: dict[str, int] = {}
        self._closures = 0
        self._statics: dict[tuple[int, tuple[str, ...]], Ref] = {}
        self._depth = 0

    def load(self) -> Self:
        """Declare everything, and evaluate nothing."""
        with self.reporting():
            for node in self.parser.unit():
                self.declare(node, self.globals)
        if "less" in self.parser.specialised:
            self.overloads.setdefault("<", []).append(lambda _: self.require_unspecialised("less"))
        return self

    def start(self) -> Self:
        """Initialise the globals that depend on, or may change, the state of the program."""
        self.startup.run()
        return self

    def type_name(self, node: s.ClassDefinition | s.EnumDefinition, scope: Scope) -> str:
        """Types are told apart by name, so a second type of that name gets its token added."""
        name = node.name + (f"<{', '.join(scope.instance)}>" if scope.instance else "")
        is_first = self._type_names.setdefault(name, node.at) == node.at
        return name if is_first else f"{name} (at token {node.at})"

    def require_unspecialised(self, name: str) -> None:
        if unparsed := self.parser.specialised.get(name):
            raise EvaluationError(unparsed.message, unparsed.at)

    def declare(self, node: s.Node, scope: Scope) -> None:
        declare(node, scope, self)

    def run_body(self, function: s.FunctionDefinition, frame: Scope) -> Any:
        """The operand of the `return` that ends it."""
        if function.body is None:
            raise EvaluationError(
                f"{quoted(function.name.parts[-1])} has no body in this file or its includes"
            )
        self.require_unspecialised(function.name.parts[-1])
        if self._depth >= MAX_CALL_DEPTH:
            raise Excess(f"calls nest more than {MAX_CALL_DEPTH} deep")
        self._depth += 1
        try:
            exit = self._execute(self.parser.body_at(function.body), frame)
        finally:
            self._depth -= 1
        return exit.operand if exit else None

    def closure(self, node: s.Lambda, scope: Scope) -> Overloads:
        captured = Scope(scope, is_local=True)
        self._closures += 1
        if node.copies_by_default:
            statics = self._statics.values()
            self.spend(node.end - node.at)
            for name in dict.fromkeys(self.tokens.texts[node.at : node.end]):
                if (
                    name not in node.shared
                    and (place := scope.local(name))
                    and place not in statics
                ):
                    captured.names[name] = Ref([copy(place.get(), self)])
        for name, source in node.copied.items():
            value = self.evaluate(source, scope)
            is_plain = isinstance(source, s.Name) and source.parts == (name,)
            captured.names[name] = Ref([copy(value if is_plain else decayed(value), self)])
        copied = set(captured.names)
        for name, source in node.shared.items():
            captured.names[name] = place_of(self.operand(source, scope))
        return Overloads("a lambda", [Closure(node.function, captured, self, copied)])

    def operands(self, initialiser: s.Node, scope: Scope) -> list[Any]:
        """What `(a, b)` or `{a, b}` passes to a base's constructor."""
        if isinstance(initialiser, s.Arguments):
            return self.unordered(initialiser.items, scope)
        return list(self.evaluate(initialiser, scope).operands)

    def initialised(self, declared: s.TypeName, initialiser: s.Node | None, scope: Scope) -> Ref:
        """A new variable."""
        if initialiser is None or isinstance(initialiser, s.Arguments):
            operands = self.operands(initialiser, scope) if initialiser else []
            if not (declared.is_reference and len(operands) == 1):
                self.calling = declared.at
                return Ref([self.type(declared, scope).construct(operands, self)])
            return self.holding(declared, operands[0], scope)
        return self.holding(declared, self.operand(initialiser, scope), scope)

    def holding(self, declared: s.TypeName, operand: Any, scope: Scope) -> Ref:
        type = self.type(declared, scope)
        if declared.is_reference:
            return type.bind(operand, self)
        if type is AUTO and isinstance(operand, Ref) and isinstance(operand.store, Bits):
            return operand
        return Ref([type.convert(value_of(operand), self)])

    def bind(self, variable: s.Variable, operand: Any, scope: Scope) -> None:
        self._give_name(variable, self.holding(variable.type, operand, scope), scope)

    def define(self, variable: s.Variable, scope: Scope) -> None:
        if variable.is_extern:
            raise EvaluationError('"extern" inside a function is not supported')
        if variable.is_static:
            self.startup.require_known(variable)
        key = variable.at, scope.instance
        place = self._statics.get(key) if variable.is_static else None
        place = place or self.initialised(variable.type, variable.initialiser, scope)
        if variable.is_static:
            self._statics[key] = place
        self._give_name(variable, place, scope)

    def _give_name(self, variable: s.Variable, place: Ref, scope: Scope) -> None:
        if variable.type.is_reference:
            self.references.add(variable.name.parts[-1])
        _name(variable, place, scope)

    def _execute(self, node: s.Node, scope: Scope) -> _Exit | None:
        try:
            self.spend()
            match node:
                case s.Call():
                    self.operand(node, scope)
                case s.Block():
                    return self._sequence(node.statements, scope)
                case s.Variable():
                    self.define(node, scope)
                case s.If():
                    branch = node.then if self.holds(node.condition, scope) else node.otherwise
                    return self._execute(branch, scope) if branch else None
                case s.Loop():
                    return self._loop(node, scope)
                case s.RangeLoop():
                    return self._range_loop(node, scope)
                case s.Switch():
                    return self._switch(node, scope)
                case s.Jump(keyword="throw"):
                    raise EvaluationError("the code throws an exception here")
                case s.Jump():
                    return _Exit(node.keyword, node.value and self.operand(node.value, scope))
                case _ if isinstance(node, DECLARATIONS):
                    self.declare(node, scope)
                case _:
                    self.operand(node, scope)
        except EvaluationError as fault:
            if fault.at is None:
                fault.at = node.at
            raise
        return None

    def _sequence(self, statements: Sequence[s.Node], outer: Scope) -> _Exit | None:
        scope = Scope(outer, is_local=True)
        for statement in statements:
            closures = self._closures
            if exit := self._execute(statement, scope):
                return exit
            if closures != self._closures or isinstance(statement, DECLARATIONS):
                # A lambda or a local type must not see the variables that come after it.
                scope = Scope(scope, is_local=True)
        return None

    def _loop(self, node: s.Loop, scope: Scope) -> _Exit | None:
        goes_on = not node.tests_first or self.holds(node.condition, scope)
        while goes_on:
            exit = self._execute(node.body, scope)
            if exit and exit.keyword != "continue":
                return _past_break(exit)
            if node.step:
                self.operand(node.step, scope)
            goes_on = self.holds(node.condition, scope)
        return None

    def _range_loop(self, node: s.RangeLoop, scope: Scope) -> _Exit | None:
        items = self.evaluate(node.range, scope)
        if isinstance(items, Container):
            operands = between(begin(self, items), end(self, items), self)
        elif isinstance(items, Braces):
            operands = items.items
        else:
            raise EvaluationError(f"cannot loop over {type_of(items).name}")
        for operand in operands:
            turn = Scope(scope, is_local=True)
            self.bind(node.variable, operand, turn)
            exit = self._execute(node.body, turn)
            if exit and exit.keyword != "continue":
                return _past_break(exit)
        return None

    def _switch(self, node: s.Switch, scope: Scope) -> _Exit | None:
        subject = self.evaluate(node.subject, scope)
        start = len(node.statements)
        for label, index in node.cases:
            if label is None:
                start = index
            elif binary("==", subject, self.evaluate(label, scope), self):
                start = index
                break
        skipped = [
            other
            for other in node.statements[:start]
            if isinstance(other, (s.Variable, *DECLARATIONS))
        ]
        return _past_break(self._sequence(skipped + node.statements[start:], scope))


def _past_break(exit: _Exit | None) -> _Exit | None:
    return None if exit and exit.keyword == "break" else exit


def _name(variable: s.Variable, place: Ref, scope: Scope) -> None:
    if not variable.bindings:
        scope.names[variable.name.parts[-1]] = place
        return
    whole = place.get()
    parts = []
    if isinstance(whole, Container):
        parts = [Ref(whole.items, index) for index in range(len(whole.items))]
    elif isinstance(whole, Instance):
        parts = [ClassField(name).place(whole) for name in whole.fields]
    if len(parts) != len(variable.bindings):
        raise EvaluationError(
            f"cannot unpack {type_of(whole).name} into {len(variable.bindings)} names"
        )
    scope.names.update(zip(variable.bindings, parts, strict=True))
