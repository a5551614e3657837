"""Refusing a call for which C++ may consider other functions than those that its name finds."""

from collections.abc import Sequence
from typing import Any

from oppflow.core.findings import quoted
from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.evaluate.classes import ClassType
from oppflow.cpp.evaluate.functions import UserFunction
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.runtime.calls import Function, Instance, Overloads
from oppflow.cpp.runtime.containers import ContainerType
from oppflow.cpp.runtime.numbers import EnumType
from oppflow.cpp.runtime.scope import Scope, known, value_of
from oppflow.cpp.runtime.values import POINTER, Type, type_of


class Namesakes:
    """The functions of every namespace, by name."""

    def __init__(self) -> None:
        self.functions: dict[str, list[tuple[Scope, UserFunction | None]]] = {}
        """None stands for a declaration that could not be read."""
        self.in_using: set[Scope | str] = set()
        """The namespaces and the names that some `using` mentions."""

    def add(self, name: str, scope: Scope, function: UserFunction | None) -> None:
        self.functions.setdefault(name, []).append((scope, function))

    def require_best(
        self,
        found: Overloads,
        chosen: Function,
        operands: Sequence[Any],
        name: s.Name,
        context: Context,
    ) -> None:
        namesakes = self.functions.get(found.name, ())
        if not namesakes or not isinstance(chosen, UserFunction) or chosen.scope.owner:
            return
        context.spend(len(namesakes))
        if len(found.functions) > 1 and chosen.since > name.at:
            raise EvaluationError(f"the best form of {quoted(found.name)} is declared further down")
        values = [value_of(operand) for operand in operands]
        is_open = len(name.parts) == 1 and any(_has_namespace(type_of(value)) for value in values)
        is_open = is_open or not self.in_using.isdisjoint((found.name, chosen.scope))
        for scope, rival in namesakes:
            if rival in found.functions or not (is_open or scope in self.in_using):
                continue
            if rival is None or rival in Overloads(
                found.name, [chosen, rival], found.explicit
            ).best(values, context):
                raise EvaluationError(f"this may call the {quoted(found.name)} of another scope")


def _has_namespace(type: object) -> bool:
    """Whether an argument of this type may bring in the functions of its own namespace."""
    if isinstance(type, ContainerType):
        return any(map(_has_namespace, type.arguments))
    return isinstance(type, ClassType | EnumType) or type is POINTER


def overrider(found: Overloads, this: Instance, count: int, at: int) -> Overloads:
    """What a call of a method runs, if the object's class overrides it."""
    stage = this.stage
    last = value_of(stage.scope.member(found.name, at))
    if last is found or not isinstance(last, Overloads) or not _is_virtual(found.name, stage):
        return found
    match found.functions, last.functions:
        case [UserFunction() as old], [UserFunction() as new] if old.scope.owner:
            if not _is_virtual(found.name, old.scope.owner):
                return found
            if new.overrides(old) and count == len(old.node.parameters):
                return last
    raise EvaluationError(
        f"the virtual {quoted(found.name)} has overloads or default arguments, "
        "which is not supported"
    )


def _is_virtual(name: str, type: Type) -> bool:
    if not isinstance(type, ClassType):
        return False
    own = known(type.scope.names.get(name))
    is_marked = isinstance(own, Overloads) and any(form.is_virtual for form in own.functions)
    return is_marked or any(_is_virtual(name, base) for base in type.bases)
