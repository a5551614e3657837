"""What a check is given and what it yields.

Most rules need only the fields of one group. Real files repeat those many times, under one name or
another, so such a check runs once for each distinct set of fields. That is why checks yield a
`FieldProblem`, and leave the file, the line and the name of the group to their caller.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from oppflow.core.findings import Severity, quoted
from oppflow.core.rules import Rule
from oppflow.opinfo.reading import Content, Fields

GroupKind = Literal["input", "output", "attribute", "opInfo", "other"]
TENSORS: tuple[GroupKind, ...] = ("input", "output")

Groups = dict[str, Fields]


class FieldProblem(Struct, frozen=True, gc=False):
    """What is wrong with a field, with a group if no field is named, or else with the op."""

    rule: Rule
    complaint: str
    """Continues a sentence that starts with the key: "is not set"."""
    field: str = ""
    group: str = ""
    help: str = ""
    see: tuple[str, str] | None = None
    """The group and field that this one disagrees with."""
    lacks: tuple[str, ...] | None = None
    """If the fault is that some other key is absent: as much of that key as is known."""
    severity: Severity | None = None
    """Set where it differs from the rule's."""
    item: str = ""
    """The item at fault, if the field is a list."""

    @property
    def key(self) -> str:
        return f"{self.group}.{self.field}" if self.field else self.group


class Dialect(Struct, frozen=True, eq=False, gc=False):
    """Everything outside a group that affects how it is checked."""

    is_cpu: bool
    """Whether the rules for CPU ops apply, which under `reference` is not so for every CPU op."""
    is_ini: bool
    is_reference: bool
    kernel_libraries: tuple[str, ...]


class Group(Struct, frozen=True, gc=False):
    """The keys of an op that share the part before the dot."""

    kind: GroupKind
    name: str
    """Empty unless the kind is "other", so that `input0` and `input1` can share a verdict."""
    fields: Fields
    dialect: Dialect

    def expect(self, rule: Rule, field: str, choices: tuple[str, ...]) -> Sequence[FieldProblem]:
        """A fault if the field is set to anything but one of the choices."""
        value = self.fields.get(field)
        if value is None or value in choices:
            return ()
        expected = f"{', '.join(choices[:-1])} or {choices[-1]}"
        return [FieldProblem(rule, f"is {quoted(value)}, not {expected}", field)]


class Outline(Struct, frozen=True, gc=False):
    """An op with its groups sorted into kinds, each in the order of the source."""

    op: Content
    dialect: Dialect
    inputs: Groups
    outputs: Groups
    tensors: Groups
    attributes: Groups
    dtype_lists: frozenset[str | None]
    """The distinct lists of the tensors, which answer most questions about all of them at once."""


GroupCheck = Callable[[Group], Iterator[FieldProblem]]
OpCheck = Callable[[Outline], Iterator[FieldProblem]]

GROUP_CHECKS: dict[GroupKind, list[GroupCheck]] = {}
OP_CHECKS: list[OpCheck] = []


def group_check(*kinds: GroupKind) -> Callable[[GroupCheck], GroupCheck]:
    """Run the function on the groups of these kinds."""

    def register(check: GroupCheck) -> GroupCheck:
        for kind in kinds:
            GROUP_CHECKS.setdefault(kind, []).append(check)
        return check

    return register


def op_check(check: OpCheck) -> OpCheck:
    """Run the function on every op."""
    OP_CHECKS.append(check)
    return check
