"""The methods of the standard containers."""

from typing import Any

from oppflow.core.findings import quoted
from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime.calls import ANYTHING
from oppflow.cpp.runtime.containers import ARRAY, COMMON, LOOKUP, VECTOR, LookupType, comparable
from oppflow.cpp.runtime.numbers import UINT64
from oppflow.cpp.runtime.scope import Ref
from oppflow.cpp.runtime.values import (
    POINTER,
    Braces,
    Container,
    Pointer,
)


def subscript(context: Context, container: Container, key: Any) -> Ref:
    if isinstance(container.type, LookupType):
        _add(context, container, key, Braces([]))
        return _value_at(context, container, key)
    return _at(context, container, UINT64.convert(key, context))


@COMMON.define("size")
def size(context: Context, container: Container) -> object:
    return UINT64.cast(len(container.items))


@COMMON.define("empty")
def _empty(context: Context, container: Container) -> bool:
    return not container.items


@COMMON.define("begin cbegin")
@ARRAY.define("data")
def begin(context: Context, container: Container) -> Pointer:
    return container.iterator(0)


@COMMON.define("end cend")
def end(context: Context, container: Container) -> Pointer:
    return container.iterator(len(container.items))


@ARRAY.define("front")
@ARRAY.define("at", UINT64)
def _at(context: Context, sequence: Container, index: int = 0) -> Ref:
    return sequence.iterator(index).target()


@ARRAY.define("back")
def _back(context: Context, sequence: Container) -> Ref:
    return _at(context, sequence, len(sequence.items) - 1)


@ARRAY.define("fill", ANYTHING)
def _fill(context: Context, array: Container, value: Any) -> None:
    context.writes.append(array.items)
    array.items[:] = array.type.repeated(len(array.items), value, context)


@VECTOR.define("reserve", UINT64)
@VECTOR.define("shrink_to_fit")
def _reserve(context: Context, vector: Container, count: int = 0) -> None:
    pass


@VECTOR.define("push_back", ANYTHING)
def push_back(context: Context, vector: Container, value: Any) -> None:
    context.fit(len(vector.items) + 1)
    context.writes.append(vector)
    vector.items.append(vector.type.element.convert(value, context))


@VECTOR.define("emplace_back", ...)
def _emplace_back(context: Context, vector: Container, *values: Any) -> Ref:
    push_back(context, vector, vector.type.element.construct(values, context))
    return _back(context, vector)


@VECTOR.define("pop_back")
def _pop_back(context: Context, vector: Container) -> None:
    _back(context, vector)
    context.writes.append(vector)
    vector.items.pop()


@VECTOR.define("clear")
@VECTOR.define("assign", ...)
def _assign(context: Context, vector: Container, *values: Any) -> None:
    context.writes.append(vector)
    vector.items = vector.type.construct(values, context).items


@VECTOR.define("resize", UINT64)
@VECTOR.define("resize", UINT64, ANYTHING)
def _resize(context: Context, vector: Container, count: int, value: Any = None) -> None:
    context.fit(count)
    missing = max(count - len(vector.items), 0)
    filler = Braces([]) if value is None else value
    context.writes.append(vector)
    vector.items[count:] = vector.type.repeated(missing, filler, context)


@VECTOR.define("insert", POINTER, ANYTHING)
@VECTOR.define("insert", POINTER, ANYTHING, ANYTHING)
def _insert(context: Context, vector: Container, position: Any, *values: Any) -> Pointer:
    if len(values) == 1 and vector.type.element.rank(values[0], context) is not None:
        # Braces that could be one element or several are several.
        is_list = isinstance(values[0], Braces) and vector.type.rank(values[0], context) is not None
        values = values if is_list else (Braces([*values]),)
    return _splice(
        context, vector, position, position, vector.type.construct(values, context).items
    )


@VECTOR.define("erase", POINTER)
@VECTOR.define("erase", POINTER, POINTER)
def _erase(context: Context, vector: Container, first: Any, last: Any = None) -> Pointer:
    return _splice(context, vector, first, last or (first and first.moved(1)), [])


def _splice(context: Context, vector: Container, first: Any, last: Any, new: list[Any]) -> Pointer:
    if not all(isinstance(p, Pointer) and p.store is vector.items for p in (first, last)):
        raise EvaluationError("this iterator belongs to another container")
    if not 0 <= first.key <= last.key <= len(vector.items):
        raise EvaluationError("this iterator is outside its container")
    context.fit(len(vector.items) + len(new))
    context.handle(len(vector.items) - first.key)
    context.writes.append(vector)
    vector.items[first.key : last.key] = new
    return vector.iterator(first.key)


@LOOKUP.define("find", ANYTHING)
def _find(context: Context, table: Container, key: Any) -> Pointer:
    index, found = table.type.search(table, key, context)
    return table.iterator(index if found else len(table.items))


@LOOKUP.define("count contains", ANYTHING)
def _count(context: Context, table: Container, key: Any) -> object:
    return UINT64.cast(table.type.search(table, key, context)[1])


@LOOKUP.define("at", ANYTHING)
def _value_at(context: Context, table: Container, key: Any) -> Ref:
    index, found = table.type.search(table, key, context)
    if not (found and table.type.mapped):
        raise EvaluationError(f"the map has no key {quoted(comparable(key, context))}")
    return Ref(table.items[index].items, 1)


@LOOKUP.define("insert", ANYTHING)
@LOOKUP.define("emplace", ...)
def _add(context: Context, table: Container, *values: Any) -> None:
    element = table.type.element.construct(values, context)
    key = element.items[0] if table.type.mapped else element
    index, found = table.type.search(table, key, context)
    if not found:
        context.handle(len(table.items) + 1)
        context.writes.append(table)
        old, table.items = table.items, [*table.items[:index], element, *table.items[index:]]
        # Older iterators would step over the new element, so they are made to fail.
        old.clear()
