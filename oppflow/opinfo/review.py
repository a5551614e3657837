"""Running the rules on one op, and placing what they find."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from oppflow.core.findings import Finding, quoted, subject_of
from oppflow.opinfo.model import OpInfo
from oppflow.opinfo.reading import MAX_FINDINGS, Content, Declaration, Fields

# Importing a module of rules registers its checks.
from oppflow.opinfo.rules import attributes, cpu, keys, lists, tensors  # noqa: F401
from oppflow.opinfo.rules.base import (
    GROUP_CHECKS,
    OP_CHECKS,
    TENSORS,
    Dialect,
    FieldProblem,
    Group,
    GroupKind,
    Groups,
    Outline,
)

_TENSOR = re.compile(r"(dynamic_)?(?:in|out)put[0-9]{1,9}")


def review(op: Content, dialect: Dialect) -> tuple[Outline, list[FieldProblem]]:
    """Stops collecting soon after there are more faults than can be reported."""
    faults: list[FieldProblem] = []
    by_kind: dict[GroupKind, Groups] = {"input": {}, "output": {}, "attribute": {}, "opInfo": {}}
    for name, fields in op.groups.items():
        kind = _kind(name, dialect)
        if kind == "other":
            found = _judge(kind, name, fields, dialect)
        else:
            found = _judge(kind, "", fields, dialect)
            by_kind[kind][name] = fields
        if found:
            faults += [replace(fault, group=name) for fault in found]
            if len(faults) > MAX_FINDINGS:
                break

    inputs, outputs = by_kind["input"], by_kind["output"]
    both = inputs | outputs
    key = "type" if op.is_cpu else "dtype"
    dtype_lists = frozenset([fields.get(key) for fields in both.values()])
    outline = Outline(op, dialect, inputs, outputs, both, by_kind["attribute"], dtype_lists)
    for check in OP_CHECKS:
        faults += islice(check(outline), MAX_FINDINGS + 1)
    return outline, faults


@lru_cache(maxsize=1 << 12)
def _kind(name: str, dialect: Dialect) -> GroupKind:
    if dialect.is_reference:
        # The reference converter goes by the start of the name alone.
        is_tensor = name.startswith(TENSORS)
    else:
        match = _TENSOR.fullmatch(name)
        is_tensor = match is not None and (dialect.is_cpu or not match[1])
    if is_tensor:
        return "input" if name.removeprefix("dynamic_").startswith("input") else "output"
    if dialect.is_cpu:
        return "opInfo" if name == "opInfo" else "other"
    return "attribute" if name.startswith("attr_") else "other"


@lru_cache(maxsize=1 << 15)
def _judge(
    kind: GroupKind, name: str, fields: Fields, dialect: Dialect
) -> tuple[FieldProblem, ...]:
    group = Group(kind, name, fields, dialect)
    faults: list[FieldProblem] = []
    for check in GROUP_CHECKS[kind]:
        faults += check(group)
    return tuple(faults)


def located(faults: list[FieldProblem], declared: Declaration) -> Iterator[Finding]:
    content = declared.content
    op = OpInfo(content.name, None, declared.location, dict(content.groups), declared.find_lines())
    for fault in faults:
        if not _may_be_unread(fault, declared):
            yield fault.rule.at(
                op.locate(fault.group, fault.field),
                f"{_shown_key(fault.key, op)} {fault.complaint}",
                subject=subject_of(fault.key, fault.item),
                see=op.locate(*fault.see) if fault.see else None,
                help=fault.help,
                severity=fault.severity,
            )


def _shown_key(key: str, op: OpInfo) -> str:
    if not key:
        return quoted(op.name)
    return key if re.fullmatch(r"[\w.]{1,80}", key, re.ASCII) else quoted(key)


def _may_be_unread(fault: FieldProblem, declared: Declaration) -> bool:
    """Whether the fault is the absence of a key that an unreadable line seems to set."""
    lacks = fault.lacks
    if fault.field and declared.content.get(fault.group, fault.field) is None:
        lacks = fault.group, fault.field
    words = declared.unread_words
    return words is not None and lacks is not None and words.issuperset(lacks)
