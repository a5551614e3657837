"""Which of a whole project's findings concern some of its paths."""

import os
from collections.abc import Collection
from functools import cached_property

from oppflow.core.findings import Finding
from oppflow.core.tree import Tree
from oppflow.ops.build_functions import FUNCTIONS_FILE
from oppflow.ops.dependencies import DependencyGraph, dependency_name
from oppflow.ops.index import Op
from oppflow.ops.layout import Role, folder_name, is_cpp, parent_of, role_of
from oppflow.pipeline.steps.accounting import OP_UNDECLARED
from oppflow.pipeline.steps.convert import REQUIRED_OP_MISSING
from oppflow.pipeline.steps.discover import NO_INPUTS
from oppflow.pipeline.steps.state import Results
from oppflow.tiling.choose import STRUCT_UNREGISTERED, UNREGISTERED
from oppflow.tiling.host.registrations import STRUCT_UNDEFINED

# These say that the project lacks a declaration, so nothing leads back to the file that lost it.
_ABSENCES = {
    rule.name
    for rule in (
        UNREGISTERED,
        STRUCT_UNREGISTERED,
        STRUCT_UNDEFINED,
        OP_UNDECLARED,
        REQUIRED_OP_MISSING,
    )
}

_BUILD_FILES = ("/build.sh", f"/{FUNCTIONS_FILE}")


class Affected:
    """The ops that some paths belong to, and the ops that depend on those paths."""

    def __init__(self, paths: Collection[str], results: Results) -> None:
        """A folder's path ends in "/". A file need not exist."""
        index = self._index = results.index
        root = results.vendor.root
        listed = results.discover.listing.paths()
        folders = tuple(path for path in paths if path.endswith("/"))
        files = {*paths, *(path for path in listed if path.startswith(folders))}
        deleted = [path for path in paths if not os.path.lexists(f"{root}/{path}")]
        self._files = files | index.sources.includers.reaching(files, Tree(root, listed + deleted))

        users = results.tiling.users
        # A CMake file sets macros and include folders for all that lies below it.
        above = tuple(parent_of(path) for path in files if role_of(path) is Role.CMAKE)
        self._files.update(path for path in index.sources.cpp if path.startswith(above))
        self.op_types = {op.type for path in self._files for op in index.at(path)}
        self.op_types.update(op for path in self._files for op in users.get(path, ()))
        self.op_types.update(k.op for k in results.keys.kernels if k.source in files)
        owned = {op.folder for op in index.ops if op.type in self.op_types and op.owns_folder}
        # A folder that has lost its op is still checked as a whole.
        homes = {index.sources.folder_at(path) for path in files}
        self._folders = (owned | {home for home in homes if not index.residents(home)}) - {None}
        self._homes = {folder_name(home) for home in homes if home}
        self._asked = folders
        self._edited = {dependency_name(home) for home in homes if home}
        self._is_build_edited = any(f"/{path}".endswith(_BUILD_FILES) for path in files)
        self._parents = {parent_of(path).rstrip("/") or "." for path in files}
        self._is_shared = any(
            not index.at(path) and (path in users or _may_declare(path, is_gone=path in deleted))
            for path in files
        )

    def concerns(self, finding: Finding) -> bool:
        if finding.rule == NO_INPUTS.name:
            return False
        if finding.op in self.op_types or finding.path in self._parents:
            return True

        if any(map(self._holds, finding.paths)):
            return True
        is_about_cmake = any(role_of(place) is Role.CMAKE for place in finding.paths)
        if is_about_cmake and (self._is_build_edited or self._depends_on_edited(finding)):
            return True
        if finding.rule not in _ABSENCES:
            return False
        return self._is_shared or any(map(self._builds_on, self._index.of_type(finding.op or "")))

    def _holds(self, path: str) -> bool:
        return (
            path in self._files
            or f"{path}/".startswith(self._asked)
            or self._index.sources.folder_at(path) in self._folders
        )

    def _depends_on_edited(self, finding: Finding) -> bool:
        """Whether its op depends, or should depend, on an edited folder, even indirectly."""
        folder = self._index.sources.folder_at(finding.path)
        reached = self._graph.reached(folder)[0] if folder else set()
        return not self._edited.isdisjoint({*reached, *finding.parts})

    @cached_property
    def _graph(self) -> DependencyGraph:
        return DependencyGraph(self._index.sources)

    def _builds_on(self, op: Op) -> bool:
        return not self._homes.isdisjoint(self._index.sources.cmake_of(op.folder).dependencies())


def _may_declare(path: str, *, is_gone: bool) -> bool:
    if is_gone:
        return role_of(path) is not Role.KERNEL and (
            is_cpp(path) or path.lower().endswith((".ini", ".json"))
        )
    return role_of(path) is Role.HOST and is_cpp(path)
