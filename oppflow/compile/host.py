"""Finding the project of a compiler call, and the host files that affect its kernels."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.cpp.preprocess.closure import every_candidate
from oppflow.cpp.preprocess.includes import Includers
from oppflow.ops.definitions import scan_files
from oppflow.ops.layout import Role, is_cpp, role_of
from oppflow.tiling.host.struct_files import StructFiles
from oppflow.tiling.host.survey import survey_project

_CMAKE_CACHE = "CMakeCache.txt"
_CMAKE_SOURCE = re.compile(rb"^CMAKE_HOME_DIRECTORY:INTERNAL=([^\r\n]+)", re.MULTILINE)
_NOT_SOURCES = frozenset({"tests", "test", "node_modules"})
_NOT_SOURCES_AT_ROOT = frozenset({"build", "build_out"})


def project_root(adapter_folder: str, cwd: str) -> str | None:
    """The nearest folder above the adapter, else above `cwd`, that a build starts from."""
    for start in (Path(adapter_folder), Path(cwd).resolve()):
        for folder in (start, *start.parents):
            with suppress(OSError):
                if source := _CMAKE_SOURCE.search((folder / _CMAKE_CACHE).read_bytes()):
                    return os.path.realpath(os.fsdecode(source[1]))
            if any(os.path.exists(folder / name) for name in ("build.sh", "op_host", ".git")):
                return str(folder)
    return None


class HostSources:
    """A project's C++ files, and which of them declare each op's tiling structs."""

    def __init__(self, root: str) -> None:
        paths = sorted(_cpp_files(root))
        tree = Tree(root, paths)
        self.found = any(role_of(path) is Role.HOST for path in paths)
        host = [path for path in paths if role_of(path) in (Role.HOST, Role.OTHER)]
        includes = scan_files(tree, host)[0].includes
        surveys = survey_project(Work(tree), paths, Includers(includes), tiling_files=set(paths))
        self.struct_files = StructFiles(surveys.values())
        self.candidates = cache(partial(every_candidate, tree))


def _cpp_files(root: str) -> Iterator[str]:
    """More than a vendor's inventory has, since the build may use `experimental/` and the like."""
    for folder, folders, names in os.walk(root):
        below = f"{folder}/"[len(root) + 1 :]
        if below and (_CMAKE_CACHE in names or ".oppflow" in folders):
            folders.clear()
            continue
        skipped = _NOT_SOURCES if below else _NOT_SOURCES | _NOT_SOURCES_AT_ROOT
        folders[:] = [name for name in folders if name[0] != "." and name not in skipped]
        yield from (below + name for name in names if is_cpp(name))
