"""What a package's own ops need from it, and which of that it lacks."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from oppflow.core.files import is_lfs_pointer
from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.names import squashed
from oppflow.core.package import BUILT_IN, TBE_ROOT
from oppflow.core.rules import Rule
from oppflow.vendors.runtime_files import PackagedOp, read_ops
from oppflow.vendors.walk import OUTPUT_MARKER

LIBRARY_MISSING = Rule(
    "library-missing",
    Severity.WARNING,
    finds="An installed or staged package without a tiling, proto, API or CPU kernel library that "
    "its ops need. A package of metadata alone, in oppflow's output folder, is not reported.",
    why="The runtime offers the ops, and calls that need the library fail.",
    fix="install the whole package again; a .gitignore with *.so is a common cause",
)
LIBRARY_UNUSABLE = Rule(
    "library-unusable",
    Severity.ERROR,
    finds="A package's library that is empty or not readable, or is a Git LFS pointer.",
    why="The runtime cannot load it.",
    fix="build it again, or fetch it with git lfs pull",
)

_CPU_LIBRARIES = "op_impl/cpu/aicpu_kernel/impl/"
_KERNEL = re.compile(rf"{TBE_ROOT}/kernel/(?!config/)([^/]+)/(?:.*/)?([^/]+)/([^/_.]+)[^/]*")
_IMPL_SOURCE = re.compile(rf"{TBE_ROOT}/(?:[^/]+_)?impl/(?:.*/)?([^/]+)\.py")
# Toolkits that write no prebuildPattern give an Ascend C op all of these by default.
_ASCEND_C_FLAGS = {"dynamicCompileStatic", "dynamicFormat", "dynamicRankSupport"}
_GROUPS = _ASCEND_C_FLAGS | {"opFile", "opInfo", "prebuildPattern", "dynamicShapeSupport"}
"""The op-info groups that decide what an op needs."""


class Part(Struct, frozen=True):
    name: str
    library: str = ""
    """For a library, its path, or the folder in which any library will do."""


_KERNELS = Part("kernels")
_IMPL_SOURCES = Part("impl sources")
_TILING = Part("the tiling library", f"{TBE_ROOT}/op_tiling/")
_PROTO = Part("the proto library", "op_proto/")
_API = Part("the API library", "op_api/lib/")


def is_library(path: str) -> bool:
    return path.endswith(".so")


def _missing_parts(ops: Iterable[PackagedOp], files: Collection[str]) -> dict[Part, list[str]]:
    """Each part that `files` lack, with the op types that need it. Kernels and sources come first.

    An AI Core op's code is either a compiled kernel, or a source that is compiled on first use.
    """
    libraries = list(filter(is_library, files))
    code = [path for path in files if not path.endswith(".json")]
    sources = {squashed(match[1]) for match in map(_IMPL_SOURCE.fullmatch, code) if match}
    kernels = {
        (match[1], squashed(name))
        for match in filter(None, map(_KERNEL.fullmatch, code))
        for name in (match[2], match[3])
    }
    missing = defaultdict(set)
    for op in ops:
        names = {squashed(name) for name in (op.name, op.get("opFile", "value")) if name}
        has_code = any(name in sources or (op.soc, name) in kernels for name in names)
        for part in _needs(op):
            if not (_has_library(part, libraries) if part.library else has_code):
                missing[part].add(op.name)
    order = sorted(missing, key=lambda part: (bool(part.library), part.name))
    return {part: sorted(missing[part]) for part in order}


def package_lacks(folder: str, files: Collection[str]) -> list[str]:
    """What keeps the package in this folder from being installable, in words."""
    if not (ops := read_ops(folder, only=_GROUPS)[0]):
        return ["op-info"]
    files = [path for path in files if not is_library(path) or _loads(f"{folder}/{path}")]
    return [
        part.name if part.library else f"{part.name} for {_named(needers)}"
        for part, needers in _missing_parts(ops, files).items()
    ]


def files_in(folder: str) -> list[str]:
    walked = os.walk(folder)
    return sorted(f"{at}/{name}"[len(folder) + 1 :] for at, _, names in walked for name in names)


def library_findings(
    folder: str, shown: str, ops: Iterable[PackagedOp], files: Collection[str]
) -> Iterator[Finding]:
    """For the package in `folder`. `shown` is what the findings' paths start with."""
    libraries = [p for p in files if is_library(p) and os.path.isfile(f"{folder}/{p}")]
    for path in libraries:
        if not os.path.islink(f"{folder}/{path}") and (defect := _defect(f"{folder}/{path}")):
            yield LIBRARY_UNUSABLE.at(Location(shown + path), f"the library is {defect}")
    is_our_metadata = not libraries and os.path.isdir(f"{folder}/../../{OUTPUT_MARKER}")
    # CANN's own package keeps its libraries elsewhere.
    if is_our_metadata or os.path.basename(folder) == BUILT_IN:
        return
    missing = {part: who for part, who in _missing_parts(ops, libraries).items() if part.library}
    # A sound package may have no library at all, if its TBE ops replace CANN's and use its protos.
    if not libraries and missing.keys() == {_PROTO}:
        return
    for part, needers in missing.items():
        message = f"{part.name} is missing, and is needed by {_named(needers)}"
        yield LIBRARY_MISSING.at(Location(shown + part.library.rstrip("/")), message)


def _needs(op: PackagedOp) -> list[Part]:
    if op.soc is None:
        name = op.get("opInfo", "kernelSo")
        library = Part(f"the CPU kernel library {quoted(name)}", _CPU_LIBRARIES + name)
        return [library, _PROTO] if name else [_PROTO]
    if op.get("prebuildPattern", "value") == "Opaque" or op.groups.keys() >= _ASCEND_C_FLAGS:
        return [_KERNELS, _TILING, _PROTO, _API]
    if op.get("dynamicShapeSupport", "flag").lower() == "true":
        return [_IMPL_SOURCES, _TILING, _PROTO]
    return [_IMPL_SOURCES, _PROTO]


def _has_library(part: Part, libraries: list[str]) -> bool:
    if part.library.endswith("/"):
        return any(path.startswith(part.library) for path in libraries)
    return part.library in libraries


def _named(ops: list[str]) -> str:
    return " and ".join(ops) if len(ops) <= 2 else f"{len(ops):,} ops"


def _loads(library: str) -> bool:
    return os.path.isfile(library) and not _defect(library)


def _defect(library: str) -> str:
    try:
        with open(library, "rb") as file:
            start = file.read(64)
    except PermissionError:
        return "not readable"
    if is_lfs_pointer(start):
        return "a Git LFS pointer"
    return "" if start else "empty"
