"""A project's files, sorted by the folders that ops may live in."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from oppflow.core.names import squashed
from oppflow.core.work import Work
from oppflow.cpp.preprocess.includes import Includers
from oppflow.ops.cmake import CMAKE_FILES, CmakeSettings, read_settings
from oppflow.ops.definitions import Scanned, scan_sources
from oppflow.ops.layout import (
    Role,
    folder_name,
    folder_of,
    is_cpp,
    is_source_file,
    op_folder,
    parent_of,
    role_of,
    stem,
)

_FILE_ENDINGS = [part + end for part in ("", "_def", "_tiling", "_apt") for end in (".cpp", ".h")]
_NOTHING = Scanned()
_NO_SETTINGS = CmakeSettings()
_ENTRY_SUFFIX = re.compile(r"_(?:apt|arch\d+)$")


class OpSources:
    """What is known of a project's ops before any of them has been evaluated."""

    def __init__(
        self,
        paths: Sequence[str] = (),
        scanned: Scanned = _NOTHING,
        cmake: Mapping[str, CmakeSettings] = {},
        includers: Includers | None = None,
    ) -> None:
        self.paths = paths
        self.cpp = list(filter(is_cpp, paths))
        self.definitions, self.includes = scanned.definitions, scanned.includes
        self.registered, self.prototypes = scanned.registered, scanned.prototypes
        self.includers = includers or Includers(scanned.includes)
        self.tiling_files = frozenset(scanned.tiling_files)
        self.cmake = cmake
        """By folder."""

    @classmethod
    def read(cls, work: Work, paths: Sequence[str]) -> "OpSources":
        scanned, includers = scan_sources(work, list(filter(is_cpp, paths)))
        listed = set(paths)
        jobs = {}
        for folder in sorted(_folders(paths, scanned.definitions)):
            if found := [folder + name for name in CMAKE_FILES if folder + name in listed]:
                jobs[found[0]] = found
        settings = work.map(read_settings, jobs)
        cmake = {folder_of(path): each for path, each in settings.items()}
        return cls(paths, scanned, cmake, includers)

    @property
    def definition_files(self) -> list[str]:
        """Those of `definitions` that are compiled."""
        return list(filter(is_source_file, self.definitions))

    @cached_property
    def folders(self) -> set[str]:
        """The folders that have an op's parts or a definition. Some only serve other ops."""
        return _folders(self.paths, self.definitions)

    def cmake_of(self, folder: str | None) -> CmakeSettings:
        return _NO_SETTINGS if folder is None else self.cmake.get(folder, _NO_SETTINGS)

    def folder_at(self, path: str) -> str | None:
        """The nearest of `folders` around a path, which need not exist."""
        folder = folder_of(path)
        while folder and folder not in self.folders:
            folder = parent_of(folder)
        return folder if folder in self.folders else None

    @cached_property
    def files(self) -> dict[str | None, list[str]]:
        """By `folder_at`."""
        files = defaultdict(list)
        for path in self.paths:
            files[self.folder_at(path)].append(path)
        return dict(files)

    @cached_property
    def named_folders(self) -> set[str]:
        """The folders whose files are named after them. A flat project's folder is not one."""
        return {
            folder
            for path in self.cpp
            if (folder := op_folder(path))
            and role_of(path) in (Role.HOST, Role.KERNEL)
            and (name := path.rpartition("/")[2]).startswith(prefix := folder_name(folder))
            and name.removeprefix(prefix) in _FILE_ENDINGS
        }

    @cached_property
    def kernels(self) -> dict[str | None, list[str]]:
        """The compiled files of each folder's `op_kernel/`."""
        kernels: dict[str | None, list[str]] = defaultdict(list)
        for path in filter(is_source_file, self.cpp):
            if role_of(path) is Role.KERNEL:
                kernels[op_folder(path)].append(path)
        return dict(kernels)

    def has_kernel_folder(self, folder: str | None) -> bool:
        paths = self.files.get(folder, ())
        return any(role_of(path) is Role.KERNEL and op_folder(path) == folder for path in paths)

    def kernels_called(self, name: str) -> list[str]:
        """The files that could be a kernel of this name, for any chip, in any folder."""
        return self._by_family.get(_family(name), [])

    def folder_called(self, name: str) -> str | None:
        return self._by_name.get(squashed(name))

    @cached_property
    def _by_family(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in filter(is_source_file, self.cpp):
            if role_of(path) in (Role.KERNEL, Role.OTHER):
                found[_family(stem(path))].append(path)
        return dict(found)

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {squashed(folder_name(f)): f for f in sorted(self.named_folders, reverse=True)}


def _folders(paths: Iterable[str], definitions: Iterable[str]) -> set[str]:
    with_parts = {folder for folder in map(op_folder, paths) if folder is not None}
    return with_parts | set(map(folder_of, definitions))


def _family(name: str) -> str:
    """An entry file's name without the ending that marks it as one chip's."""
    return _ENTRY_SUFFIX.sub("", name)
