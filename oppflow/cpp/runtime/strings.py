"""Strings. `std::string` and `const char *` share their values, which are Python's `str`."""

from collections.abc import Sequence
from typing import Any

from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime.calls import Library
from oppflow.cpp.runtime.numbers import CHAR, UINT64
from oppflow.cpp.runtime.scope import value_of
from oppflow.cpp.runtime.values import PLAIN_TYPES, Type

_METHODS = Library(has_methods=True)
_NOT_FOUND = UINT64.cast(-1)
_METHODS.add(npos=_NOT_FOUND)


class _String(Type):
    scope = _METHODS

    def holds(self, value: object) -> bool:
        return isinstance(value, str)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        return super().construct(operands, context) if operands else ""


class _CString(Type):
    size = 8

    def holds(self, value: object) -> bool:
        return value is None or isinstance(value, str)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        return super().construct(operands, context) if operands else None


STRING = PLAIN_TYPES[str] = _String("std::string")
C_STRING = _CString("const char *")


def joined(left: object, right: object, context: Context) -> str | None:
    """`left + right`, if those are strings or characters."""
    a, b = (chr(value_of(side) % 256) if CHAR.holds(side) else side for side in (left, right))
    if not (isinstance(a, str) and isinstance(b, str)):
        return None
    context.handle(len(a) + len(b))
    return a + b


def encoded(text: str, context: Context) -> bytes:
    """C++ counts bytes."""
    context.handle(len(text))
    return text.encode()


@_METHODS.define("c_str data GetString")
def _itself(context: Context, text: str) -> str:
    return text


@_METHODS.define("size length")
def _size(context: Context, text: str) -> object:
    return UINT64.cast(len(encoded(text, context)))


@_METHODS.define("empty")
def _empty(context: Context, text: str) -> bool:
    return not text


@_METHODS.define("compare", STRING)
def compare(context: Context, text: str, other: str) -> int:
    context.handle(len(text))
    return (text > other) - (text < other)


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
