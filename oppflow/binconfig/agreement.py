"""A binary config against its op's definition: the same tensors, and the same attributes."""

from collections.abc import Iterator, Sequence
from functools import cache

from oppflow.binconfig.faults import Fault
from oppflow.binconfig.model import BinaryConfig, Operand, Setting, tensor_label
from oppflow.binconfig.rows import check_rows
from oppflow.core.findings import Severity, quoted
from oppflow.core.rules import Rule
from oppflow.opinfo.model import Op, Tensor

TENSOR_COUNT = Rule(
    "binary-tensor-count",
    Severity.WARNING,
    finds="An entry of a binary config with more or fewer inputs or outputs than the definition.",
    why="Tensors are matched by position, and the kernel compiler may refuse the entry.",
    fix="list every tensor of the definition; write null for an optional one that is absent",
)
TENSOR_NAME = Rule(
    "binary-tensor-name",
    Severity.WARNING,
    finds="A tensor in a binary config that the definition has under another name at that position.",
    why="One of the two files is out of date, or the tensors are in the wrong order.",
    fix="use the definition's names, in its order",
)
PARAM_TYPE = Rule(
    "binary-param-type",
    Severity.WARNING,
    finds="A tensor in a binary config whose `paramType` is not the definition's, a dynamic tensor "
    "that is not written as a list or the reverse, or a required tensor that is `null`.",
    why="Optional tensors are left out of mode 0 keys, so calls can look for another key than the "
    "kernel has.",
    fix="make the tensor required, optional or dynamic in both files",
)
ATTRIBUTE_MISSING = Rule(
    "binary-attribute-missing",
    Severity.WARNING,
    finds="An attribute of the definition that an entry of the binary config lacks.",
    why="Attribute values are passed by position, and the kernel build can fail.",
    fix="add it to every entry; a value of null stands for any",
)
ATTRIBUTE_UNKNOWN = Rule(
    "binary-attribute-unknown",
    Severity.WARNING,
    finds="An attribute in a binary config that the definition does not have.",
    why="The kernel compiler drops it, or passes its value in the place of another.",
    fix="use the definition's name, or remove it",
)
ATTRIBUTE_ORDER = Rule(
    "binary-attribute-order",
    Severity.WARNING,
    finds="An entry of a binary config that lists attributes in another order than the definition.",
    why="Compiling a static kernel fails when the two orders differ.",
    fix="list them in the definition's order",
)
ATTRIBUTE_TYPE = Rule(
    "binary-attribute-type",
    Severity.WARNING,
    finds="An attribute whose `dtype` in a binary config is not its type in the definition.",
    why="Its value is compiled in, and keyed, as another type than callers pass.",
    fix="use the definition's type",
)

_TYPE_SYNONYMS = {"string": "str", "float32": "float", "int32": "int", "int64": "int"}


def check_agreement(config: BinaryConfig, op: Op) -> Iterator[Fault]:
    declared = {"inputs": op.tensors("input"), "outputs": op.tensors("output")}

    @cache
    def operand_faults(side: str, position: int, operand: Operand | None) -> list[Fault]:
        return list(_check_operand(side, position, operand, declared[side][position]))

    @cache
    def settings_faults(settings: tuple[Setting | None, ...]) -> list[Fault]:
        return list(_check_settings(settings, op))

    aligned = []
    for binary in config.binaries:
        faults = [
            Fault(
                TENSOR_COUNT,
                (side,),
                f"the number of {side} is {len(operands)}, but {len(declared[side])} in the "
                "definition",
                see=op.location,
            )
            for side, operands in binary.sides()
            if len(operands) != len(declared[side])
        ]
        # With a tensor too many or too few, comparing by position would only echo that.
        if not faults:
            aligned.append(binary)
            for side, operands in binary.sides():
                for position, operand in enumerate(operands):
                    faults += operand_faults(side, position, operand)
        for fault in faults + settings_faults(binary.settings):
            yield fault.under("op_list", binary.number)
    is_complete = config.is_complete and len(aligned) == len(config.binaries)
    yield from check_rows(aligned, declared, is_complete)


def _check_operand(
    side: str, position: int, operand: Operand | None, tensor: Tensor
) -> Iterator[Fault]:
    keys, see, kind = (side, position), tensor.location, tensor.param_type
    if operand and operand.name and tensor.name and operand.name != tensor.name:
        label = tensor_label(side, position, operand.name)
        message = f"{label} is {quoted(tensor.name)} in the definition"
        yield Fault(TENSOR_NAME, (*keys, "name"), message, see=see)
    if kind in ("required", "optional", "dynamic") and (here := _other_kind(operand, kind)):
        label = tensor_label(side, position, tensor.name)
        message = f"{label} is {here} here, but {kind} in the definition"
        yield Fault(PARAM_TYPE, (*keys, "paramType"), message, see=see)


def _other_kind(operand: Operand | None, param_type: str) -> str | None:
    """What the operand is instead, if it is not of this parameter type."""
    if operand is None:
        return "null" if param_type == "required" else None
    if operand.param_type not in (None, param_type):
        return operand.param_type
    if operand.is_list != (param_type == "dynamic"):
        return "a list" if operand.is_list else "a single tensor"
    return None


def _check_settings(settings: Sequence[Setting | None], op: Op) -> Iterator[Fault]:
    declared = {attribute.name: attribute for attribute in op.attributes()}
    positions = {setting.name: position for position, setting in enumerate(settings) if setting}
    # A null holds the place of the attribute at its position.
    absent = [
        name
        for position, name in enumerate(declared)
        if name not in positions and (position >= len(settings) or settings[position])
    ]
    for position, setting in enumerate(settings):
        if setting is None:
            continue
        keys, label = ("attrs", position), f"attribute {quoted(setting.name)}"
        if (attribute := declared.get(setting.name)) is None:
            yield Fault(
                ATTRIBUTE_UNKNOWN,
                (*keys, "name"),
                f"{label} is not in the definition",
                see=op.locate("attr"),
                misspelt=(setting.name, absent),
            )
        elif attribute.type and _type(setting.type) != _type(attribute.type):
            message = (
                f"{label} is {quoted(setting.type)} here, "
                f"but {quoted(attribute.type)} in the definition"
            )
            yield Fault(ATTRIBUTE_TYPE, (*keys, "dtype"), message, see=attribute.location)
    # As many unknown names as absent ones is a renaming, and has been reported.
    if len(absent) != len(positions.keys() - declared.keys()):
        for name in absent:
            message = f"attribute {quoted(name)} of the definition is missing"
            yield Fault(ATTRIBUTE_MISSING, ("attrs",), message, see=declared[name].location)

    listed = (name for name in positions if name in declared)
    expected = (name for name in declared if name in positions)
    for found, due in zip(listed, expected, strict=True):
        if found != due:
            message = (
                f"the definition has attribute {quoted(due)} before {quoted(found)}, not after"
            )
            advice = f"move {quoted(due)} before {quoted(found)}"
            keys = ("attrs", positions[due])
            yield Fault(ATTRIBUTE_ORDER, keys, message, advice, declared[due].location)
            break


def _type(spelling: str) -> str:
    """One spelling for `list_int`, `listInt` and `list_int64`."""
    lists, marker, item = spelling.lower().replace("_", "").rpartition("list")
    return lists + marker + _TYPE_SYNONYMS.get(item, item)
