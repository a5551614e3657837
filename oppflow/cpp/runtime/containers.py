"""The types of the standard containers."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime.calls import Library, spelled
from oppflow.cpp.runtime.numbers import UINT64, EnumType, NumberType
from oppflow.cpp.runtime.scope import Ref, value_of
from oppflow.cpp.runtime.values import (
    CONSTRUCTED,
    EXACT,
    Braces,
    Container,
    Pointer,
    Rank,
    Type,
    copies,
    copy,
    decayed,
    type_of,
    worst,
)

# The scopes that `container_methods` fills.
COMMON = Library(has_methods=True)
ARRAY = Library(COMMON, has_methods=True)
VECTOR = Library(ARRAY, has_methods=True)
LOOKUP = Library(COMMON, has_methods=True)


class ContainerType(Type):
    is_ordered = True

    def __init__(self, kind: str, arguments: Sequence[Any]) -> None:
        super().__init__(f"{kind}<{', '.join(spelled(arguments))}>")
        self.kind, self.arguments = kind, arguments

    def holds(self, value: object) -> bool:
        return type(value) is Container and value.type.name == self.name


class TupleType(ContainerType):
    """A pair or a tuple."""

    def rank(self, value: Any, context: Context) -> Rank:
        is_like = isinstance(value, Braces) or isinstance(type_of(value), TupleType)
        if not is_like or len(value.items) not in (0, len(self.arguments)):
            return None
        context.spend()
        pairs = zip(self.arguments, value.items, strict=False)
        return worst(type.rank(item, context) for type, item in pairs)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        context.spend(len(self.arguments))
        values = [value_of(operand) for operand in operands]
        if not values:
            return Container(self, [type.construct((), context) for type in self.arguments])
        if len(values) == 1 < len(self.arguments) and self.rank(values[0], context) is not None:
            return self.construct(values[0].items, context)
        if len(values) != len(self.arguments):
            return super().construct(values, context)
        pairs = zip(self.arguments, values, strict=True)
        return Container(self, [type.convert(value, context) for type, value in pairs])


class SequenceType(ContainerType):
    """A vector or an initializer list, and the base of everything that has elements."""

    scope = VECTOR

    def __init__(self, kind: str, element: Type, *more: Any) -> None:
        super().__init__(kind, (element, *more))
        self.element = element

    def rank(self, value: Any, context: Context) -> Rank:
        if isinstance(value, Braces):
            rank = self._element_rank(value.items, context)
            if self.kind == "std::initializer_list":
                return rank
            # A vector needs a constructor, so `f({x})` prefers an `f` that takes `x` itself.
            return CONSTRUCTED if rank is not None or self._source(value.items, context) else None
        if self.holds(value):
            return EXACT
        is_list = isinstance(value, Container) and value.type.kind == "std::initializer_list"
        return CONSTRUCTED if is_list and value.type.element.name == self.element.name else None

    def from_braces(self, braces: Braces, context: Context) -> Any:
        """Items are elements if they can be; else `{3, x}` means `(3, x)`, three times `x`."""
        items = braces.items
        if self._are_elements(items):
            context.handle(len(items))
            return self.filled(items[:], context)
        if self._element_rank(items, context) is None and self._source(items, context):
            return self.construct(items, context)
        return self.filled(self.converted(items, context), context)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        values = [value_of(operand) for operand in operands]
        if len(values) == 1 and isinstance(values[0], Braces):
            return self.from_braces(values[0], context)
        if source := self._source(values, context):
            return self.filled(self.converted(source(), context), context)
        return super().construct(values, context)

    def filled(self, elements: list[Any], context: Context) -> Container:
        return Container(self, elements)

    def converted(self, values: Sequence[Any], context: Context) -> list[Any]:
        context.handle(len(values))
        if self._are_elements(values):
            return list(values)
        context.spend(len(values))
        return [self.element.convert(value, context) for value in values]

    def repeated(self, count: int, value: Any, context: Context) -> list[Any]:
        """`value` may be empty braces, for the element's default."""
        context.handle(count)
        return copies([self.element.convert(value, context)] * count, context) if count else []

    def _are_elements(self, values: Sequence[Any]) -> bool:
        element = self.element
        return isinstance(element, NumberType) and {*map(type, values)} <= {element.value_class}

    def _element_rank(self, values: Sequence[Any], context: Context) -> Rank:
        context.spend(len(values))
        return worst(self.element.rank(value, context) for value in values)

    def _source(self, values: Sequence[Any], context: Context) -> Callable[[], list[Any]] | None:
        """What lists the elements, if a constructor takes these arguments."""
        match [decayed(value) for value in values]:
            case []:
                return list
            case [Braces() as inner] if self.rank(inner, context) is not None:
                return lambda: self.from_braces(inner, context).items
            case [Container() as other] if self.rank(other, context) is not None:
                return lambda: other.items
            case [Pointer() as first, Pointer() as last]:
                return lambda: [place.get() for place in between(first, last, context)]
            case [int(count), *rest] if len(rest) <= 1:
                value = rest[0] if rest else Braces([])
                if self.element.rank(value, context) is not None:
                    return lambda: self.repeated(UINT64.cast(count), value, context)
        return None


