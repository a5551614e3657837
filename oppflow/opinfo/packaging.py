"""What `parse_ini_to_json.py`, which makes a package's AI Core op-info, refuses and leaves out.

Its lists of dtypes and formats differ by release, so a name passes if CANN defines it at all.
"""

from msgspec.structs import replace

from oppflow.core.findings import Severity
from oppflow.opinfo.model import items
from oppflow.opinfo.reading import Content, Fields
from oppflow.opinfo.rules.attributes import ATTR_FIELD
from oppflow.opinfo.rules.base import FieldProblem
from oppflow.opinfo.rules.keys import FLAG_NOT_BOOLEAN
from oppflow.opinfo.rules.lists import EMPTY_LIST_ITEM, UNKNOWN_DTYPE, UNKNOWN_FORMAT

_CHECKED_LISTS = ("dtype", "format", "list")
_CHECKED_FLAGS = (
    "dynamicFormat",
    "dynamicRankSupport",
    "dynamicShapeSupport",
    "heavyOp",
    "needCheckSupport",
    "precision_reduce",
)
"""Some releases also check `enableVectorCore`, and others accept any value for it."""
_SHIPPED_BY_CANN = "dynamicShapeSupport", "False"
"""CANN 8.1's own package has this, so its op-info files must still build."""


def packaged_groups(op: Content) -> dict[str, Fields]:
    """Only the kernel build reads `kernelSrc`, and it reads the ini."""
    return {name: fields for name, fields in op.groups.items() if name != "kernelSrc"}


def with_refusals(problems: list[FieldProblem], op: Content) -> list[FieldProblem]:
    """The same problems, with those that would stop the script as errors."""
    if not problems:
        return problems
    listed = {f"attr_{name}" for name in items(op.get("attr", "list"))}
    return [
        replace(problem, severity=Severity.ERROR) if _is_refused(problem, op, listed) else problem
        for problem in problems
    ]


def _is_refused(problem: FieldProblem, op: Content, listed_attributes: set[str]) -> bool:
    if problem.rule is FLAG_NOT_BOOLEAN:
        flag = problem.group, op.get(problem.group, problem.field)
        return problem.group in _CHECKED_FLAGS and flag != _SHIPPED_BY_CANN
    if op.get(problem.group, problem.field) == "":
        return False
    if problem.rule is ATTR_FIELD:
        return problem.group in listed_attributes
    is_list_rule = problem.rule in (UNKNOWN_DTYPE, UNKNOWN_FORMAT, EMPTY_LIST_ITEM)
    return is_list_rule and problem.field in _CHECKED_LISTS
