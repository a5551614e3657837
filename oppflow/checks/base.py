"""What a check is given, and what it yields."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from msgspec import Struct

from oppflow.core.findings import Finding
from oppflow.core.socs import Soc
from oppflow.core.tree import Tree
from oppflow.opinfo.model import OpInfo
from oppflow.ops.cmake import CmakeSettings
from oppflow.ops.dependencies import Borrowed
from oppflow.ops.host_links import HostLinks
from oppflow.ops.index import Op
from oppflow.ops.kernel_entry import BuiltKernel
from oppflow.ops.layout import Role, by_role

Reading = TypeVar("Reading")


class OpFacts(Struct, frozen=True):
    """All that the checks know of an op without reading a file. It is their cache key."""

    op: Op
    """For a folder that defines no op, such as one with only `op_api/`, its type is ""."""
    paths: list[str]
    """Its files."""
    cmake: CmakeSettings
    kernels: dict[Soc, BuiltKernel] = {}
    """The file that each SoC's build asks for, if the op has kernel sources."""
    likely_entries: dict[Soc, str | None] = {}
    """Where that file is missing, the one that was probably meant."""
    folder_ops: list[str] = []
    """The types of all ops in its folder, its own among them."""
    project_socs: list[Soc] = []
    """Those that the project's build accepts. Empty if it has no such list."""
    leads_folder: bool = True
    """What is wrong with a folder as a whole is reported for one of its ops only."""
    borrowed: Borrowed | None = None
    host: HostLinks = HostLinks()


class CheckedOp:
    """One op, and the tree through which its checks read."""

    def __init__(self, tree: Tree, facts: OpFacts) -> None:
        self.tree = tree
        self.facts = facts
        self.type = facts.op.type
        self._files = by_role(facts.paths)
        self._readings: dict[object, Any] = {}

    def files(self, role: Role) -> list[str]:
        return self._files.get(role, [])

    @cached_property
    def op_info(self) -> dict[Soc, OpInfo]:
        return {soc: info.op() for soc, info in self.facts.op.op_info.items() if soc}

    def read(self, reader: Callable[["CheckedOp"], Reading]) -> Reading:
        """What `reader` makes of the op. All checks share one call of it."""
        if reader not in self._readings:
            self._readings[reader] = reader(self)
        reading: Reading = self._readings[reader]
        return reading


class NotChecked(Struct, frozen=True):
    """What cannot be resolved gets no finding, but is counted."""

    check: str
    """The name of a rule, or of the function that would have checked several."""
    reason: str
    op: str = ""


Check = Callable[[CheckedOp], Iterator[Finding | NotChecked]]

CHECKS: list[Check] = []


def check(function: Check) -> Check:
    """Run the function on every op. If it raises `InputError`, the op counts as not checked."""
    CHECKS.append(function)
    return function
