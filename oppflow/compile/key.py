"""The cache key of a kernel: all that its bytes depend on, worked out from the call alone.

Anything that may matter is part of the key. A needless miss only costs time, but a wrong hit puts a
wrong kernel into the package.
"""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from oppflow.compile import installed
from oppflow.compile.adapter import Adapter, path_options, read_adapter
from oppflow.compile.host import HostSources, project_root
from oppflow.compile.memo import FileMemo
from oppflow.compile.model import UNKNOWN_SOURCE, KernelJob, KernelKey
from oppflow.core.outputs import digest
from oppflow.cpp.preprocess.closure import Include, IncludeClosure, include_closure, scan_source
from oppflow.ops.layout import is_cpp

_INCLUDE_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_VARIABLES = ("BUILD_KERNEL_SRC", "BISHENG_REAL_PATH", "ASCENDC_COV", "SKT_ENABLE")
_SCRATCH_OPTION = "--debug_dir"

Parts = list[tuple[str, str]]


class KernelKeys:
    """One for each run, shared by its threads."""

    def __init__(self) -> None:
        self._adapters = FileMemo(read_adapter)
        self._sources = FileMemo(lambda path: scan_source(Path(path).read_bytes()))
        self._digests = FileMemo(installed.file_digest)
        self._op_info = FileMemo(installed.op_info_sections)
        self._versions: dict[tuple[str, str | None], str] = {}
        self._project_root = cache(project_root)
        self._hosts = cache(HostSources)
        self._hosts_lock = threading.Lock()

    def of(self, job: KernelJob) -> KernelKey:
        """Raises `OSError` on a fault of the file system. A missing file is no fault."""
        adapter = self._adapters.of(job.adapter) or Adapter(os.path.dirname(job.adapter), "")
        root = self._project_root(adapter.folder, job.cwd)
        places = _Places(os.path.dirname(adapter.folder), root)
        chip = job.chip
        variables = sorted({*_VARIABLES, *_INCLUDE_VARIABLES, *adapter.variables()})
        sections = filter(None, map(self._op_info.of, installed.op_info_files(job, chip)))
        things = {
            "the entry": json.dumps(job.document),
            "the arguments": "\0".join(_without_scratch_folder(job.arguments)),
            "the adapter": "\0".join([adapter.text, *self._digests_of(adapter.modules)]),
            "the toolkit": "\0".join(self._toolkit(job)),
            "the op-info": " ".join(sorted({s.get(job.op) or s.get("", "") for s in sections})),
            **{f"${name}": job.environ[name] for name in variables if name in job.environ},
        }
        parts = {name: _digest(places.portable(text)) for name, text in things.items()}
        found = self._kernel_parts(job, adapter, places), self._tiling_parts(job, root)
        for name, content in sorted({item for each in found for item in each}):
            parts[name] = parts.get(name, "") + content
        return KernelKey(job.op, chip, job.name, parts)

    def _digests_of(self, paths: Iterable[str]) -> list[str]:
        return list(filter(None, map(self._digests.of, paths)))

    def _toolkit(self, job: KernelJob) -> Iterator[str]:
        yield os.path.realpath(job.compiler)
        yield from self._digests_of([job.compiler, *installed.version_files(job)])
        if bisheng := installed.find_bisheng(job):
            program = bisheng, self._digests.of(bisheng)
            if program not in self._versions:
                self._versions[program] = installed.version_of(bisheng, job.environ)
            yield self._versions[program]

    def _kernel_parts(self, job: KernelJob, adapter: Adapter, places: "_Places") -> Parts:
        named = job.environ.get("BUILD_KERNEL_SRC")
        entries = adapter.entry_files(named and os.path.join(job.cwd, named))
        options, forced = path_options([*adapter.strings, *job.arguments], job.environ)
        folders = [*adapter.include_folders, *options, *map(os.path.dirname, entries)]
        for name in _INCLUDE_VARIABLES:
            folders += filter(None, job.environ.get(name, "").split(os.pathsep))
        search = _SearchPath([os.path.join(job.cwd, folder) for folder in folders])
        starts = [*map(search.located, entries)]
        for name in forced:
            starts += search.candidates(f"{job.cwd}/", Include(name, quoted=True))
        closure = include_closure(starts, self._sources.of, search.candidates)
        if closure.computed or adapter.has_unknown_folder:
            everything = _files_in([adapter.staged, *search.folders])
            everything += filter(is_cpp, _files_in([adapter.folder]))
            starts += map(search.located, everything)
            closure = include_closure(starts, self._sources.of, search.candidates)
        parts = [(places.name(path), content) for path, content in closure.files.items()]
        missing = places.portable("\0".join(sorted(closure.missing)))
        parts.append(("the set of includes that were not found", _digest(missing)))
        if not entries:
            parts.append((UNKNOWN_SOURCE, ""))
        return parts

    def _tiling_parts(self, job: KernelJob, root: str | None) -> Parts:
        """The compiler asks the tiling library, which changes with any op's host code."""
        libraries = list(filter(os.path.isfile, installed.tiling_libraries(job)))
        closure = self._tiling_closure(job.op, root) if root else None
        parts = [] if closure is None else list(closure.files.items())
        # A library that is older than its sources may describe other structs than they do.
        if closure is None or _newest(f"{root}/{path}" for path, _ in parts) > _built(libraries):
            parts.append(("the tiling library", _digest(" ".join(self._digests_of(libraries)))))
        return parts

    def _tiling_closure(self, op: str, root: str) -> IncludeClosure | None:
        with self._hosts_lock:
            host = self._hosts(root)
        closure = include_closure(
            host.struct_files.of(op), lambda p: self._sources.of(f"{root}/{p}"), host.candidates
        )
        return closure if host.found and not closure.computed else None