class ArrayType(SequenceType):
    """`std::array`, or a built-in array, whose kind is "[]" and whose length may be left open."""

    scope = ARRAY

    def __init__(self, kind: str, element: Type, length: int | None) -> None:
        super().__init__(kind, element, *(() if length is None else (length,)))
        self._length = length
        self.size = length * element.size if length and element.size else None

    def rank(self, value: Any, context: Context) -> Rank:
        if isinstance(value, Braces):
            return self._element_rank(self._unwrapped(value).items, context)
        return EXACT if self.holds(value) else None

    def from_braces(self, braces: Braces, context: Context) -> Any:
        if len(braces.items) == 1 and self.holds(braces.items[0]):
            return copy(braces.items[0], context)
        return self.filled(self.converted(self._unwrapped(braces).items, context), context)

    def filled(self, elements: list[Any], context: Context) -> Container:
        if self._length is None:
            return Container(ArrayType(self.kind, self.element, len(elements)), elements)
        if len(elements) > self._length:
            raise EvaluationError(f"{len(elements)} items do not fit in {self.name}")
        rest = self.repeated(self._length - len(elements), Braces([]), context)
        return Container(self, elements + rest)

    def _unwrapped(self, braces: Braces) -> Braces:
        """`std::array` wraps a built-in array, which may have braces of its own."""
        match braces.items:
            case [Braces() as inner] if self.kind != "[]":
                return inner
        return braces


class LookupType(SequenceType):
    """A map or a set: its elements, sorted by key."""

    scope = LOOKUP

    def __init__(self, kind: str, key: Type, mapped: Type | None = None) -> None:
        super().__init__(kind, TupleType("std::pair", (key, mapped)) if mapped else key)
        self.key, self.mapped = key, mapped
        self.is_ordered = "unordered" not in kind and key.name != "const char *"

    def filled(self, elements: list[Any], context: Context) -> Container:
        # The first element with a key wins.
        by_key = {self._key_of(element, context): element for element in reversed(elements)}
        return Container(self, [by_key[key] for key in sorted(by_key)])

    def _key_of(self, element: Any, context: Context) -> Any:
        return comparable(element.items[0] if self.mapped else element, context)

    def search(self, table: Container, key: Any, context: Context) -> tuple[int, bool]:
        """Where the key belongs, and whether it is there."""
        context.spend(len(table.items).bit_length())
        wanted = comparable(self.key.convert(key, context), context)
        index = bisect_left(table.items, wanted, key=lambda item: self._key_of(item, context))
        return index, index < len(table.items) and self._key_of(
            table.items[index], context
        ) == wanted


def comparable(value: Any, context: Context, sign: str = "<") -> Any:
    """A Python value that compares as the C++ one does."""
    if isinstance(type := type_of(value), EnumType | ContainerType):
        for refuse in context.overloads.get("==" if sign in ("==", "!=") else "<", ()):
            refuse(type)
    if isinstance(value, float) and math.isnan(value):
        raise EvaluationError("cannot compare containers that hold NaN")
    if isinstance(value, Container):
        context.spend(len(value.items))
        return tuple(comparable(item, context, sign) for item in value.items)
    if not isinstance(value, int | float | str):
        raise EvaluationError(f"cannot compare values of {type_of(value).name}")
    return value


def between(first: Any, last: Any, context: Context) -> list[Ref]:
    if not (isinstance(first, Pointer) and isinstance(last, Pointer)):
        raise EvaluationError("a range needs two iterators")
    count = first.distance_to(last)
    if count < 0:
        raise EvaluationError("this range ends before it begins")
    context.handle(count)
    context.spend(count)
    return [first.moved(offset).target() for offset in range(count)]
