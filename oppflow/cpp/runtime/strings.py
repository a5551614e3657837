"""Strings. A `std::string` is a Python `str`, and a `const char *` is `Characters`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec import Struct

from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime.calls import Library
from oppflow.cpp.runtime.numbers import CHAR, UINT64
from oppflow.cpp.runtime.scope import value_of
from oppflow.cpp.runtime.values import CONSTRUCTED, PLAIN_TYPES, Rank, Type

_METHODS = Library(has_methods=True)
_NOT_FOUND = UINT64.cast(-1)
_METHODS.add(npos=_NOT_FOUND)


class _String(Type):
    scope = _METHODS

    def holds(self, value: object) -> bool:
        return type(value) is str

    def rank(self, value: Any, context: Context) -> Rank:
        return CONSTRUCTED if type(value) is Characters else super().rank(value, context)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        if len(operands) == 1 and isinstance(text := value_of(operands[0]), str):
            return str(text)
        return super().construct(operands, context) if operands else ""


class _CString(Type):
    def __init__(self, name: str, size: int | None) -> None:
        super().__init__(name)
        self.size = size

    def holds(self, value: object) -> bool:
        return value is None or type(value) is Characters

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        return super().construct(operands, context) if operands else None


STRING = PLAIN_TYPES[str] = _String("std::string")
C_STRING = _CString("const char *", 8)
CHAR_ARRAY = _CString("char []", None)


class Characters(str):
    """A string literal, a `const char *` or an array of `char`."""

    __slots__ = ()
    type = C_STRING


class Ordering(Struct, frozen=True):
    """What `strcmp` returns. C++ defines only its sign, so it can only be compared with 0."""

    sign: int
    type: ClassVar = Type("the result of a comparison")


def joined(left: object, right: object, context: Context) -> str | None:
    """`left + right`, if those are strings or characters."""
    a, b = (chr(value_of(side) % 256) if CHAR.holds(side) else side for side in (left, right))
    if not (isinstance(a, str) and isinstance(b, str)) or str not in (type(left), type(right)):
        return None
    if any(CHAR.holds(side) and value_of(side) <= 0 for side in (left, right)):
        raise EvaluationError("only ASCII characters other than null can be added to a string")
    context.handle(len(a) + len(b))
    return a + b


def encoded(text: str, context: Context) -> bytes:
    """C++ counts bytes."""
    context.handle(len(text))
    return text.encode()


@_METHODS.define("c_str data GetString")
def _itself(context: Context, text: str) -> str:
    return Characters(text)


@_METHODS.define("size length")
def _size(context: Context, text: str) -> object:
    return UINT64.cast(len(encoded(text, context)))


@_METHODS.define("empty")
def _empty(context: Context, text: str) -> bool:
    return not text


@_METHODS.define("compare", STRING)
def compare(context: Context, text: str, other: str) -> Ordering:
    context.handle(len(text))
    return Ordering((text > other) - (text < other))


@_METHODS.define("find", STRING)
def _find(context: Context, text: str, part: str) -> object:
    return UINT64.cast(encoded(text, context).find(part.encode()))


@_METHODS.define("substr", UINT64)
@_METHODS.define("substr", UINT64, UINT64)
def _substring(context: Context, text: str, start: int, count: int = _NOT_FOUND) -> str:
    context.handle(len(text))
    if start > len(text) or not text.isascii():
        raise EvaluationError("substr needs ASCII text, and a start inside it")
    return text[start : start + count]
