"""The methods of `OpParamDef`, as the evaluator calls them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from oppflow.core.wording import item_count
from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.runtime.calls import AnyOf
from oppflow.cpp.runtime.containers import SequenceType
from oppflow.cpp.runtime.numbers import FLOAT, INT64, UINT32, UINT64
from oppflow.cpp.runtime.strings import STRING
from oppflow.cpp.runtime.values import Container
from oppflow.opdef import enums
from oppflow.opdef.enums import DATA_TYPE, FORMAT, OPTION, OPTIONS, dtype_names, format_names
from oppflow.opdef.model import METHODS, QUERIES, Stated, TensorDef, TypedValue
from oppflow.opdef.rules import IGNORED_CALL

_method = TensorDef.type.scope.define
_DTYPES, _FORMATS = SequenceType("std::vector", DATA_TYPE), SequenceType("std::vector", FORMAT)
_PARTNERS = QUERIES | {query: field for field, query in QUERIES.items()}

TensorDef.type.ignore("Comment")
enums.OPS.add(OpParamDef=TensorDef.type, ScalarVar=TypedValue.type)


def _state(context: Context, tensor: TensorDef, key: str, value: object = True) -> TensorDef:
    tensor.stated[key] = Stated(value, context.where())
    return tensor


def _refuse(context: Context, tensor: TensorDef, method: str, reason: str) -> TensorDef:
    message = f"{method} of {tensor} {reason}, so op_build ignores the call"
    context.handle(len(tensor.faults))
    tensor.faults += (IGNORED_CALL.at(context.where(), message, subject=tensor.subject(method)),)
    return tensor


def _named(names: Sequence[str], member: int) -> str:
    if not 0 <= member < len(names):
        raise EvaluationError(f"{member} is not one of {', '.join(names)}")
    return names[member]


def _method_name(field: str, is_set: bool) -> str:
    return f"{METHODS[field]}List" if is_set else METHODS[field]


def _list(
    field: str,
    is_set: bool,
    spell: Callable[[Iterable[int]], tuple[str, ...]],
    context: Context,
    tensor: TensorDef,
    vector: Container,
) -> TensorDef:
    items, method = vector.items, _method_name(field, is_set)
    context.handle(len(items))
    earlier, partner = tensor.stated.get(field), tensor.stated.get(_PARTNERS[field])
    if not items:
        return _refuse(context, tensor, method, "is empty")
    if earlier and earlier.is_set != is_set:
        return _refuse(context, tensor, method, f"comes after {_method_name(field, not is_set)}")
    if is_set and len(set(items)) < len(items):
        return _refuse(context, tensor, method, "repeats an item")
    if partner and len(partner.value) != len(items):
        other = _method_name(_PARTNERS[field], partner.is_set)
        reason = f"has {item_count(len(items))}, but {other} has {len(partner.value)}"
        return _refuse(context, tensor, method, reason)
    tensor.stated[field] = Stated(spell(items), context.where(), is_set)
    return tensor


for _field, _type, _spell in (("dtype", _DTYPES, dtype_names), ("format", _FORMATS, format_names)):
    _method(METHODS[_field], _type)(partial(_list, _field, False, _spell))
    _method(METHODS[_field] + "List", _type)(partial(_list, _field, True, _spell))
    _method(METHODS[QUERIES[_field]], _type)(partial(_list, QUERIES[_field], False, _spell))
for _mark in ("AutoContiguous", "IgnoreContiguous", "OutputShapeDependOnCompute"):
    _method(_mark)(partial(_state, key=_mark))


@_method("UnknownShapeFormat", _FORMATS)
def _unknown_shape_format(context: Context, tensor: TensorDef, formats: Container) -> TensorDef:
    context.handle(len(formats.items))
    return _state(context, tensor, "unknownshape_format", format_names(formats.items))


@_method("ParamType", OPTION)
def _param_type(context: Context, tensor: TensorDef, option: int) -> TensorDef:
    return _state(context, tensor, "paramType", _named(OPTIONS, option).lower())


@_method("Version", UINT32)
def _version(context: Context, tensor: TensorDef, version: int) -> TensorDef:
    return _state(context, tensor, "Version", version)


@_method("ValueDepend", OPTION)
@_method("ValueDepend", OPTION, enums.DEPEND_SCOPE)
def _value_depend(context: Context, tensor: TensorDef, option: int, scope: int = 0) -> TensorDef:
    name = _named(OPTIONS, option).lower()
    if name in ("required", "optional"):
        return _state(context, tensor, "valueDepend", name)
    tensor.stated.pop("valueDepend", None)
    return tensor


@_method("Scalar ScalarList")
def _scalar(context: Context, tensor: TensorDef) -> TensorDef:
    if tensor.side == "output":
        return _refuse(context, tensor, "Scalar", "is for inputs only")
    return _state(context, tensor, "Scalar")


@_method("To", DATA_TYPE)
@_method("To", STRING)
def _to(context: Context, tensor: TensorDef, target: int | str) -> TensorDef:
    """Its value is the name of an input, or a list of one dtype."""
    if "Scalar" not in tensor.stated:
        return _refuse(context, tensor, "To", "needs Scalar or ScalarList before it")
    if "Follow" in tensor.stated:
        return _refuse(context, tensor, "To", "comes after Follow")
    return _state(
        context, tensor, "To", target if isinstance(target, str) else dtype_names([target])
    )


@_method("Follow", STRING)
@_method("Follow", STRING, enums.FOLLOW_TYPE)
def _follow(context: Context, tensor: TensorDef, target: str, kind: int = 0) -> TensorDef:
    if "To" in tensor.stated:
        return _refuse(context, tensor, "Follow", "comes after To")
    return _state(context, tensor, "Follow", (target, _named(enums.FOLLOW_KINDS, kind)))


@TypedValue.type.constructor(enums.SCALAR_TYPE, AnyOf("a number", int, float))
def _typed_value(context: Context, scalar_type: int, number: float) -> TypedValue:
    name = _named(enums.SCALAR_TYPES, scalar_type).lower()
    if name.startswith("float"):
        return TypedValue(name, f"{FLOAT.cast(number):f}")
    return TypedValue(
        name, str((UINT64 if name[0] == "u" else INT64).cast(int(INT64.cast(number))))
    )


@_method("InitValue", UINT64)
def _init_integer(context: Context, tensor: TensorDef, value: int) -> TensorDef:
    return _state(context, tensor, "InitValue", value)


@_method("InitValue", TypedValue.type)
@_method("InitValue", SequenceType("std::vector", TypedValue.type))
def _init_typed(context: Context, tensor: TensorDef, given: Any) -> TensorDef:
    values = (given,) if isinstance(given, TypedValue) else tuple(given.items)
    context.handle(len(values))
    return _state(context, tensor, "initValue", values)
