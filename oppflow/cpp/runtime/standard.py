"""The names that every program starts with: fundamental types and a part of `std`."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime import container_methods, strings
from oppflow.cpp.runtime.calls import (
    ANYTHING,
    CALLABLE,
    NUMBER,
    AnyOf,
    Builtin,
    Instance,
    Library,
    NativeType,
    Overloads,
    Template,
)
from oppflow.cpp.runtime.containers import ArrayType, LookupType, SequenceType, TupleType, between
from oppflow.cpp.runtime.numbers import (
    BOOL,
    CHAR,
    DOUBLE,
    FLOAT,
    INT,
    INT64,
    INTEGERS,
    LONG_LONG,
    UINT64,
    UNSIGNED_LONG_LONG,
    IntegerType,
    common,
)
from oppflow.cpp.runtime.operators import assign, binary, truth
from oppflow.cpp.runtime.scope import MOVED, Ref, Scope, value_of
from oppflow.cpp.runtime.strings import STRING
from oppflow.cpp.runtime.values import (
    POINTER,
    VOID,
    Braces,
    Container,
    Pointer,
    Rank,
    Type,
    copy,
    decayed,
    type_of,
)

STD = Library()
GLOBALS = Library(STD)
"""It sees all of `std`, because the toolkit's headers export many of those names."""


class _Auto(Type):
    def holds(self, value: object) -> bool:
        return not isinstance(value, Braces)

    def rank(self, value: Any, context: Context) -> Rank:
        return 0 if self.holds(value) else None

    def convert(self, value: Any, context: Context) -> Any:
        return super().convert(decayed(value), context)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        return super().construct([decayed(value_of(operand)) for operand in operands], context)

    def from_braces(self, braces: Braces, context: Context) -> Any:
        element = type_of(braces.items[0]) if braces.items else self
        return SequenceType("std::initializer_list", element).from_braces(braces, context)


AUTO = _Auto("auto")
_CONTAINER = AnyOf("a container", Container)

_FLOAT_LIMITS = {
    FLOAT: {"min": 2.0**-126, "max": (2 - 2.0**-23) * 2.0**127, "epsilon": 2.0**-23},
    DOUBLE: {"min": sys.float_info.min, "max": sys.float_info.max, "epsilon": 2.0**-52},
}
_INTEGER_NAMES = {name[:-2].upper(): type for name, type in INTEGERS.items()}
_INTEGER_NAMES |= {"INT": INTEGERS["int32_t"], "UINT": INTEGERS["uint32_t"], "SIZE": UINT64}
_INTEGER_NAMES |= {"LONG": INT64, "LLONG": LONG_LONG}

GLOBALS.add(std=STD, auto=AUTO, void=VOID, bool=BOOL, char=CHAR, float=FLOAT, double=DOUBLE)
GLOBALS.add(NULL=None, INFINITY=FLOAT.cast(math.inf), NAN=FLOAT.cast(math.nan), M_PI=math.pi)
GLOBALS.add(**{type.name: type for type in (LONG_LONG, UNSIGNED_LONG_LONG)})
GLOBALS.add(
    **{
        f"{name}_{end}": common(type, INT).cast(value)
        for name, type in _INTEGER_NAMES.items()
        for end, value in (("MIN", type.lowest), ("MAX", type.highest))
    }
)
GLOBALS.add(
    **{
        f"{prefix}_{name.upper()}": type.cast(value)
        for prefix, type in (("FLT", FLOAT), ("DBL", DOUBLE))
        for name, value in _FLOAT_LIMITS[type].items()
    }
)
STD.add(**INTEGERS, size_t=UINT64, ptrdiff_t=INT64, string=STRING, string_view=STRING)


