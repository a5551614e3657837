"""The tensors of one SoC: the op's own, with `Follow` resolved and the config's changes applied."""

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, quoted
from oppflow.core.tensors import SIDES
from oppflow.cpp.context import Context
from oppflow.opdef.model import METHODS, QUERIES, Stated, TensorDef, Tensors
from oppflow.opdef.rules import FIELD_LOST, FOLLOW

_FOLLOWED = {"ALL": ("dtype", "format"), "DTYPE": ("dtype",), "FORMAT": ("format",), "SHAPE": ()}
_INHERITED = ("unknownshape_format", "valueDepend", *QUERIES.values())


class Leader(Struct, frozen=True):
    """Stands for the list of an input that has a set, whose rows are known only once expanded."""

    name: str


def followed(tensors: Tensors, context: Context, faults: list[Finding]) -> Tensors:
    resolved = dict(tensors)
    for key, tensor in tensors.items():
        if "Follow" in tensor.stated and (root := _root(tensor, tensors, context, faults)):
            follow = tensor.stated["Follow"]
            taken = {
                field: Stated(Leader(root.name) if given.is_set else given.value, follow.where)
                for field in _FOLLOWED[follow.value[1]]
                if (given := root.stated.get(field))
            }
            resolved[key] = replace(tensor, stated=tensor.stated | taken)
    return resolved


def _root(
    tensor: TensorDef, tensors: Tensors, context: Context, faults: list[Finding]
) -> TensorDef | None:
    name, kind = tensor.get("Follow")
    passed = {tensor.name} if tensor.side == "input" else set()
    while True:
        context.spend()
        target = tensors.get(("input", name))
        if target is None:
            reason = "is an output" if ("output", name) in tensors else "is not an input"
        elif name in passed:
            reason = "leads round in a circle"
        elif "Follow" not in target.stated:
            return target
        elif target.get("Follow")[1] != kind:
            reason = "follows another input with a different FollowType"
        else:
            passed.add(name)
            name = target.get("Follow")[0]
            continue
        message = f"{tensor} follows {quoted(name)}, which {reason}"
        faults.append(FOLLOW.at(tensor.stated["Follow"].where, message, subject=tensor.subject()))
        return None


def merged(own: Tensors, restated: Tensors, faults: list[Finding]) -> list[TensorDef]:
    """Inputs first; a name that only the config has comes after the op's."""
    tensors = own | {key: _overlaid(own.get(key), new, faults) for key, new in restated.items()}
    return [tensor for side in SIDES for tensor in tensors.values() if tensor.side == side]


def _overlaid(old: TensorDef | None, new: TensorDef, faults: list[Finding]) -> TensorDef:
    if old is None:
        return new
    stated = {field: old.stated[field] for field in _INHERITED if field in old.stated} | new.stated
    tensor = replace(new, stated=stated)
    for field in QUERIES:
        given = old.stated.get(field)
        if given and isinstance(given.value, Leader):
            stated[field] = given
        elif given and field not in stated and not is_imposed(tensor, field):
            stated[field] = Stated(None, new.where)
            message = f"{new} is restated without {METHODS[field]}, so it loses its {field}"
            faults.append(
                FIELD_LOST.at(
                    new.where, message, subject=new.subject(METHODS[field]), see=given.where
                )
            )
    return tensor


def is_imposed(tensor: TensorDef, field: str) -> bool:
    """Whether something other than the tensor's own list decides the field."""
    stated = tensor.stated
    return "To" in stated if field == "dtype" else "Scalar" in stated or "valueDepend" in stated
