"""Functions as values, the choice between overloads, and functions written in Python."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from oppflow.core.findings import quoted
from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime.numbers import BOOL, NumberType
from oppflow.cpp.runtime.scope import Ref, Scope, constant, value_of
from oppflow.cpp.runtime.values import (
    CONSTRUCTED,
    CONVERTED,
    EXACT,
    FUNCTION,
    POINTER,
    Braces,
    Container,
    Mutable,
    Rank,
    Type,
    copies,
    copy,
    decayed,
    listed,
    type_of,
)

Implementation = TypeVar("Implementation", bound=Callable[..., object])


class Function(ABC):
    is_virtual = False

    def mutable_references(self, count: int) -> frozenset[int]:
        """Which of its first parameters are references that are not `const`."""
        return frozenset()

    def copy(self, context: Context) -> "Function":
        """Only a lambda has anything to copy."""
        return self

    @abstractmethod
    def takes(self, count: int) -> bool: ...

    @abstractmethod
    def cost(
        self, values: Sequence[Any], explicit: Sequence[Any], context: Context
    ) -> float | None:
        """How badly the arguments fit; None if they do not."""

    @abstractmethod
    def run(
        self, this: Any, operands: Sequence[Any], explicit: Sequence[Any], context: Context
    ) -> Any:
        """`explicit` holds the template arguments that the caller wrote."""


class Overloads(Mutable):
    """The functions of one name in one scope."""

    __slots__ = ("explicit", "functions", "name", "type")

    def __init__(self, name: str, functions: list[Function], explicit: Sequence[Any] = ()) -> None:
        self.name, self.functions, self.explicit = name, functions, explicit
        self.type = FUNCTION

    def copy(self, context: Context) -> "Overloads":
        functions = [function.copy(context) for function in self.functions]
        twin = Overloads(self.name, functions, self.explicit)
        twin.type = self.type
        return twin

    def call(self, this: object, operands: Sequence[Any], context: Context) -> Any:
        return self.choose(operands, context).run(this, operands, self.explicit, context)

    def choose(self, operands: Sequence[Any], context: Context) -> Function:
        count = len(operands)
        if len(self.functions) == 1 and self.functions[0].takes(count):
            return self.functions[0]
        context.spend(len(self.functions))
        candidates = [function for function in self.functions if function.takes(count)]
        if len(candidates) > 1:
            values = [value_of(operand) for operand in operands]
            is_library = isinstance(candidates[0], Builtin)
            if not is_library and any(POINTER.holds(decayed(value)) for value in values):
                raise EvaluationError(
                    f"overloads of {quoted(self.name)} on pointers are not supported"
                )
            candidates = self.best(values, context)
        if len(candidates) != 1:
            verdict = "several forms" if candidates else "no form"
            raise EvaluationError(f"{verdict} of {quoted(self.name)} can take ({listed(operands)})")
        return candidates[0]

    def best(self, values: Sequence[Any], context: Context) -> list[Function]:
        context.spend(len(self.functions))
        costs = [
            (cost, function)
            for function in self.functions
            if function.takes(len(values))
            and (cost := function.cost(values, self.explicit, context)) is not None
        ]
        if len({function.mutable_references(len(values)) for _, function in costs}) > 1:
            # The choice depends on which arguments are `const` or temporary, which is not tracked.
            return [function for _, function in costs]
        lowest = min((cost for cost, _ in costs), default=0)
        return [function for cost, function in costs if cost == lowest]


def total_rank(types: Sequence[Type], values: Sequence[Any], context: Context) -> Rank:
    ranks = [
        # A `const char *` becomes a `bool` more readily than a `std::string`.
        CONVERTED
        if type is BOOL and type_of(value).name == "const char *"
        else type.rank(value, context)
        for type, value in zip(types, values, strict=False)
    ]
    return None if None in ranks else sum(filter(None, ranks))


class Builtin(Function):
    """Gets the context, then its object if it is a method, then the arguments' values.

    Arguments are passed as constant references: an implementation copies what it keeps.
    """

    def __init__(
        self, implementation: Callable[..., object], types: Sequence[Any], is_method: bool
    ) -> None:
        self._implementation, self._is_method = implementation, is_method
        self._is_variadic = ... in types
        self._types = [type for type in types if type is not ...]

    def takes(self, count: int) -> bool:
        return self._is_variadic or count == len(self._types)

    def cost(self, values: Sequence[Any], explicit: Sequence[Any], context: Context) -> Rank:
        return total_rank(self._types, values, context)

    def run(
        self, this: Any, operands: Sequence[Any], explicit: Sequence[Any], context: Context
    ) -> Any:
        values = list(map(value_of, operands))
        if explicit:
            if (
                len(explicit) > 1
                or not isinstance(explicit[0], NumberType)
                or self._types != [NUMBER] * 2
            ):
                raise EvaluationError("these template arguments are not supported")
            values = [explicit[0].convert(value, context) for value in values]
        for index, type in enumerate(self._types):
            if not type.holds(values[index]):
                values[index] = type.convert(values[index], context)
        if not self._is_method:
            return self._implementation(context, *values)
        if this is None:
            raise EvaluationError("a method is called without an object")
        this = native_part(this)
        if not isinstance(this, Container | str):
            context.writes.append(this)
        return self._implementation(context, this, *values)


class Library(Scope):
    """A namespace or class whose functions are written in Python."""

    __slots__ = ("_has_methods",)

    def __init__(self, *bases: Scope, has_methods: bool = False) -> None:
        super().__init__()
        self.visible = bases
        self._has_methods = has_methods

    def add(self, **values: object) -> None:
        self.names |= {name: constant(value) for name, value in values.items()}

    def define(self, names: str, *types: Any) -> Callable[[Implementation], Implementation]:
        """Decorates one overload, under each of the names. `...` stands for any arguments."""

        def register(implementation: Implementation) -> Implementation:
            for name in names.split():
                entry = self.names.setdefault(name, constant(Overloads(name, [])))
                value_of(entry).functions.append(Builtin(implementation, types, self._has_methods))
            return implementation

        return register


class Ignored:
    """A method that changes nothing that is read. Its arguments are not even evaluated."""

    type = FUNCTION


class NativeType(Type):
    """A class written in Python. Its constructors are `Builtin`s that return the object."""

    scope: Library

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.scope = Library(has_methods=True)
        self._constructors = Overloads(name, [])

    def constructor(self, *types: Type) -> Callable[[Implementation], Implementation]:
        def register(implementation: Implementation) -> Implementation:
            self._constructors.functions.append(Builtin(implementation, types, is_method=False))
            return implementation

        return register

    def ignore(self, names: str) -> None:
        self.scope.add(**dict.fromkeys(names.split(), Ignored()))

    def holds(self, value: object) -> bool:
        return type_of(native_part(value)) is self

    def rank(self, value: Any, context: Context) -> Rank:
        if self.holds(value):
            return EXACT
        values = value.items if type(value) is Braces else [value]
        return CONSTRUCTED if self._constructors.best(values, context) else None

    def bind(self, operand: Any, context: Context) -> Ref:
        """A reference to the base must not find the members of the derived class."""
        value = value_of(operand)
        is_derived = type(value) is Instance and self.holds(value)
        return constant(value.native) if is_derived else super().bind(operand, context)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        if len(operands) == 1 and self.holds(value_of(operands[0])):
            return super().construct(operands, context)
        return self._constructors.call(None, operands, context)


class Instance(Mutable):
    """An object of a class written in C++."""

    __slots__ = ("fields", "native", "stage", "type")

    def __init__(self, type: Any) -> None:
        self.type = type
        self.stage = type
        """The class under construction, which decides virtual calls."""
        self.fields: dict[str, Any] = {}
        self.native: Any = None
        """The part that it inherits from a `NativeType`."""

    def copy(self, context: Context) -> "Instance":
        twin = Instance(self.type)
        twin.fields = dict(
            zip(self.fields, copies(list(self.fields.values()), context), strict=True)
        )
        twin.native = copy(self.native, context)
        return twin


def native_part(value: Any) -> Any:
    return value.native if type(value) is Instance else value


class AnyOf(Type):
    """A parameter of a `Builtin` that takes any value of some Python classes."""

    def __init__(self, name: str, *classes: type) -> None:
        super().__init__(name)
        self._classes = classes

    def holds(self, value: object) -> bool:
        return isinstance(value, self._classes)


ANYTHING = AnyOf("any value", object)
NUMBER = AnyOf("a number", int, float)
CALLABLE = AnyOf("a function", Overloads)


class Template(Type):
    """Makes a type or function from template arguments. Used bare, it deduces them if it can."""

    def __init__(
        self,
        name: str,
        instantiate: Callable[[Sequence[Any]], object],
        deduce: Callable[[Sequence[Any]], Sequence[Any]] = lambda values: (),
    ) -> None:
        super().__init__(name)
        self.instantiate, self._deduce = instantiate, deduce

    def holds(self, value: object) -> bool:
        return type_of(value).name.startswith(f"{self.name}<")

    def from_braces(self, braces: Braces, context: Context) -> Any:
        if len(braces.items) == 1 and self.holds(braces.items[0]):
            return copy(braces.items[0], context)
        return self._deduced(braces.items).from_braces(braces, context)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        values = [value_of(operand) for operand in operands]
        if len(values) == 1 and self.holds(values[0]):
            return copy(values[0], context)
        return self._deduced(values).construct(operands, context)

    def _deduced(self, values: Sequence[Any]) -> Type:
        type = self.instantiate(self._deduce(values))
        if not isinstance(type, Type):
            raise EvaluationError(f"cannot deduce the template arguments of {quoted(self.name)}")
        return type


def spelled(arguments: Sequence[Any]) -> tuple[str, ...]:
    """Template arguments as text, which is how instances are told apart."""
    if not all(isinstance(argument, Type | int) for argument in arguments):
        raise EvaluationError("only types and integers are supported as template arguments")
    return tuple(a.name if isinstance(a, Type) else str(int(a)) for a in arguments)
