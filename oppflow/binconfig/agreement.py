"""A binary config against its op's definition: the same tensors, and the same attributes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from oppflow.binconfig.attributes import check_settings
from oppflow.binconfig.faults import JsonProblem
from oppflow.binconfig.members import bounded
from oppflow.binconfig.model import (
    SIDES,
    BinaryConfig,
    ConfigEntry,
    Operand,
    arity,
    tensor_label,
)
from oppflow.binconfig.rows import Column, check_rows
from oppflow.core.findings import Severity, quoted
from oppflow.core.rules import Rule
from oppflow.opinfo.model import OpInfo

TENSOR_COUNT = Rule(
    "binary-tensor-count",
    Severity.WARNING,
    finds="An entry of a binary config with more or fewer inputs or outputs than the definition.",
    why="Tensors are matched by position, and the kernel compiler may refuse the entry.",
    fix="list every tensor of the definition; write null for an optional one that is absent",
)
TENSOR_NAME = Rule(
    "binary-tensor-name",
    Severity.INFO,
    finds="A tensor in a binary config whose name is not the definition's at that position. It is "
    "a warning when tensors have exchanged their names.",
    why="Tensors match by position, so another name does no harm, but another order does.",
    fix="use the definition's names, in its order",
)
PARAM_TYPE = Rule(
    "binary-param-type",
    Severity.WARNING,
    finds="A tensor in a binary config whose `paramType` is not the definition's, an optional "
    "input without one, a dynamic tensor that is not written as a list or the reverse, or a "
    "required tensor that is `null`.",
    why="Optional tensors are left out of mode 0 keys, so calls can look for another key than the "
    "kernel has.",
    fix="make the tensor required, optional or dynamic in both files",
)

_Part = TypeVar("_Part")


def check_agreement(config: BinaryConfig, op: OpInfo) -> Iterator[JsonProblem]:
    inputs, outputs = op.tensors("input"), op.tensors("output")
    aligned = []
    for binary in config.binaries:
        if (len(binary.inputs), len(binary.outputs)) == (len(inputs), len(outputs)):
            aligned.append(binary)
        else:
            # Comparing such an entry by position would only repeat this fault.
            found, due = arity(binary.inputs, binary.outputs), arity(inputs, outputs)
            message = f"an entry has {found}, but the definition has {due}"
            yield JsonProblem(TENSOR_COUNT, ("op_list", binary.number), message, see=op.location)

    columns = [
        Column(side, position, tensor, [getattr(binary, side)[position] for binary in aligned])
        for side, tensors in zip(SIDES, (inputs, outputs), strict=True)
        for position, tensor in enumerate(tensors)
    ]
    exchanged = _exchanged(columns)
    for column in columns:
        yield from _each(aligned, column.operands, partial(_check_operand, column, exchanged))
    settings = [binary.settings for binary in config.binaries]
    attributes = {attribute.name: attribute for attribute in bounded(op.attributes())}
    yield from _each(config.binaries, settings, partial(check_settings, op, attributes))
    yield from check_rows(aligned, columns, config.is_complete and len(aligned) == len(settings))


def _each(
    binaries: Sequence[ConfigEntry],
    parts: Sequence[_Part],
    check: Callable[[_Part], Iterator[JsonProblem]],
) -> list[JsonProblem]:
    """Check one part of every entry, but equal parts only once."""
    faulty = {part: faults for part in set(parts) if (faults := list(check(part)))}
    if not faulty:
        return []
    return [
        fault.under("op_list", binary.number)
        for binary, part in zip(binaries, parts, strict=True)
        for fault in faulty.get(part, ())
    ]


def _exchanged(columns: Sequence[Column]) -> set[tuple[str, str | None]]:
    """The sides and names of the tensors that have exchanged places with others."""
    swaps = {
        (column.side, operand.name, column.tensor.name)
        for column in columns
        for operand in set(column.operands)
        if operand and operand.name != column.tensor.name
    }
    declared = {(column.side, column.tensor.name) for column in columns}
    displaced = {(side, own) for side, given, own in swaps if (side, given) in declared}
    return {(side, given) for side, given, _ in swaps} & displaced


def _check_operand(
    column: Column, exchanged: set[tuple[str, str | None]], operand: Operand | None
) -> Iterator[JsonProblem]:
    side, position, tensor = column.side, column.position, column.tensor
    keys, see, kind = (side, position), tensor.location, tensor.param_type
    subject = tensor_label(side, position)
    if operand and operand.name and tensor.name and operand.name != tensor.name:
        label = tensor_label(side, position, operand.name)
        message = f"{label} is {quoted(tensor.name)} in the definition"
        severity = Severity.WARNING if (side, operand.name) in exchanged else None
        yield JsonProblem(
            TENSOR_NAME, (*keys, "name"), message, see=see, severity=severity, subject=subject
        )
    if kind in ("required", "optional", "dynamic") and (here := _other_kind(operand, kind)):
        message = f"{column.label} is {here} here, but {kind} in the definition"
        yield JsonProblem(PARAM_TYPE, (*keys, "paramType"), message, see=see, subject=subject)
    elif (side, kind) == ("inputs", "optional") and operand and operand.param_type is None:
        message = f'{column.label} has no "paramType" here, but is optional in the definition'
        yield JsonProblem(PARAM_TYPE, keys, message, see=see, subject=subject)


def _other_kind(operand: Operand | None, param_type: str) -> str | None:
    """What the operand is instead, if it is not of this parameter type."""
    if operand is None:
        return "null" if param_type == "required" else None
    if operand.param_type not in (None, param_type):
        return operand.param_type
    if operand.is_list != (param_type == "dynamic"):
        return "a list" if operand.is_list else "a single tensor"
    return None