def _template(
    name: str,
    shape: Sequence[type] | None,
    make: Callable[..., object],
    deduce: Callable[[Sequence[Any]], Sequence[Any]] = lambda values: (),
) -> None:
    """`shape` says which arguments are types and which integers; None allows any types."""

    def instantiate(arguments: Sequence[Any]) -> object:
        kinds = [Type] * len(arguments) if shape is None else shape
        if len(kinds) != len(arguments) or not all(map(isinstance, arguments, kinds)):
            raise EvaluationError(f"these template arguments of std::{name} are not supported")
        return make(f"std::{name}", *arguments)

    STD.add(**{name: Template(f"std::{name}", instantiate, deduce)})


def _types_of(values: Sequence[Any]) -> list[Type]:
    return [type_of(decayed(value)) for value in values]


def _limits(name: str, type: Any) -> Scope:
    if isinstance(type, IntegerType):
        values: dict[str, float] = {"min": type.lowest, "lowest": type.lowest, "max": type.highest}
    elif type in _FLOAT_LIMITS:
        values = _FLOAT_LIMITS[type] | {"lowest": -_FLOAT_LIMITS[type]["max"], "infinity": math.inf}
    else:
        raise EvaluationError(f"{type.name} has no numeric limits")
    limits = Library()
    for function, value in values.items():
        limits.define(function)(lambda context, value=value: type.cast(value))
    return limits


def _getter(name: str, index: int) -> object:
    getter = Library()
    getter.define("get", _CONTAINER)(lambda context, items: items.iterator(index).target())
    return value_of(getter.names["get"])


for _name in ("vector", "deque", "initializer_list"):
    _template(_name, [Type], SequenceType, lambda values: _types_of(values[-1:]))
for _name in ("set", "unordered_set"):
    _template(_name, [Type], LookupType, lambda values: _types_of(values[:1]))
for _name in ("map", "unordered_map"):
    _template(_name, [Type, Type], LookupType)
for _name in ("pair", "tuple"):
    _template(_name, None, lambda kind, *types: TupleType(kind, types), _types_of)
_template("array", [Type, int], ArrayType, lambda values: [*_types_of(values[:1]), len(values)])
_template("function", [Type], lambda kind, signature: signature)
_template("numeric_limits", [Type], _limits)
_template("get", [int], _getter)
_template("is_same_v", [Type, Type], lambda kind, one, other: one.name == other.name)

STD.define("size", _CONTAINER)(container_methods.size)
STD.define("begin cbegin", _CONTAINER)(container_methods.begin)
STD.define("end cend", _CONTAINER)(container_methods.end)
STD.define("strcmp", STRING, STRING)(strings.compare)
STD.define("printf", ...)(lambda context, *values: None)


class _Move(Builtin):
    """Whether C++ empties the source depends on what takes it, so the source becomes unknown."""

    def run(
        self, this: Any, operands: Sequence[Any], explicit: Sequence[Any], context: Context
    ) -> Any:
        source, value = operands[0], value_of(operands[0])
        if isinstance(value, Container):
            context.writes.append(value)
            return value.moved()
        if isinstance(source, Ref) and type(value) in (str, Instance):
            context.writes.append(source.store)
            source.set(MOVED)
            return value
        return source


STD.add(move=Overloads("move", [_Move(copy, [ANYTHING], is_method=False)]))


@STD.define("make_pair", AUTO, AUTO)
def _make_pair(context: Context, *values: Any) -> object:
    return TupleType("std::pair", _types_of(values)).construct(values, context)


@STD.define("make_tuple", ...)
def _make_tuple(context: Context, *values: Any) -> object:
    return TupleType("std::tuple", _types_of(values)).construct(values, context)


@STD.define("to_string", NUMBER)
def _to_string(context: Context, number: float) -> str:
    return f"{number:f}" if isinstance(number, float) else str(int(number))


@STD.define("sqrt", NUMBER)
def _square_root(context: Context, number: float) -> object:
    return (FLOAT if FLOAT.holds(number) else DOUBLE).cast(
        math.sqrt(number) if number >= 0 else math.nan
    )


