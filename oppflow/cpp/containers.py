"""The types of the standard containers, and their methods."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from oppflow.core.findings import quoted
from oppflow.cpp.calls import ANYTHING, Library, spelled
from oppflow.cpp.context import Context, Fault
from oppflow.cpp.numbers import UINT64, NumberType
from oppflow.cpp.scope import Ref, value_of
from oppflow.cpp.values import (
    CONSTRUCTED,
    EXACT,
    POINTER,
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

_COMMON = Library(has_methods=True)
_ARRAY = Library(_COMMON, has_methods=True)
_VECTOR = Library(_ARRAY, has_methods=True)
_LOOKUP = Library(_COMMON, has_methods=True)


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

    scope = _VECTOR

    def __init__(self, kind: str, element: Type, *more: Any) -> None:
        super().__init__(kind, (element, *more))
        self.element = element

    def rank(self, value: Any, context: Context) -> Rank:
        if isinstance(value, Braces):
            rank = self._element_rank(value.items, context)
            return CONSTRUCTED if rank is None and self._source(value.items, context) else rank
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

    scope = _ARRAY

    def __init__(self, kind: str, element: Type, length: int | None) -> None:
        super().__init__(kind, element, *(() if length is None else (length,)))
        self._length = length
        self.size = length and element.size and length * element.size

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
            raise Fault(f"{len(elements)} items do not fit in {self.name}")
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

    scope = _LOOKUP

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


def comparable(value: Any, context: Context) -> Any:
    """A Python value that compares as the C++ one does."""
    if isinstance(value, Container):
        context.spend(len(value.items))
        return tuple(comparable(item, context) for item in value.items)
    if not isinstance(value, int | float | str):
        raise Fault(f"cannot compare values of {type_of(value).name}")
    return value


def between(first: Any, last: Any, context: Context) -> list[Ref]:
    if not (isinstance(first, Pointer) and isinstance(last, Pointer)):
        raise Fault("a range needs two iterators")
    count = first.distance_to(last)
    if count < 0:
        raise Fault("this range ends before it begins")
    context.handle(count)
    context.spend(count)
    return [first.moved(offset).target() for offset in range(count)]


def subscript(context: Context, container: Container, key: Any) -> Ref:
    if isinstance(container.type, LookupType):
        _add(context, container, key, Braces([]))
        return _value_at(context, container, key)
    return _at(context, container, UINT64.convert(key, context))


@_COMMON.define("size")
def size(context: Context, container: Container) -> object:
    return UINT64.cast(len(container.items))


@_COMMON.define("empty")
def _empty(context: Context, container: Container) -> bool:
    return not container.items


@_COMMON.define("begin cbegin")
@_ARRAY.define("data")
def begin(context: Context, container: Container) -> Pointer:
    return container.iterator(0)


@_COMMON.define("end cend")
def end(context: Context, container: Container) -> Pointer:
    return container.iterator(len(container.items))


@_ARRAY.define("front")
@_ARRAY.define("at", UINT64)
def _at(context: Context, sequence: Container, index: int = 0) -> Ref:
    return sequence.iterator(index).target()


@_ARRAY.define("back")
def _back(context: Context, sequence: Container) -> Ref:
    return _at(context, sequence, len(sequence.items) - 1)


@_ARRAY.define("fill", ANYTHING)
def _fill(context: Context, array: Container, value: Any) -> None:
    array.items[:] = array.type.repeated(len(array.items), value, context)


@_VECTOR.define("reserve", UINT64)
@_VECTOR.define("shrink_to_fit")
def _reserve(context: Context, vector: Container, count: int = 0) -> None:
    pass


@_VECTOR.define("push_back", ANYTHING)
def push_back(context: Context, vector: Container, value: Any) -> None:
    context.fit(len(vector.items) + 1)
    vector.items.append(vector.type.element.convert(value, context))


@_VECTOR.define("emplace_back", ...)
def _emplace_back(context: Context, vector: Container, *values: Any) -> Ref:
    push_back(context, vector, vector.type.element.construct(values, context))
    return _back(context, vector)


@_VECTOR.define("pop_back")
def _pop_back(context: Context, vector: Container) -> None:
    _back(context, vector)
    vector.items.pop()


@_VECTOR.define("clear")
@_VECTOR.define("assign", ...)
def _assign(context: Context, vector: Container, *values: Any) -> None:
    vector.items[:] = vector.type.construct(values, context).items


@_VECTOR.define("resize", UINT64)
@_VECTOR.define("resize", UINT64, ANYTHING)
def _resize(context: Context, vector: Container, count: int, value: Any = None) -> None:
    context.fit(count)
    missing = max(count - len(vector.items), 0)
    filler = Braces([]) if value is None else value
    vector.items[count:] = vector.type.repeated(missing, filler, context)


@_VECTOR.define("insert", POINTER, ANYTHING)
@_VECTOR.define("insert", POINTER, ANYTHING, ANYTHING)
def _insert(context: Context, vector: Container, position: Any, *values: Any) -> Pointer:
    if len(values) == 1 and vector.type.element.rank(values[0], context) is not None:
        # Braces that could be one element or several are several.
        is_list = isinstance(values[0], Braces) and vector.type.rank(values[0], context) is not None
        values = values if is_list else (Braces([*values]),)
    return _splice(
        context, vector, position, position, vector.type.construct(values, context).items
    )


@_VECTOR.define("erase", POINTER)
@_VECTOR.define("erase", POINTER, POINTER)
def _erase(context: Context, vector: Container, first: Any, last: Any = None) -> Pointer:
    return _splice(context, vector, first, last or (first and first.moved(1)), [])


def _splice(context: Context, vector: Container, first: Any, last: Any, new: list[Any]) -> Pointer:
    if not all(isinstance(p, Pointer) and p.store is vector.items for p in (first, last)):
        raise Fault("this iterator belongs to another container")
    if not 0 <= first.key <= last.key <= len(vector.items):
        raise Fault("this iterator is outside its container")
    context.fit(len(vector.items) + len(new))
    context.handle(len(vector.items) - first.key)
    vector.items[first.key : last.key] = new
    return vector.iterator(first.key)


@_LOOKUP.define("find", ANYTHING)
def _find(context: Context, table: Container, key: Any) -> Pointer:
    index, found = table.type.search(table, key, context)
    return table.iterator(index if found else len(table.items))


@_LOOKUP.define("count contains", ANYTHING)
def _count(context: Context, table: Container, key: Any) -> object:
    return UINT64.cast(table.type.search(table, key, context)[1])


@_LOOKUP.define("at", ANYTHING)
def _value_at(context: Context, table: Container, key: Any) -> Ref:
    index, found = table.type.search(table, key, context)
    if not (found and table.type.mapped):
        raise Fault(f"the map has no key {quoted(comparable(key, context))}")
    return Ref(table.items[index].items, 1)


@_LOOKUP.define("insert", ANYTHING)
@_LOOKUP.define("emplace", ...)
def _add(context: Context, table: Container, *values: Any) -> None:
    element = table.type.element.construct(values, context)
    key = element.items[0] if table.type.mapped else element
    index, found = table.type.search(table, key, context)
    if not found:
        context.handle(len(table.items) + 1)
        # A new list, so that older iterators keep pointing at their elements.
        table.items = [*table.items[:index], element, *table.items[index:]]
