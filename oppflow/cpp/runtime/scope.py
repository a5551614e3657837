"""Names, and the places that they stand for."""

from collections.abc import Callable
from typing import Any

from oppflow.core.findings import quoted
from oppflow.cpp.context import EvaluationError

MOVED = object()
"""What `std::move` leaves of a string or an object."""


class Ref:
    """A place that holds a value: a variable, a field or an item."""

    __slots__ = ("key", "store")

    def __init__(self, store: Any, key: int | str = 0) -> None:
        self.store, self.key = store, key

    def get(self) -> Any:
        try:
            value = self.store[self.key]
        except LookupError:
            raise EvaluationError(
                "this refers to something that does not exist at this point"
            ) from None
        if value is MOVED:
            raise EvaluationError("this is used after std::move")
        return value

    def set(self, value: object) -> None:
        self.get()
        if isinstance(self.store, tuple):
            raise EvaluationError("this cannot be assigned to")
        self.store[self.key] = value


def value_of(operand: Any) -> Any:
    """An operand is a value, or a `Ref` when it can be assigned to."""
    return operand.get() if type(operand) is Ref else operand


def place_of(operand: object) -> Ref:
    return operand if isinstance(operand, Ref) else Ref([operand])


def constant(value: object) -> Ref:
    """A place that cannot be assigned to. The library's are shared between evaluations."""
    return Ref((value,))


class Lazy:
    """A declaration outside any function. It is evaluated when first used, if ever."""

    __slots__ = ("_make", "_place", "is_invalid", "since")

    def __init__(
        self, make: Callable[[], object], since: int = 0, is_invalid: bool = False
    ) -> None:
        self._make = make
        self._place: Ref | None = None
        self.since = since
        """The first token that can see it."""
        self.is_invalid = is_invalid
        """One declaration of this name was unreadable, so no other may be used in its place."""

    @classmethod
    def of(cls, value: object, since: int) -> "Lazy":
        """A function, template or namespace, which needs no evaluation."""
        made = cls(_circular, since)
        made._place = constant(value)
        return made

    def invalidate(self, fault: EvaluationError) -> None:
        def fail() -> object:
            raise fault

        self._make, self._place, self.is_invalid = fail, None, True

    def place(self) -> Ref:
        if self._place is None:
            make, self._make = self._make, _circular
            try:
                self._place = place_of(make())
            finally:
                self._make = make
        return self._place


def known(entry: Ref | Lazy | None) -> Any:
    """The value of a scope's entry, if that takes no evaluation."""
    return value_of(entry._place if isinstance(entry, Lazy) else entry)


def _circular() -> object:
    raise EvaluationError("this is defined in terms of itself")


class Scope:
    """A namespace, a class or a block."""

    __slots__ = ("instance", "is_local", "names", "owner", "parent", "this", "visible")

    def __init__(self, parent: "Scope | None" = None, *, is_local: bool = False) -> None:
        self.names: dict[str, Ref | Lazy] = {}
        self.parent = parent
        self.is_local = is_local
        self.visible: tuple[Scope | Lazy, ...] = ()
        """Base classes and used namespaces: the scopes whose names are visible here."""
        self.this: Any = parent and parent.this
        self.owner: Any = parent and parent.owner
        """The class whose code this is."""
        self.instance: tuple[str, ...] = parent.instance if parent else ()
        """The template arguments in force."""

    def find(self, name: str, at: int) -> Ref | None:
        """What an unqualified name means at the token `at`."""
        scope: Scope | None = self
        while scope:
            if (name in scope.names or scope.visible) and (found := scope.member(name, at)):
                if name not in scope.names and (
                    scope.instance or scope.is_local or not scope.owner
                ):
                    scope._require_no_outer(name, found, at)
                return found
            scope = scope.parent
        return None

    def _require_no_outer(self, name: str, found: Ref, at: int) -> None:
        """An outer name may hide one from `using namespace`, or from a template's base."""
        outer = self.parent
        while outer:
            own = outer.member(name, at) if name in outer.names else None
            if own and own.get() is not found.get() and not isinstance(own.get(), Scope):
                raise EvaluationError(f"{quoted(name)} may mean either of two declarations")
            outer = outer.parent

    def local(self, name: str) -> Ref | None:
        """The variable of this name in the enclosing function, if there is one."""
        if not (self.is_local and self.parent):
            return None
        entry = self.names.get(name)
        return entry if isinstance(entry, Ref) else self.parent.local(name)

    def every_name(self) -> list[str]:
        """Its own names and those of its `visible` scopes, for a spelling hint."""
        others = (other for other in self.visible if isinstance(other, Scope))
        return [name for scope in (self, *others) for name in scope.names][:1000]

    def member(self, name: str, at: int) -> Ref | None:
        """What `this_scope::name` means at the token `at`."""
        entry = self.names.get(name)
        if type(entry) is Ref:
            return entry
        scopes = [self]
        for scope in scopes:
            entry = scope.names.get(name)
            if type(entry) is Ref:
                return entry
            if type(entry) is Lazy and entry.since <= at:
                return entry.place()
            for other in scope.visible:
                visible = other.place().get() if isinstance(other, Lazy) else other
                if visible not in scopes:
                    scopes.append(visible)
        return None
