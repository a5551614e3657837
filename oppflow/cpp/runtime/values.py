"""Values and their types.

Numbers and strings are Python's own, or subclasses that know their C++ type. Everything else is
mutable, and is copied wherever C++ copies it.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NoReturn, Self

from oppflow.cpp.context import Context, EvaluationError, Excess
from oppflow.cpp.runtime.scope import Ref, Scope, place_of, value_of

MAX_TYPE_NAME = 2_000

# How well a value fits a type. Overload resolution prefers the lowest sum.
EXACT, PROMOTED, CONVERTED, CONSTRUCTED = range(4)
Rank = int | None


class Type:
    """The defaults suit a type that accepts only its own values."""

    scope = Scope()
    """Its members."""
    size: int | None = None

    def __init__(self, name: str) -> None:
        if len(name) > MAX_TYPE_NAME:
            raise Excess(f"the name of a type has more than {MAX_TYPE_NAME:,} characters")
        self.name = name

    def holds(self, value: object) -> bool:
        """Whether a reference to this type can refer to the value itself."""
        return type_of(value).name == self.name

    def rank(self, value: Any, context: Context) -> Rank:
        """None when there is no implicit conversion."""
        if isinstance(value, Braces) and len(value.items) <= 1:
            return self.rank(value.items[0], context) if value.items else EXACT
        return EXACT if self.holds(value) else None

    def convert(self, value: Any, context: Context) -> Any:
        """A new value, as `T x = value` makes it."""
        if type(value) is Braces:
            return self.from_braces(value, context)
        if self.holds(value):
            return copy(value, context)
        if self.rank(value, context) is None:
            raise EvaluationError(f"cannot convert {type_of(value).name} to {self.name}")
        return self.construct([value], context)

    def from_braces(self, braces: "Braces", context: Context) -> Any:
        if len(braces.items) == 1 and self.holds(braces.items[0]):
            return copy(braces.items[0], context)
        return self.construct(braces.operands, context)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        """A new value, as `T(operands)` makes it."""
        if len(operands) == 1 and self.holds(value := value_of(operands[0])):
            return copy(value, context)
        raise EvaluationError(f"cannot make {self.name} from ({listed(operands)})")

    def bind(self, operand: Any, context: Context) -> Ref:
        """The place that `T& x = operand` refers to."""
        value = value_of(operand)
        return place_of(operand) if self.holds(value) else Ref([self.convert(value, context)])


class Mutable:
    """A value with parts that can change."""

    __slots__ = ()

    def copy(self, context: Context) -> Self:
        raise EvaluationError(f"cannot copy {type_of(self).name}")


class Braces:
    """A brace list, before it meets the type that gives it meaning."""

    __slots__ = ("designators", "items", "operands")
    type = Type("a brace list")

    def __init__(
        self, items: list[Any], operands: Sequence[Any] = (), designators: tuple[str, ...] = ()
    ) -> None:
        self.items, self.designators = items, designators
        self.operands = operands or items
        """The items as places, where they have one, for a reference to bind to."""


class _Void(Type):
    def construct(self, operands: Sequence[Any], context: Context) -> None:
        return None


class _Pointer(Type):
    size = 8

    def holds(self, value: object) -> bool:
        return value is None or isinstance(value, Pointer) or type_of(value) is FUNCTION

    def rank(self, value: Any, context: Context) -> Rank:
        return super().rank(decayed(value), context)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        values = [decayed(value_of(operand)) for operand in operands]
        return super().construct(values, context) if values else None


VOID = _Void("void")
FUNCTION = Type("a function")
POINTER = _Pointer("a pointer")
_NOT_A_VALUE = Type("a type or namespace")


class Pointer:
    """A pointer or an iterator. One to a lone variable has no neighbours."""

    __slots__ = ("is_ordered", "key", "store")
    type = POINTER

    def __init__(self, store: Any, key: Any, is_ordered: bool = True) -> None:
        self.store, self.key, self.is_ordered = store, key, is_ordered

    def target(self) -> Ref:
        if isinstance(self.key, int) and not 0 <= self.key < len(self.store):
            raise EvaluationError(f"index {self.key} is outside a container of {len(self.store)}")
        return Ref(self.store, self.key)

    def moved(self, distance: int) -> "Pointer":
        return Pointer(self.store, self._index() + distance)

    def is_at(self, other: "Pointer") -> bool:
        if self.store is not other.store:
            raise EvaluationError(
                "these iterators belong to different containers, or to one that changed"
            )
        return bool(self.key == other.key)

    def distance_to(self, other: "Pointer") -> int:
        return 0 if self.is_at(other) else other._index() - self._index()

    def _index(self) -> int:
        if not self.is_ordered:
            raise EvaluationError("the order of an unordered container depends on the compiler")
        if not isinstance(self.key, int):
            raise EvaluationError("this does not point into a container")
        return self.key


class Bits(list[Any]):
    """The items of a `std::vector<bool>`, for which `auto` makes a reference and not a copy."""


class Container(Mutable):
    """A vector, array, pair, tuple, map or set."""

    __slots__ = ("items", "type")

    def __init__(self, type: Any, items: list[Any]) -> None:
        self.type = type
        self.items = Bits(items) if type.name == "std::vector<bool>" else items

    def __getattr__(self, name: str) -> NoReturn:
        """Reached for `items` only once `moved` has taken them."""
        if name == "items":
            raise EvaluationError(f"this {self.type.name} is used after std::move")
        raise AttributeError(name)

    def moved(self) -> Self:
        """Whether C++ empties this one depends on `const`, so its items become unknown."""
        taker = type(self)(self.type, self.items)
        del self.items
        return taker

    def copy(self, context: Context) -> Self:
        return type(self)(self.type, copies(self.items, context))

    def is_like(self, other: "Container") -> bool:
        """Whether it still has items, and as many as the other."""
        with suppress(EvaluationError):
            return len(self.items) == len(other.items)
        return False

    def iterator(self, index: int) -> Pointer:
        return Pointer(self.items, index, self.type.is_ordered)


PLAIN_TYPES: dict[type, Type] = {type(None): POINTER}
"""The C++ type of each Python class that cannot carry it."""


def type_of(value: Any) -> Type:
    return PLAIN_TYPES.get(type(value)) or getattr(value, "type", _NOT_A_VALUE)


def copy(value: Any, context: Context) -> Any:
    return value.copy(context) if isinstance(value, Mutable) else value


def copies(values: Sequence[Any], context: Context) -> list[Any]:
    context.handle(len(values))
    return [value.copy(context) if isinstance(value, Mutable) else value for value in values]


def decayed(value: Any) -> Any:
    """A built-in array is a pointer to its first item wherever one is wanted."""
    is_array = isinstance(value, Container) and value.type.kind == "[]"
    return value.iterator(0) if is_array else value


def worst(ranks: Iterable[Rank]) -> Rank:
    result = EXACT
    for rank in ranks:
        if rank is None:
            return None
        result = max(result, rank)
    return result


def listed(operands: Iterable[object]) -> str:
    """The types of a call's arguments, for a message."""
    return ", ".join(type_of(value_of(operand)).name for operand in operands)[:200]
