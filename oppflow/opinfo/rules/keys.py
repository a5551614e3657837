"""Rules about an op's name, and about its keys whatever they describe."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import pairwise

from oppflow.core.findings import Severity, did_you_mean
from oppflow.core.rules import Rule
from oppflow.opinfo import vocabulary
from oppflow.opinfo.rules.base import TENSORS, FieldProblem, Group, Outline, group_check, op_check

EMPTY_OP = Rule(
    "empty-op",
    Severity.ERROR,
    finds="An op without keys.",
    why="It supports nothing, yet hides any op of that name in a vendor of lower priority.",
    fix="declare the op's inputs and outputs, or remove it",
)
BAD_OP_NAME = Rule(
    "bad-op-name",
    Severity.WARNING,
    finds="An op type that is not an ASCII identifier.",
    why="The type becomes part of names in C++ and Python, and of file names.",
    fix="use ASCII letters, digits and underscores, and no digit first",
)


@op_check
def _identity(outline: Outline) -> Iterator[FieldProblem]:
    op = outline.op
    if not any(op.groups.values()):
        yield FieldProblem(EMPTY_OP, "has no keys", lacks=())
    if not (op.name.isascii() and op.name.isidentifier()):
        yield FieldProblem(BAD_OP_NAME, "is not an ASCII identifier")


UNKNOWN_KEY = Rule(
    "unknown-key",
    Severity.WARNING,
    finds="A key that no known op-info file or CANN tool uses for this kind of op.",
    why="It is copied to the JSON, where nothing is likely to read it. Most are misspellings.",
    fix="correct the key or remove it; keys are case-sensitive",
)


@group_check(*TENSORS, "attribute", "opInfo")
def _field_names(group: Group) -> Iterator[FieldProblem]:
    known = _known_fields(group)
    for field in group.fields:
        if field not in known:
            yield _unknown(group, field, did_you_mean(field, known))


@group_check("other")
def _key_names(group: Group) -> Iterator[FieldProblem]:
    for field in group.fields:
        key = f"{group.name}.{field}"
        if group.dialect.is_cpu or key not in vocabulary.OP_KEYS:
            yield _unknown(group, field, did_you_mean(key, _likely_keys(group, field)))


def _unknown(group: Group, field: str, help: str) -> FieldProblem:
    ops = "CPU" if group.dialect.is_cpu else "AI Core"
    return FieldProblem(UNKNOWN_KEY, f"is not a known key of {ops} ops", field, help=help)


def _known_fields(group: Group) -> Collection[str]:
    if group.kind in TENSORS:
        return vocabulary.CPU_TENSOR_FIELDS if group.dialect.is_cpu else vocabulary.TENSOR_FIELDS
    return vocabulary.CPU_FIELDS if group.kind == "opInfo" else vocabulary.ATTRIBUTE_FIELDS


def _likely_keys(group: Group, field: str) -> Iterator[str]:
    """What an unknown key may stand for, if it is the group that is misspelt."""
    if not group.dialect.is_cpu:
        yield from vocabulary.OP_KEYS
    if field in vocabulary.CPU_FIELDS:
        yield f"opInfo.{field}"
    if field in vocabulary.TENSOR_FIELDS | vocabulary.CPU_TENSOR_FIELDS:
        index = re.sub("[^0-9]", "", group.name)[:9].lstrip("0") or "0"
        yield from (f"{side}{index}.{field}" for side in TENSORS)


FLAG_NOT_BOOLEAN = Rule(
    "flag-not-boolean",
    Severity.WARNING,
    finds="A flag that is not `true` or `false` in an AI Core op, or not `True` or `False` in a "
    "CPU op. It is an error where it would stop CANN's packaging script.",
    why="Tools that compare the text exactly take any other spelling for the flag's default.",
    fix="write true or false in an AI Core op, True or False in a CPU op",
)


@group_check("other", "opInfo")
def _flags(group: Group) -> Iterator[FieldProblem]:
    for field in group.fields:
        if group.kind == "opInfo" and field in vocabulary.CPU_BOOLEAN_FIELDS:
            yield from group.expect(FLAG_NOT_BOOLEAN, field, ("True", "False"))
        elif not group.dialect.is_cpu and f"{group.name}.{field}" in vocabulary.BOOLEAN_KEYS:
            yield from group.expect(FLAG_NOT_BOOLEAN, field, ("true", "false"))


KEY_ORDER = Rule(
    "key-order",
    Severity.WARNING,
    finds="In the ini of an AI Core op: tensors out of order, a tensor whose first key is not "
    "`name`, or `attr.list` below an attribute.",
    why="The JSON is unaffected, but CANN's kernel build reads the ini line by line and "
    "overlooks keys that come too early or too late.",
    fix="list tensors by index, each with its name first, and attr.list above the attributes",
)


@group_check(*TENSORS)
def _name_first(tensor: Group) -> Iterator[FieldProblem]:
    is_ordered = tensor.dialect.is_ini and not tensor.dialect.is_cpu
    if is_ordered and "name" in tensor.fields and next(iter(tensor.fields)) != "name":
        yield FieldProblem(KEY_ORDER, "is not the tensor's first key", "name")


@op_check
def _order(outline: Outline) -> Iterator[FieldProblem]:
    order, dialect = outline.op.order, outline.dialect
    # Under `reference`, which ignores this rule, a tensor need not have an index.
    if dialect.is_cpu or dialect.is_reference or not dialect.is_ini:
        return
    for above, below in _misplaced(*filter(outline.tensors.__contains__, order)):
        # Of a tensor that is resumed, only the later keys are at fault.
        field = list(outline.tensors[below])[-1] if order.count(below) > 1 else ""
        yield FieldProblem(KEY_ORDER, f"comes after {above}", field, below, see=(above, ""))
    if outline.attributes and "attr" in order:
        first = next(iter(outline.attributes))
        if order.index(first) < order.index("attr"):
            yield FieldProblem(
                KEY_ORDER, "comes after an attribute", "list", "attr", see=(first, "")
            )


@lru_cache(maxsize=1 << 10)
def _misplaced(*tensors: str) -> list[tuple[str, str]]:
    """The first pair of inputs, and the first pair of outputs, whose indices descend."""
    pairs = []
    for side in TENSORS:
        for above, below in pairwise(name for name in tensors if name.startswith(side)):
            if int(above.removeprefix(side)) > int(below.removeprefix(side)):
                pairs.append((above, below))
                break
    return pairs
