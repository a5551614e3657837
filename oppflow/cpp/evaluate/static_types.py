"""The type of an expression that must not be run, such as the other branch of `?:`."""

from typing import TYPE_CHECKING, Any, NoReturn

from oppflow.cpp.context import EvaluationError
from oppflow.cpp.evaluate.classes import ClassType
from oppflow.cpp.evaluate.functions import UserFunction
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.runtime.calls import Overloads
from oppflow.cpp.runtime.containers import LookupType, SequenceType
from oppflow.cpp.runtime.numbers import BOOL, CHAR, COMPARISONS, INT, UINT64, NumberType, common
from oppflow.cpp.runtime.operators import require_built_in
from oppflow.cpp.runtime.scope import Scope, value_of
from oppflow.cpp.runtime.standard import AUTO
from oppflow.cpp.runtime.strings import C_STRING, STRING
from oppflow.cpp.runtime.values import Type, type_of

if TYPE_CHECKING:
    from oppflow.cpp.evaluate.expressions import Evaluator

_RESULTS: dict[str, Type] = {
    **dict.fromkeys(("size", "length", "count"), UINT64),
    **dict.fromkeys(("to_string", "substr"), STRING),
    "empty": BOOL,
    "c_str": C_STRING,
}


def in_common_type(chosen: Any, other: s.Node, scope: Scope, evaluator: "Evaluator") -> Any:
    """The chosen branch of `?:`, in the type that it shares with the other."""
    value = value_of(chosen)
    own = type_of(value)
    if not (isinstance(own, NumberType) or own is C_STRING):
        return chosen
    type = _shared(own, _type(other, scope, evaluator))
    if type is not own:
        return type.construct([value], evaluator)
    return chosen if isinstance(other, s.Name | s.Member | s.Index) else value


def _shared(one: Type, other: Type) -> Type:
    if one is not other and isinstance(one, NumberType) and isinstance(other, NumberType):
        return common(one, other)
    if STRING in (one, other):
        return STRING
    if one is other or one is C_STRING:
        return one
    return _fail()


def _type(node: s.Node, scope: Scope, evaluator: "Evaluator") -> Type:
    def of(part: s.Node) -> Type:
        return _type(part, scope, evaluator)

    evaluator.spend()
    match node:
        case (
            s.Literal()
            | s.Name()
            | s.SizeOf()
            | s.Unary(operator="*", operand=s.Name())
            | s.Member(target=s.This() | s.Name())
        ):
            return type_of(evaluator.evaluate(node, scope))
        case s.Member():
            holder = of(node.target)
            field = (
                holder.field_type(node.name.parts[-1]) if isinstance(holder, ClassType) else None
            )
            return field or _fail()
        case s.Unary(operator="!" | "+" | "-" | "~"):
            return _operated(node.operator, of(node.operand), INT, evaluator)
        case s.Binary(operator=","):
            return of(node.right)
        case s.Binary():
            return _operated(node.operator, of(node.left), of(node.right), evaluator)
        case s.Assignment():
            return of(node.target)
        case s.Conditional():
            return _shared(of(node.then), of(node.otherwise))
        case s.Construction():
            return evaluator.type(node.type, scope)
        case s.Index():
            return _item(of(node.target))
        case s.Call(callee=s.Member(target=target, name=name)):
            owner = scope.owner if isinstance(target, s.This) else of(target)
            if isinstance(owner, SequenceType) and name.parts[-1] in ("at", "front", "back"):
                return _item(owner)
            return _result(value_of(owner and owner.scope.member(name.parts[-1], node.at)))
        case s.Call(callee=s.Name() | s.TypeName()):
            callee = evaluator.evaluate(node.callee, scope)
            if isinstance(callee, Overloads) and len(
                evaluator.namesakes.functions.get(callee.name, ())
            ) > len(callee.functions):
                _fail()
            return callee if isinstance(callee, Type) else _result(callee)
    return _fail()


def _operated(sign: str, left: Type, right: Type, evaluator: "Evaluator") -> Type:
    numbers = [type for type in (left, right) if isinstance(type, NumberType)]
    require_built_in(sign, [type.cast(0) for type in numbers], evaluator)
    if sign in (*COMPARISONS, "&&", "||", "!"):
        return BOOL
    if len(numbers) == 2:
        return common(numbers[0], INT if sign in ("<<", ">>") else numbers[1])
    return STRING if STRING in (left, right) else _fail()


def _item(container: Type) -> Type:
    if isinstance(container, LookupType):
        return container.mapped or _fail()
    if isinstance(container, SequenceType):
        return container.element
    return CHAR if container in (STRING, C_STRING) else _fail()


def _result(callee: object) -> Type:
    """What every overload returns."""
    if not isinstance(callee, Overloads):
        return _fail()
    results = {
        function.result() if isinstance(function, UserFunction) else _RESULTS.get(callee.name)
        for function in callee.functions
    }
    result = results.pop() if len(results) == 1 else None
    return result if result and result is not AUTO else _fail()


def _fail() -> NoReturn:
    raise EvaluationError('cannot tell the type that the two branches of "?:" share')
