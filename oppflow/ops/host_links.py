"""How an op's host code is tied to the rest of its project."""

from collections import defaultdict
from itertools import chain

from msgspec import Struct

from oppflow.ops.dependencies import dependency_name
from oppflow.ops.index import Op, OpIndex
from oppflow.ops.layout import Role, role_of


class HostLinks(Struct, frozen=True):
    is_shared: bool = False
    """Another op has the same files."""
    has_dependents: bool = False
    """Another folder lists this one under `DEPENDENCIES`."""
    unknown_ops: list[str] = []
    """The op types that its files may register code for, and that the project does not know."""
    other_files: list[str] = []
    """Files that are not its own, and may register code for it or for an op that it names."""
    lent_headers: list[str] = []
    """If it has dependents, its host files that a file of another folder may include."""


class HostLinker:
    def __init__(self, index: OpIndex) -> None:
        self._index = index
        sources = index.sources
        self._known = {op.type for op in index.ops if op.is_defined or op.op_info or op.cpu_info}
        self._known.update(sources.prototypes)
        self._registering = defaultdict(list)
        for path, names in sources.registered.items():
            for name in names:
                self._registering[name].append(path)
        self._depended_on = {
            name
            for folder, settings in sources.cmake.items()
            for name in settings.dependencies()
            if name != dependency_name(folder)
        }

    def links(self, op: Op) -> HostLinks:
        index, sources = self._index, self._index.sources
        own = set(paths := index.paths(op))
        names = set(chain(*filter(None, map(sources.registered.get, paths))))
        residents = index.residents(op.folder)
        if not any(each.owns_folder for each in residents):
            residents = index.at(op.source)
        # A second definition of the op is built instead of this one, with its own host code.
        rivals = {each.folder for each in index.of_type(op.type) if each.is_defined} - {op.folder}
        others = {path for name in {op.type, *names} for path in self._registering.get(name, ())}
        has_dependents = dependency_name(op.folder or "") in self._depended_on
        host = [path for path in paths if role_of(path) is Role.HOST] if has_dependents else []
        return HostLinks(
            any(each.type != op.type for each in residents),
            has_dependents,
            sorted(names - self._known),
            sorted(path for path in others - own if sources.folder_at(path) not in rivals),
            [p for p in host if any(each not in own for each, _ in sources.includers.naming(p))],
        )
