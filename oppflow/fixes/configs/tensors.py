"""An entry's tensors get the definition's names, order and parameter types."""

from typing import Any

from oppflow.binconfig.agreement import PARAM_TYPE, TENSOR_COUNT, TENSOR_NAME
from oppflow.binconfig.faults import JsonProblem
from oppflow.binconfig.members import JsonObject
from oppflow.binconfig.model import SIDES
from oppflow.binconfig.operands import INDEX_MISMATCH
from oppflow.binconfig.rows import FORMAT_UNDECLARED
from oppflow.core.types import FORMATS_LIKE_ND
from oppflow.fixes.configs.combinations import (
    Combination,
    Slot,
    differences,
    each_tensor,
    present,
)
from oppflow.fixes.configs.draft import CHANGES_KEYS, ConfigDraft, repairs
from oppflow.fixes.configs.names import intended_word


@repairs(TENSOR_COUNT, "add and remove tensors by name", unsafe=CHANGES_KEYS, syncs=True)
def _count(draft: ConfigDraft, problem: JsonProblem) -> None:
    entry = draft.entry(problem)
    sides = {side: _aligned(draft, side, entry[side]) for side in SIDES}
    if any(values is None for values in sides.values()):
        return
    aligned: JsonObject = entry | sides
    if (row := draft.combinations.nearest(present(aligned))) is None:
        return
    for (side, position), due in draft.combinations.tensors.items():
        was_null = position < len(entry[side]) and not entry[side][position]
        if aligned[side][position] or (was_null and due.param_type == "optional"):
            continue
        # Where other entries have an optional tensor, this one was meant to be without it.
        is_elsewhere = any(
            operand and operand.name == due.name
            for other in draft.config.binaries
            for operand in getattr(other, side)
        )
        if not (is_elsewhere and due.param_type == "optional"):
            aligned[side][position] = _new_tensor(draft, entry, (side, position), row)
    entry.update(aligned)
    _renumber(entry)


@repairs(TENSOR_NAME, "use the definition's name", syncs=True)
def _name(draft: ConfigDraft, problem: JsonProblem) -> None:
    side, position = _slot(problem)
    values = draft.entry(problem)[side]
    names = [tensor.name for tensor in draft.combinations.sides[side]]
    # A name that stands elsewhere, and is missing from its own place, suggests another order.
    listed = _names(draft.document.value["op_list"][problem.keys[1]][side])
    if not any(name in listed and name != given for name, given in zip(names, listed, strict=True)):
        _rename(values[position], names[position])


@repairs(TENSOR_NAME, "put the tensors in order", unsafe=CHANGES_KEYS, syncs=True)
def _order(draft: ConfigDraft, problem: JsonProblem) -> None:
    entry, (side, _) = draft.entry(problem), _slot(problem)
    listed, names = _names(entry[side]), [tensor.name for tensor in draft.combinations.sides[side]]
    given = list(filter(None, listed))
    if listed == names or len(set(given)) < len(given) or not set(given) <= set(names):
        return
    by_name = dict(zip(listed, entry[side], strict=True))
    if any(value and not name for name, value in zip(listed, entry[side], strict=True)):
        return
    moved = entry | {side: [by_name.get(name) for name in names]}
    if _misfit(draft, moved) <= _misfit(draft, entry):
        entry.update(moved)
        _renumber(entry)
    else:
        for value, name in zip(entry[side], names, strict=True):
            _rename(value, name)


@repairs(INDEX_MISMATCH, "number the tensor by its position", syncs=True)
def _index(draft: ConfigDraft, problem: JsonProblem) -> None:
    tensor, (side, position) = draft.at(problem.keys[:-1]), _slot(problem)
    names = [due.name for due in draft.combinations.sides[side]] if draft.is_paired else []
    # A tensor that stands in the place of another may well have the right index.
    if tensor.get("name") not in names or names.index(tensor["name"]) == position:
        tensor["index"] = position


