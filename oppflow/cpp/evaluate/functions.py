"""Functions written in C++: binding their arguments, deducing their template arguments."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from oppflow.core.findings import quoted
from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.runtime.calls import Function, spelled, total_rank
from oppflow.cpp.runtime.containers import ContainerType
from oppflow.cpp.runtime.scope import Ref, Scope, value_of
from oppflow.cpp.runtime.values import VOID, Braces, Pointer, Type, copy, decayed, type_of

if TYPE_CHECKING:
    from oppflow.cpp.evaluate.interpreter import Interpreter

# Between equal fits, a plain function beats a template.
_TEMPLATE_COST = 0.5


class UserFunction(Function):
    def __init__(
        self, node: s.FunctionDefinition, scope: Scope, interpreter: "Interpreter"
    ) -> None:
        self.node, self.scope, self._interpreter = node, scope, interpreter
        self.is_virtual = not node.specifiers.isdisjoint(("virtual", "override", "final"))
        self.since = node.at
        """Where it is first declared."""

    def mutable_references(self, count: int) -> frozenset[int]:
        types = enumerate(parameter.type for parameter in self.node.parameters[:count])
        return frozenset(index for index, type in types if type.is_reference and not type.is_const)

    def overrides(self, other: "UserFunction") -> bool:
        def form(function: UserFunction) -> object:
            node = function.node
            references = [
                (p.type.is_reference, p.type.is_reference and p.type.is_const)
                for p in node.parameters
            ]
            return _signature(node), references, "const" in node.specifiers

        return form(self) == form(other)

    def result(self) -> Type | None:
        """None if it depends on the call."""
        node = self.node
        if node.template or node.result is None:
            return None
        return self._interpreter.type(node.result, self.scope)

    def complete(self, node: s.FunctionDefinition) -> bool:
        """Take in another declaration of this function; False if it declares an overload."""
        first = self.node
        if None not in (first.body, node.body) or _signature(first) != _signature(node):
            return False
        if node.body is not None:
            parameters = [
                replace(new, initialiser=new.initialiser or old.initialiser)
                for old, new in zip(first.parameters, node.parameters, strict=True)
            ]
            specifiers = first.specifiers | node.specifiers
            self.node = replace(node, parameters=parameters, specifiers=specifiers)
        return True

    def takes(self, count: int) -> bool:
        parameters = self.node.parameters
        return count <= len(parameters) and all(p.initialiser for p in parameters[count:])

    def cost(
        self, values: Sequence[Any], explicit: Sequence[Any], context: Context
    ) -> float | None:
        frame = self._frame(values, explicit)
        if frame is None:
            return None
        types = [self._interpreter.type(p.type, frame) for p in self._parameters()]
        rank = total_rank(types, values, context)
        if rank is None:
            return None
        return rank + _TEMPLATE_COST if self.node.template else rank

    def run(
        self, this: Any, operands: Sequence[Any], explicit: Sequence[Any], context: Context
    ) -> Any:
        node, interpreter = self.node, self._interpreter
        frame = self.entered(this, operands, explicit)
        result = interpreter.run_body(node, frame)
        if node.result is None:
            return copy(decayed(value_of(result)), context)
        type = interpreter.type(node.result, frame)
        if type is VOID:
            return None
        if node.result.is_reference:
            return type.bind(result, context)
        return type.convert(value_of(result), context)

    def entered(self, this: Any, operands: Sequence[Any], explicit: Sequence[Any] = ()) -> Scope:
        """The scope of one call, holding the parameters."""
        frame = self._frame([value_of(operand) for operand in operands], explicit)
        if frame is None:
            name = quoted(self.node.name.parts[-1])
            raise EvaluationError(f"cannot deduce the template arguments of {name}")
        if not self.scope.is_local:
            frame.this = this if frame.owner else None
        for index, parameter in enumerate(self._parameters()):
            if index < len(operands):
                self._interpreter.bind(parameter, operands[index], frame)
            else:
                self._interpreter.define(parameter, frame)
            if _shape(parameter.type.base) == ("auto", []):
                # Each instance of a generic lambda has static variables of its own.
                frame.instance += (
                    type_of(value_of(frame.names.get(parameter.name.parts[-1]))).name,
                )
        return frame

    def _parameters(self) -> list[s.Variable]:
        """An array that is not passed by reference is a pointer."""
        return [
            replace(p, type=replace(p.type, extents=(), pointers=p.type.pointers + 1))
            if p.type.extents and not p.type.is_reference
            else p
            for p in self.node.parameters
        ]

    def _frame(self, values: Sequence[Any], explicit: Sequence[Any]) -> Scope | None:
        template = self.node.template
        if not template:
            return None if explicit else Scope(self.scope, is_local=True)
        deduced: dict[str, Any] = {}
        open_names = {parameter.name for parameter in template[len(explicit) :]}
        for parameter, value in zip(self._parameters(), values, strict=False):
            own: dict[str, Any] = {}
            _deduce_from_value(parameter.type, value, own)
            for name in open_names & own.keys():
                if spelled([deduced.setdefault(name, own[name])]) != spelled([own[name]]):
                    return None
        return template_scope(
            template, explicit, deduced, Scope(self.scope, is_local=True), self._interpreter
        )


class Closure(UserFunction):
    """A lambda. Its scope holds what it captured."""

    def __init__(
        self, node: s.FunctionDefinition, scope: Scope, interpreter: "Interpreter", copied: set[str]
    ) -> None:
        super().__init__(node, scope, interpreter)
        self._copied = copied

    def copy(self, context: Context) -> Function:
        if "mutable" not in self.node.specifiers:
            return self
        scope = Scope(self.scope.parent, is_local=True)
        scope.names = self.scope.names | {
            name: Ref([copy(value_of(self.scope.names[name]), context)]) for name in self._copied
        }
        return Closure(self.node, scope, self._interpreter, self._copied)


def template_scope(
    template: Sequence[s.TemplateParameter],
    explicit: Sequence[Any],
    deduced: dict[str, Any],
    scope: Scope,
    interpreter: "Interpreter",
) -> Scope | None:
    """The scope, with each template parameter declared; None if one has no argument."""
    for index, parameter in enumerate(template):
        if index < len(explicit):
            argument = explicit[index]
        elif parameter.name in deduced:
            argument = deduced[parameter.name]
        elif parameter.default:
            argument = interpreter.evaluate(parameter.default, scope)
        else:
            return None
        if parameter.type:
            argument = interpreter.type(parameter.type, scope).convert(argument, interpreter)
        scope.names[parameter.name] = Ref([argument])
        scope.instance += spelled([argument])
    return scope if len(explicit) <= len(template) else None


def _deduce_from_value(pattern: s.TypeName, value: Any, deduced: dict[str, Any]) -> None:
    name = pattern.base
    if not isinstance(value, Braces):
        value = value if pattern.is_reference else decayed(value)
        is_pointer = pattern.pointers and isinstance(value, Pointer)
        _deduce(pattern, type_of(value.target().get() if is_pointer else value), deduced)
    elif value.items and isinstance(name, s.Name) and name.parts[-1] == "initializer_list":
        for element in _own_arguments(name):
            _deduce(element, type_of(value.items[0]), deduced)


def _deduce(pattern: s.Node | None, actual: Type | int, deduced: dict[str, Any]) -> None:
    """Note what each plain name in the pattern lines up with."""
    parts: Sequence[s.Node | None] = ()
    if isinstance(pattern, s.TypeName) and pattern.extents:
        parts = pattern.base, pattern.extents[0]
    elif isinstance(pattern, s.TypeName):
        _deduce(pattern.base, actual, deduced)
    elif isinstance(pattern, s.Name) and pattern.arguments:
        parts = _own_arguments(pattern)
    elif isinstance(pattern, s.Name) and len(pattern.parts) == 1:
        deduced.setdefault(pattern.parts[0], actual)
    if isinstance(actual, ContainerType):
        for part, argument in zip(parts, actual.arguments, strict=False):
            _deduce(part, argument, deduced)


def _signature(node: s.FunctionDefinition) -> list[object]:
    return [_shape(parameter.type) for parameter in node.parameters]


def _shape(node: s.Node) -> object:
    """A type's spelling without qualifiers, which may differ between declarations."""
    if isinstance(node, s.TypeName):
        return _shape(node.base), node.pointers
    if isinstance(node, s.Name):
        return node.parts[-1], [_shape(argument) for argument in _own_arguments(node)]
    return None


def _own_arguments(name: s.Name) -> Sequence[s.Node]:
    return (name.arguments or {}).get(len(name.parts) - 1, ())
