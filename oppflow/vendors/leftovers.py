"""What lies in a source project and is no part of its build: unbuilt folders, scratch kernels."""

import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.omissions import Omission
from oppflow.core.rules import Rule
from oppflow.core.text import searchable
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.ops.layout import parent_of
from oppflow.ops.sources import OpSources
from oppflow.ops.unbuilt import unbuilt_folders
from oppflow.vendors.inventory import Inventory
from oppflow.vendors.kinds import Kind

NOT_BUILT = Rule(
    "not-built",
    Severity.INFO,
    finds="What the project's own build leaves out: a folder that its CMake does not add, a "
    "backup folder, kernels left by running an op, or vector-core op-info.",
    why="oppflow leaves it out of the package too.",
    fix="add it to the project's build, or exclude it",
)

_SCRATCH_FOLDER = re.compile(r"(?:^|/)(?:kernel_meta[^/]*+|out/bin)/")


class BuiltPart(Struct, frozen=True):
    inventory: Inventory
    sources: OpSources
    unbuilt_ops: list[Omission]
    """An op is listed even if another folder defines it too."""


def built_part(
    work: Work, inventory: Inventory, sources: OpSources, is_wanted: Callable[[str], bool] | None
) -> BuiltPart:
    """A project's inputs without its leftovers, each of which is reported."""
    unbuilt, ops, findings = unbuilt_folders(work, sources), [], []
    for folder, reason in unbuilt.items():
        defined = [path for path in sources.definitions if path.startswith(folder)]
        ops += [Omission(op, reason, p) for p in defined for op in sources.definitions[p].added]
        message = f"{quoted(folder, 300)} is left out: {reason}"
        findings += [NOT_BUILT.at(Location(path), message) for path in defined or [folder[:-1]]]
    work.findings += [finding for finding in findings if not is_wanted or is_wanted(finding.path)]
    folders = tuple(unbuilt)
    if folders:
        sources = OpSources.read(work, [p for p in sources.paths if not p.startswith(folders)])
    # In a tree that holds only kernels, the user wants all of them.
    is_project = sources.definitions or inventory.of(Kind.OP_INFO)
    scratch = _scratch_kernels(work, inventory.of(Kind.KERNEL)) if is_project else set()
    files = {
        kind: [path for path in paths if path not in scratch and not path.startswith(folders)]
        for kind, paths in inventory.files.items()
    }
    return BuiltPart(replace(inventory, files=files), sources, ops)


def _scratch_kernels(work: Work, kernels: list[str]) -> set[str]:
    suspects = {path: path for path in kernels if _SCRATCH_FOLDER.search(path)}
    scratch = {path for path, found in work.map(has_support_info, suspects).items() if not found}
    message = "kernels without supportInfo, such as running an op leaves here, are left out"
    for folder in sorted(set(map(parent_of, scratch))):
        work.findings.append(NOT_BUILT.at(Location(folder[:-1]), message))
    return scratch


def has_support_info(tree: Tree, path: str) -> tuple[bool, list[Finding]]:
    """A unit of work."""
    return b'"supportInfo"' in searchable(tree.read(path)), []