@repairs(PARAM_TYPE, "use the definition's parameter type", unsafe=CHANGES_KEYS, syncs=True)
def _param_type(draft: ConfigDraft, problem: JsonProblem) -> None:
    entry, slot = draft.entry(problem), _slot(problem)
    values, due = entry[slot[0]], draft.combinations.tensors[slot]
    tensors = list(each_tensor(values[slot[1]]))
    others = {tensor.name for tensor in draft.combinations.sides[slot[0]]} - {due.name}
    if not tensors:
        if row := draft.combinations.nearest(present(entry)):
            values[slot[1]] = _new_tensor(draft, entry, slot, row)
    elif tensors[0].get("name") not in others and (due.param_type == "dynamic" or not tensors[1:]):
        tensors = [_with_param_type(tensor, due.param_type) for tensor in tensors]
        values[slot[1]] = tensors if due.param_type == "dynamic" else tensors[0]


@repairs(
    FORMAT_UNDECLARED,
    "let an ND tensor match any format, where the definition has one that is looked up as ND",
    unsafe="the kernel then also serves formats that it may not handle",
)
def _format(draft: ConfigDraft, problem: JsonProblem) -> None:
    """The definition's own format would be wrong here: single-op calls look such ones up as ND."""
    formats = set(draft.combinations.tensors[_slot(problem)].formats)
    for tensor in each_tensor(draft.at(problem.keys[:4])):
        is_plain = not tensor.keys() & {"format_match_mode", "formatForBinQuery"}
        if is_plain and tensor["format"] == "ND" and formats <= set(FORMATS_LIKE_ND):
            tensor["format_match_mode"] = "FormatAgnostic"


def _slot(problem: JsonProblem) -> Slot:
    return str(problem.keys[2]), int(problem.keys[3])


def _names(values: list[Any]) -> list[str | None]:
    return [next(each_tensor(value), {}).get("name") for value in values]


def _rename(value: Any, name: str) -> None:
    """The later tensors of a list follow the first, if they had its name."""
    tensors = list(each_tensor(value))
    for tensor in [t for t in tensors if t.get("name") == tensors[0].get("name")]:
        tensor["name"] = name


def _renumber(entry: JsonObject) -> None:
    for (_, position), tensor in present(entry).items():
        if "index" in tensor:
            tensor["index"] = position


def _misfit(draft: ConfigDraft, entry: JsonObject) -> tuple[int, ...]:
    """How much speaks against the tensors being in the right places."""
    tensors, declared = present(entry), draft.combinations.tensors
    row = draft.combinations.nearest(tensors)
    kinds = sum(t.get("paramType") != declared[slot].param_type for slot, t in tensors.items())
    indexes = sum(t.get("index", slot[1]) != slot[1] for slot, t in tensors.items())
    return *(differences(tensors, row) if row else ()), kinds, indexes


def _aligned(draft: ConfigDraft, side: str, values: list[Any]) -> list[Any] | None:
    """With null for each tensor to add. None if names do not tell which those are."""
    names = [tensor.name for tensor in draft.combinations.sides[side]]
    if len(values) == len(names):
        return list(values)
    listed = [name for name, value in zip(_names(values), values, strict=True) if value]
    is_clear = set(listed) <= set(names) or set(names) <= set(listed)
    if not is_clear or None in listed or len(set(listed)) < len(listed):
        return None
    by_name = dict(zip(_names(values), values, strict=True))
    return [by_name.get(name) for name in names]


def _new_tensor(draft: ConfigDraft, entry: JsonObject, slot: Slot, row: Combination) -> Any:
    due = draft.combinations.tensors[slot]
    members: JsonObject = {"name": due.name, "index": slot[1]}
    members |= {"dtype": row[slot][0], "format": row[slot][1]}
    members |= {"paramType": due.param_type, "shape": [-2]}
    neighbour = next(iter(present(entry).values()), {})
    if "format_match_mode" in neighbour:
        members["format_match_mode"] = neighbour["format_match_mode"]
    tensor = {name: members[name] for name in neighbour if name in members} | members
    return [tensor] if due.param_type == "dynamic" else tensor


def _with_param_type(tensor: JsonObject, param_type: str) -> JsonObject:
    members = list(tensor.items())
    if "paramType" not in tensor:
        # A misspelt member has a fix of its own.
        if any(intended_word(name, ["paramType"]) for name in tensor):
            return tensor
        members.insert(list(tensor).index("format") + 1, ("paramType", None))
    return dict(members) | {"paramType": param_type}
