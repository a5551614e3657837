"""Rules about the names, numbers and kinds of inputs and outputs."""

from collections.abc import Iterator
from functools import lru_cache

from oppflow.core.findings import Severity, quoted
from oppflow.core.rules import Rule
from oppflow.opinfo.rules.base import TENSORS, FieldProblem, Group, Outline, group_check, op_check

IO_NAME_MISSING = Rule(
    "io-name-missing",
    Severity.ERROR,
    finds="An input or output without a `name`.",
    why="The graph engine and the kernel compiler match tensors by name.",
    fix="add the name that the op's prototype gives this tensor",
)


@group_check(*TENSORS)
def _name(tensor: Group) -> Iterator[FieldProblem]:
    if "name" not in tensor.fields:
        yield FieldProblem(IO_NAME_MISSING, "is not set", "name")
    elif not tensor.fields["name"] and not tensor.dialect.is_reference:
        yield FieldProblem(IO_NAME_MISSING, "is empty", "name")


PARAM_TYPE = Rule(
    "param-type",
    Severity.ERROR,
    finds="A tensor whose `paramType` is not `required`, `optional` or `dynamic`. Only the "
    "tensors of CPU ops may leave it out.",
    why="It decides how the tensor is passed to the kernel.",
    fix="set paramType to required, optional or dynamic, in lower case",
)
_PARAM_TYPES = ("required", "optional", "dynamic")


@group_check(*TENSORS)
def _param_type(tensor: Group) -> Iterator[FieldProblem]:
    if "paramType" in tensor.fields:
        yield from tensor.expect(PARAM_TYPE, "paramType", _PARAM_TYPES)
    elif not tensor.dialect.is_cpu:
        yield FieldProblem(PARAM_TYPE, "is not set", "paramType")


INDEX_GAP = Rule(
    "index-gap",
    Severity.ERROR,
    finds="Inputs or outputs that are not numbered 0, 1, 2 and so on. For a CPU op, which need "
    "not declare every tensor, it is a warning.",
    why="CANN's kernel build silently drops every tensor after the gap.",
    fix="renumber the tensors from 0, or add the missing one",
)


@op_check
def _numbering(outline: Outline) -> Iterator[FieldProblem]:
    for side, tensors in ("input", outline.inputs), ("output", outline.outputs):
        if gap := _first_gap(*tensors):
            absent, after = f"{side}{gap[0]}", gap[1]
            yield FieldProblem(
                INDEX_GAP,
                f"is declared, but {absent} is not",
                group=after,
                lacks=(absent,),
                severity=Severity.WARNING if outline.dialect.is_cpu else None,
            )


@lru_cache(maxsize=1 << 10)
def _first_gap(*tensors: str) -> tuple[int, str] | None:
    """The first unused index and a tensor beyond it. Dynamic tensors share the numbering."""
    # Indices stay text, because no reader takes `input01` for `input1`.
    beyond = {name.rpartition("put")[2]: name for name in tensors}
    index = 0
    while beyond.pop(str(index), None):
        index += 1
    return (index, next(iter(beyond.values()))) if beyond else None


DUPLICATE_IO_NAME = Rule(
    "duplicate-io-name",
    Severity.WARNING,
    finds="Two inputs, or two outputs, with the same name. An output may share an input's name.",
    why="A look-up by name finds only one of the two.",
    fix="rename one, as the op's prototype has it",
)


@op_check
def _distinct_names(outline: Outline) -> Iterator[FieldProblem]:
    for tensors in outline.inputs, outline.outputs:
        owners: dict[str, str] = {}
        for group, fields in tensors.items():
            name = fields.get("name")
            if name and (first := owners.setdefault(name, group)) != group:
                complaint = f"is {quoted(name)}, and so is {first}.name"
                yield FieldProblem(DUPLICATE_IO_NAME, complaint, "name", group, see=(first, "name"))