class _SearchPath:
    """Resolves includes for one key. The order of the folders is not known, so all count."""

    def __init__(self, folders: list[str]) -> None:
        self._real = cache(os.path.realpath)
        self._find = cache(self._look)
        self.folders = list(dict.fromkeys(map(self._real, filter(os.path.isdir, folders))))

    def candidates(self, includer: str, include: Include) -> list[str]:
        if include.quoted and (beside := self._find(includer.rpartition("/")[0], include.name)):
            return [beside]
        return [found for folder in self.folders if (found := self._find(folder, include.name))]

    def located(self, path: str) -> str:
        """A link to a file is kept, because the compiler looks for includes beside the link."""
        folder, name = os.path.split(path)
        return f"{self._real(folder)}/{name}"

    def _look(self, folder: str, name: str) -> str | None:
        path = os.path.join(folder, name)
        return self.located(path) if os.path.isfile(path) else None


class _Places:
    """Takes the checkout's own path out of a key, so that other checkouts can share its kernels."""

    def __init__(self, staging: str, root: str | None) -> None:
        words = {staging: "<staging>", root or staging: "<project>"}
        self._folders = dict(sorted(words.items(), reverse=True))
        """The inner folder first."""

    def name(self, path: str) -> str:
        inside = (folder for folder in self._folders if path.startswith(f"{folder}/"))
        folder = next(inside, None)
        return path[len(folder) + 1 :] if folder else path

    def portable(self, text: str) -> str:
        for folder, word in self._folders.items():
            if folder in text:
                text = re.sub(rf"{re.escape(folder)}(?![\w.+-])", word, text)
        return text


def _digest(text: str) -> str:
    return digest(os.fsencode(text)).hex()


def _without_scratch_folder(arguments: tuple[str, ...]) -> Iterator[str]:
    for before, argument in pairwise(("", *arguments)):
        if _SCRATCH_OPTION not in (before, argument.partition("=")[0]):
            yield argument


def _files_in(folders: Iterable[str]) -> list[str]:
    walks = (os.walk(folder, followlinks=True) for folder in folders)
    return [f"{folder}/{name}" for walk in walks for folder, _, names in walk for name in names]


def _newest(paths: Iterable[str]) -> float:
    return max(map(os.path.getmtime, paths), default=0)


def _built(libraries: list[str]) -> float:
    """When the project's library was made. The toolkit's own libraries are older."""
    return _newest(libraries) or float("inf")
