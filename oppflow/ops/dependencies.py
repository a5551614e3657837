"""Which folders a build of one op takes along, and which others that op may include from."""

from collections import defaultdict
from functools import cached_property

from msgspec import Struct

from oppflow.ops.cmake import MODULE_SOURCES
from oppflow.ops.layout import folder_name, parent_of
from oppflow.ops.sources import OpSources

COMMON = "common"


class Borrowed(Struct, frozen=True):
    """The includes of an op's folder that may need a dependency which it lacks."""

    includes: dict[str, list[str]]
    """As written, by the file that has them."""
    lenders: list[str]
    """The folders that have a file of such a name, and that a build of the op leaves out."""
    is_certain: bool
    """False if some of the dependencies could not be read."""


def dependency_name(folder: str) -> str:
    """What `DEPENDENCIES` calls a folder."""
    name = folder_name(folder)
    return f"{folder_name(parent_of(folder))}.{name}" if name == COMMON else name


class DependencyGraph:
    def __init__(self, sources: OpSources) -> None:
        self._sources = sources
        self._modules = {f for f, cmake in sources.cmake.items() if cmake.called(*MODULE_SOURCES)}
        self._named: dict[str, list[str]] = defaultdict(list)
        for folder in sorted(sources.cmake):
            self._named[dependency_name(folder)].append(folder)

    def reached(self, folder: str) -> tuple[set[str], bool]:
        """The `dependency_name` of all that is built with a folder, and whether that is certain."""
        names, waiting, is_certain = {dependency_name(folder)}, [folder], True
        for each in waiting:
            cmake = self._sources.cmake_of(each)
            listed = {*cmake.dependencies(), dependency_name(f"{parent_of(each)}{COMMON}/")}
            is_certain &= not cmake.fault and not any("$" in name for name in listed)
            waiting += [found for name in listed - names for found in self._folders(name, folder)]
            names |= listed
        return names, is_certain

    def borrowed(self, folder: str) -> Borrowed | None:
        """It goes by base names only, so that it is quick. Most ops then need no further look."""
        if folder not in self._modules:
            return None
        names, is_certain = self.reached(folder)
        includes, lenders, by_base_name = defaultdict(list), set(), self._holders
        for path in self._sources.files.get(folder, ()):
            for name in self._sources.includes.get(path, ()):
                holders = by_base_name.get(name.rpartition("/")[2])
                if not holders or (folder in holders and "/" not in name):
                    continue
                if missing := [holder for holder in holders if holders[holder] not in names]:
                    includes[path].append(name)
                    lenders.update(missing)
        return Borrowed(dict(includes), sorted(lenders), is_certain) if includes else None

    def _folders(self, name: str, dependent: str) -> list[str]:
        """A tree such as `experimental/` repeats names, and its own folders come first."""
        found, top = self._named.get(name, []), parent_of(parent_of(dependent))
        return [folder for folder in found if parent_of(parent_of(folder)) == top] or found

    @cached_property
    def _holders(self) -> dict[str, dict[str, str]]:
        """By base name, the folders that have such a file, each with its `dependency_name`."""
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for folder in self._modules:
            name = dependency_name(folder)
            for path in self._sources.files.get(folder, ()):
                found[path.rpartition("/")[2]][folder] = name
        return dict(found)