@GLOBALS.define("sqrt", NUMBER)
def _c_square_root(context: Context, number: float) -> object:
    if FLOAT.holds(number):
        raise EvaluationError("the type of this root depends on the headers; write std::sqrt")
    return _square_root(context, number)


@STD.define("min", NUMBER, NUMBER)
def _min(context: Context, one: float, other: float) -> float:
    return min(one, other)


@STD.define("max", NUMBER, NUMBER)
def _max(context: Context, one: float, other: float) -> float:
    return max(one, other)


class _Appender:
    """What `std::back_inserter` returns."""

    type = NativeType("std::back_insert_iterator")

    def __init__(self, context: Context, vector: Container) -> None:
        if vector.type.kind not in ("std::vector", "std::deque"):
            raise EvaluationError(f"cannot append to {vector.type.name}")
        self.vector = vector


STD.define("back_inserter", _CONTAINER)(_Appender)


def _write(context: Context, output: Any, values: Sequence[Any]) -> object:
    context.spend(len(values))
    if not isinstance(output, Pointer | _Appender):
        raise EvaluationError(f"cannot write through {type_of(output).name}")
    for value in values:
        if isinstance(output, _Appender):
            container_methods.push_back(context, output.vector, value)
        else:
            assign(output.target(), value, context)
            output = output.moved(1)
    return output


@STD.define("copy", POINTER, POINTER, ANYTHING)
def _copy(context: Context, first: Any, last: Any, output: Any) -> object:
    return _write(context, output, [place.get() for place in between(first, last, context)])


@STD.define("copy_n", POINTER, UINT64, ANYTHING)
def _copy_n(context: Context, first: Any, count: int, output: Any) -> object:
    return _copy(context, first, binary("+", first, count, context), output)


@STD.define("generate", POINTER, POINTER, CALLABLE)
def _generate(context: Context, first: Any, last: Any, function: Overloads) -> None:
    function = function.copy(context)
    for place in between(first, last, context):
        assign(place, value_of(function.call(None, (), context)), context)


@STD.define("transform", POINTER, POINTER, ANYTHING, CALLABLE)
def _transform(context: Context, first: Any, last: Any, output: Any, function: Overloads) -> object:
    function = function.copy(context)
    for place in between(first, last, context):
        output = _write(context, output, [value_of(function.call(None, [place], context))])
    return output


@STD.define("fill_n", ANYTHING, UINT64, ANYTHING)
def _fill_n(context: Context, output: Any, count: int, value: Any) -> object:
    context.handle(count)
    return _write(context, output, [value] * count)


@STD.define("fill", POINTER, POINTER, ANYTHING)
def _fill(context: Context, first: Any, last: Any, value: Any) -> None:
    _write(context, first, [value] * len(between(first, last, context)))


@STD.define("reverse", POINTER, POINTER)
def _reverse(context: Context, first: Any, last: Any) -> None:
    places = reversed(between(first, last, context))
    _write(context, first, [copy(place.get(), context) for place in places])


@STD.define("for_each", POINTER, POINTER, CALLABLE)
def _for_each(context: Context, first: Any, last: Any, function: Overloads) -> None:
    function = function.copy(context)
    for place in between(first, last, context):
        function.call(None, [place], context)


def _first(context: Context, first: Any, last: Any, test: Callable[[Ref], object]) -> object:
    places = enumerate(between(first, last, context))
    return next((first.moved(index) for index, place in places if truth(test(place))), last)


@STD.define("find", POINTER, POINTER, ANYTHING)
def _find(context: Context, first: Any, last: Any, value: Any) -> object:
    return _first(context, first, last, lambda place: binary("==", place.get(), value, context))


@STD.define("find_if", POINTER, POINTER, CALLABLE)
def _find_if(context: Context, first: Any, last: Any, test: Overloads) -> object:
    test = test.copy(context)
    return _first(context, first, last, lambda place: value_of(test.call(None, [place], context)))
