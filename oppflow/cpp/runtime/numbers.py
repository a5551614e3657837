"""Numbers and enums, with the widths and conversions of 64-bit Linux."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime.scope import Scope, value_of
from oppflow.cpp.runtime.values import CONVERTED, PLAIN_TYPES, PROMOTED, Rank, Type, type_of


class NumberType(Type):
    size: int
    lowest: float
    highest: float

    def __init__(self, name: str, size: int, base: type, is_plain: bool) -> None:
        super().__init__(name)
        self.size = size
        self.value_class: Any = base if is_plain else type(name, (base,), {"type": self})
        if is_plain:
            PLAIN_TYPES[base] = self

    def cast(self, value: float) -> Any:
        return self.value_class(value)

    def holds(self, value: object) -> bool:
        return type(value) is self.value_class

    def rank(self, value: Any, context: Context) -> Rank:
        if self.holds(value) or not isinstance(value, int | float):
            return super().rank(value, context)
        source = _number_type(value)
        if isinstance(source, EnumType) and source.is_scoped:
            return None
        is_underlying = isinstance(source, EnumType) and source.underlying is self
        is_promoted = _promoted(source) is self or (self, source) == (DOUBLE, FLOAT)
        return PROMOTED if is_promoted or is_underlying else CONVERTED

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        value = value_of(operands[0]) if operands else 0
        if len(operands) <= 1 and isinstance(value, int | float):
            return self.cast(value)
        return super().construct(operands, context)


class IntegerType(NumberType):
    lowest: int
    highest: int

    def __init__(self, name: str, size: int, is_signed: bool, is_plain: bool = False) -> None:
        super().__init__(name, size, int, is_plain)
        self.lowest = -(1 << 8 * size - 1) if is_signed else 0
        self.highest = self.lowest + (1 << 8 * size) - 1

    def cast(self, value: float) -> Any:
        if isinstance(value, float) and not self.lowest - 1 < value < self.highest + 1:
            raise EvaluationError(f"{value:g} does not fit in {self.name}")
        return self.value_class((int(value) - self.lowest) % (1 << 8 * self.size) + self.lowest)


class EnumType(IntegerType):
    def __init__(
        self, name: str, underlying: IntegerType, scope: Scope, is_scoped: bool = False
    ) -> None:
        super().__init__(name, underlying.size, underlying.lowest < 0)
        self.scope, self.underlying, self.is_scoped = scope, underlying, is_scoped

    def rank(self, value: Any, context: Context) -> Rank:
        return Type.rank(self, value, context)


class _Float(NumberType):
    def cast(self, value: float) -> Any:
        if isinstance(value, int) and (spare := abs(value).bit_length() - 53) > 0:
            # Keeping a trace of the lost bits stops the step through double from rounding twice.
            value = (value >> spare | bool(value % (1 << spare))) << spare
        try:
            return self.value_class(struct.unpack("f", struct.pack("f", value))[0])
        except OverflowError:
            return self.value_class(math.copysign(math.inf, value))


BOOL = NumberType("bool", 1, bool, is_plain=True)
DOUBLE = NumberType("double", 8, float, is_plain=True)
FLOAT = _Float("float", 4, float, is_plain=False)
CHAR = IntegerType("char", 1, is_signed=True)
INT = IntegerType("int", 4, is_signed=True, is_plain=True)
INTEGERS = {
    name: INT if name == "int32_t" else IntegerType(name, size, is_signed=not sign)
    for size in (1, 2, 4, 8)
    for sign in ("", "u")
    for name in [f"{sign}int{8 * size}_t"]
}
UINT32, INT64, UINT64 = INTEGERS["uint32_t"], INTEGERS["int64_t"], INTEGERS["uint64_t"]
LONG_LONG = IntegerType("long long", 8, is_signed=True)
UNSIGNED_LONG_LONG = IntegerType("unsigned long long", 8, is_signed=False)

_BY_RANK = [INT, UINT32, INT64, UINT64, LONG_LONG, UNSIGNED_LONG_LONG, FLOAT, DOUBLE]

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _quotient(left: int, right: int) -> int:
    """C++ rounds towards zero."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_ON_FLOATS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_ON_INTEGERS = _ON_FLOATS | {
    "/": _quotient,
    "%": lambda left, right: left - right * _quotient(left, right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}


def arithmetic(sign: str, left: float, right: float) -> Any:
    is_shift = sign in ("<<", ">>")
    type = common(_number_type(left), INT if is_shift else _number_type(right))
    if not is_shift:
        left, right = type.cast(left), type.cast(right)
    if sign in COMPARISONS:
        return COMPARISONS[sign](left, right)
    operations = _ON_INTEGERS if isinstance(left + right, int) else _ON_FLOATS
    if sign not in operations:
        raise EvaluationError(f'"{sign}" takes integers')
    if sign in ("/", "%") and not right:
        raise EvaluationError("division by zero")
    if is_shift and not 0 <= right < 8 * type.size:
        raise EvaluationError(f"cannot shift {type.name} by {right}")
    result = operations[sign](left, right)
    if (
        type in (INT, INT64, LONG_LONG)
        and not is_shift
        and not type.lowest <= result <= type.highest
    ):
        raise EvaluationError(f"the result overflows {type.name}")
    return type.cast(result)


def common(one: NumberType, other: NumberType) -> NumberType:
    """The type in which C++ computes with the two."""
    types = {_promoted(one), _promoted(other)}
    return UNSIGNED_LONG_LONG if types == {UINT64, LONG_LONG} else max(types, key=_BY_RANK.index)


def _number_type(value: float) -> NumberType:
    type = type_of(value)
    assert isinstance(type, NumberType)
    return type


def _promoted(type: NumberType) -> NumberType:
    type = type.underlying if isinstance(type, EnumType) else type
    return type if type in _BY_RANK else INT
