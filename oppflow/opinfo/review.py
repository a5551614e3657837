"""Running the rules on one op, and rendering it, with the work on each distinct group done once."""

import re
from functools import lru_cache

from msgspec import Struct

from oppflow.core.types import CPU_DTYPE_IDS, DTYPE_ALIASES
from oppflow.opinfo.model import Op, items
from oppflow.opinfo.rules import attributes, cpu, keys, tensors  # noqa: F401 (registers checks)
from oppflow.opinfo.rules.base import (
    GROUP_CHECKS,
    OP_CHECKS,
    TENSORS,
    Dialect,
    Fault,
    Group,
    Kind,
    Outline,
)
from oppflow.opinfo.writer import render_group

_TENSOR = re.compile(r"(dynamic_)?(input|output)([0-9]{1,9})")


class Review(Struct, frozen=True, gc=False):
    faults: list[Fault]
    texts: dict[str, str]
    """The JSON of each group."""
    dtypes: set[str]


def review(op: Op, dialect: Dialect, is_ordered: bool) -> Review:
    result = Review([], {}, set())
    by_kind: dict[Kind, list[Group]] = {"input": [], "output": [], "attribute": []}
    for name, fields in op.groups.items():
        group, faults, text, dtypes = _review_group(dialect, name, *fields, *fields.values())
        result.texts[name] = text
        if faults:
            result.faults.extend(faults)
        if group.kind in by_kind:
            by_kind[group.kind].append(group)
            result.dtypes.update(dtypes)
    inputs, outputs = by_kind["input"], by_kind["output"]
    outline = Outline(
        op, dialect, is_ordered, inputs, outputs, inputs + outputs, by_kind["attribute"]
    )
    for check in OP_CHECKS:
        result.faults.extend(check(outline))
    return result


@lru_cache(maxsize=1 << 15)
def _review_group(
    dialect: Dialect, name: str, *names_then_values: str
) -> tuple[Group, tuple[Fault, ...], str, frozenset[str]]:
    """The fields come flat because strings remember their hash, and tuples of them do not."""
    half = len(names_then_values) // 2
    fields = dict(zip(names_then_values[:half], names_then_values[half:], strict=True))
    kind, index = _classify(name, dialect)
    group = Group(name, kind, index, fields, dialect)
    faults = tuple([fault for check in GROUP_CHECKS[kind] for fault in check(group)])
    listed = fields.get("type" if dialect.is_cpu else "dtype") if kind in TENSORS else None
    return group, faults, render_group(name, fields), _dtypes(listed)


@lru_cache(maxsize=1 << 12)
def _classify(name: str, dialect: Dialect) -> tuple[Kind, int]:
    match = _TENSOR.fullmatch(name)
    side: Kind = "input" if name.removeprefix("dynamic_").startswith("input") else "output"
    if dialect.is_reference:
        # The reference converter goes by the start of the name alone.
        if name.startswith(TENSORS):
            return side, 0
    elif match and (dialect.is_cpu or not match[1]):
        return side, int(match[3])
    if dialect.is_cpu:
        return "opInfo" if name == "opInfo" else "other", 0
    return "attribute" if name.startswith("attr_") else "other", 0


@lru_cache(maxsize=1 << 12)
def _dtypes(listed: str | None) -> frozenset[str]:
    names = {name[3:].lower() if name in CPU_DTYPE_IDS else name for name in items(listed)}
    return frozenset(DTYPE_ALIASES.get(name, name) for name in names if name)
