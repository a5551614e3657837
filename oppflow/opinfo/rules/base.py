"""What a check is given and what it yields.

Most rules need to see one group only, and real files repeat their groups endlessly, so such a
check runs once for each distinct group. That is why it yields a `Fault`, which names a key, and
leaves the file and line to its caller.
"""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from oppflow.core.findings import quoted
from oppflow.core.rules import Rule
from oppflow.opinfo.model import Op

Kind = Literal["input", "output", "attribute", "opInfo", "other"]
TENSORS: tuple[Kind, ...] = ("input", "output")


class Fault(Struct, frozen=True, gc=False):
    rule: Rule
    message: str
    group: str = ""
    field: str = ""
    help: str = ""
    see: tuple[str, str] | None = None
    """The group and field that this one disagrees with."""
    absent: tuple[str, ...] | None = None
    """When the fault is that something is not there: its group and field, as far as known."""
    lenient: bool = False
    """A warning here, although the rule is an error."""


class Dialect(Struct, frozen=True, gc=False):
    """Everything outside a group that bears on how it is judged."""

    is_cpu: bool
    is_reference: bool
    kernel_libraries: tuple[str, ...]


class Group(Struct, frozen=True, gc=False):
    """The keys of an op that share the part before the dot."""

    name: str
    kind: Kind
    index: int
    """The number of a tensor; 0 for other kinds."""
    fields: dict[str, str]
    dialect: Dialect

    @property
    def label(self) -> str:
        """The name as a message shows it."""
        return quoted(self.name)[1:-1]

    def fault(self, rule: Rule, field: str, message: str, help: str = "") -> Fault:
        """A fault of one field, or of its absence."""
        absent = None if field in self.fields else (self.name, field)
        return Fault(rule, message, self.name, field, help, absent=absent)

    def expect(self, rule: Rule, field: str, choices: tuple[str, ...]) -> Iterator[Fault]:
        """A fault if the field is set to anything but one of the choices."""
        if (value := self.fields.get(field, choices[0])) not in choices:
            expected = f"{', '.join(choices[:-1])} or {choices[-1]}"
            yield self.fault(
                rule, field, f"{self.label}.{field} is {quoted(value)}, not {expected}"
            )


class Outline(Struct, frozen=True, gc=False):
    """An op with its groups sorted into kinds, each in the order of the source."""

    op: Op
    dialect: Dialect
    is_ordered: bool
    """Whether the order of keys means anything, as it does in an ini file."""
    inputs: list[Group]
    outputs: list[Group]
    tensors: list[Group]
    attributes: list[Group]


GroupCheck = Callable[[Group], Iterator[Fault]]
OpCheck = Callable[[Outline], Iterator[Fault]]

GROUP_CHECKS: dict[Kind, list[GroupCheck]] = {}
OP_CHECKS: list[OpCheck] = []


def group_check(*kinds: Kind) -> Callable[[GroupCheck], GroupCheck]:
    """Run the function on groups of these kinds. It may look at nothing but its group."""

    def register(check: GroupCheck) -> GroupCheck:
        for kind in kinds:
            GROUP_CHECKS.setdefault(kind, []).append(check)
        return check

    return register


def op_check(check: OpCheck) -> OpCheck:
    """Run the function on every op."""
    OP_CHECKS.append(check)
    return check
