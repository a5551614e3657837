"""What the built-in operators do to values."""

from collections.abc import Sequence
from typing import Any

from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime import container_methods, containers, strings
from oppflow.cpp.runtime.calls import Instance
from oppflow.cpp.runtime.numbers import CHAR, COMPARISONS, INT64, EnumType, arithmetic
from oppflow.cpp.runtime.scope import Ref
from oppflow.cpp.runtime.values import POINTER, Container, Pointer, decayed, listed, type_of


def truth(value: object) -> bool:
    if isinstance(value, int | float):
        return bool(value)
    if isinstance(value, strings.Ordering):
        return bool(value.sign)
    if isinstance(value, str) or POINTER.holds(value):
        return value is not None
    raise EvaluationError(f"{type_of(value).name} is neither true nor false")


def require_built_in(sign: str, operands: Sequence[object], context: Context) -> None:
    """Classes have no built-in operators to mistake for their own, but enums and containers do."""
    for refuse in context.overloads.get(sign, ()):
        context.spend()
        for type in map(type_of, operands):
            if isinstance(type, EnumType | containers.ContainerType):
                refuse(type)


def unary(sign: str, value: Any, context: Context) -> Any:
    require_built_in(sign, (value,), context)
    if sign == "!":
        return not truth(value)
    if sign == "*" and isinstance(value := decayed(value), Pointer):
        return value.target()
    if sign == "~" and isinstance(value, int):
        return arithmetic("^", value, -1)
    if sign in "+-" and isinstance(value, int | float):
        return arithmetic("*", value, int(f"{sign}1"))
    raise EvaluationError(f'cannot apply "{sign}" to {type_of(value).name}')


def binary(sign: str, left: Any, right: Any, context: Context) -> Any:
    require_built_in(sign, (left, right), context)
    if isinstance(left, int | float) and isinstance(right, int | float):
        return arithmetic(sign, left, right)
    if sign == "+" and (text := strings.joined(left, right, context)) is not None:
        return text
    match decayed(left), decayed(right):
        case Pointer() as pointer, int(distance) if sign in ("+", "-"):
            return pointer.moved(distance if sign == "+" else -distance)
        case Pointer() as last, Pointer() as first if sign == "-":
            return INT64.cast(first.distance_to(last))
        case Pointer() as one, Pointer() as other if sign in ("==", "!="):
            return one.is_at(other) == (sign == "==")
        case Pointer() as one, Pointer() as other if sign in COMPARISONS:
            return COMPARISONS[sign](0, one.distance_to(other))
        case strings.Ordering(order), 0 if sign in COMPARISONS:
            return COMPARISONS[sign](order, 0)
        case 0, strings.Ordering(order) if sign in COMPARISONS:
            return COMPARISONS[sign](0, order)
        case strings.Characters(), strings.Characters() if sign in COMPARISONS:
            raise EvaluationError("this compares the addresses of two strings, not their text")
        case (None, _) | (_, None) if sign in ("==", "!="):
            return (truth(left) == truth(right)) == (sign == "==")
        case (str(), str()) | (Container(), Container()) if sign in COMPARISONS:
            if isinstance(left, str) or type_of(left).name == type_of(right).name:
                return COMPARISONS[sign](
                    *(containers.comparable(v, context, sign) for v in (left, right))
                )
    raise EvaluationError(f'cannot apply "{sign}" to ({listed((left, right))})')


def subscript(target: Any, key: Any, context: Context) -> Any:
    if isinstance(target, Container):
        return container_methods.subscript(context, target, key)
    if isinstance(target, str) and isinstance(key, int):
        return CHAR.cast(Pointer(strings.encoded(target, context) + b"\0", key).target().get())
    return unary("*", binary("+", target, key, context), context)


def assign(place: Ref, value: Any, context: Context) -> None:
    """A place has the type of the value that it holds; only a null pointer's is open."""
    old = place.get()
    is_text_pointer = old is None and isinstance(value, strings.Characters)
    context.writes.append(place.store)
    _overwrite(place, value if is_text_pointer else type_of(old).convert(value, context))


def _overwrite(place: Ref, new: Any) -> None:
    """References to the fields of an object, or to the items of an array, outlive an assignment."""
    old = place.get()
    if isinstance(old, Instance):
        old.native = new.native
        for name, field in new.fields.items():
            _overwrite(Ref(old.fields, name), field)
    elif isinstance(old, Container) and old.is_like(new):
        for index, item in enumerate(new.items):
            _overwrite(Ref(old.items, index), item)
    else:
        place.set(new)
