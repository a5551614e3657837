"""Which of an op's kernel files is compiled for a SoC."""

import posixpath
import re
from contextlib import suppress

from oppflow.core.findings import Finding, InputError, Location
from oppflow.core.socs import Soc, arch_folder, distance, with_borrowed
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.cpp.lexer import blank_comments
from oppflow.ops.index import Op, OpIndex
from oppflow.ops.layout import stem

_ENTRY_FUNCTION = re.compile(r"\b__global__\b[\w\s]{0,80}?\bvoid\s++(\w++)\s*+\(")


def kernel_entry(index: OpIndex, op: Op, soc: Soc | None) -> str | None:
    """The file that CMake names, else the one called after `opFile`, else after the op."""
    candidates = index.kernel_sources(op)
    if len(candidates) < 2:
        return next(iter(candidates), None)
    if call := index.sources.cmake_of(op.folder).kernel_sources(soc):
        name = (call.value("KERNEL_SRC") or op.name).removesuffix(".cpp")
        if (entry := posixpath.normpath(f"{op.folder}op_kernel/{name}.cpp")) in candidates:
            return entry
    arch = arch_folder(soc)
    endings = with_borrowed(arch) + ["apt"] * (arch == "arch35")
    names = [op.kernel_file(soc), *(f"{op.name}_{ending}" for ending in endings), op.name]
    called = ([path for path in candidates if stem(path) == name] for name in names)
    found = next(filter(None, called), candidates)
    return min(found, key=lambda path: (distance(path, arch), path.count("/")))


def stray_kernels(work: Work, index: OpIndex) -> dict[str, Location]:
    """The entry functions that belong to no op, by name."""
    claimed = {path for op in index.ops for path in index.kernel_sources(op)}
    jobs: dict[str, str] = {}
    for folder, paths in index.sources.kernels.items():
        # A kernel whose file is not called after its op could be any such op's.
        if all(index.kernel_sources(op) for op in index.residents(folder) if op.is_ai_core):
            jobs |= {path: path for path in paths if path not in claimed}
    found = work.map(entry_function, jobs).values() if jobs else ()
    return {name: where for name, where in filter(None, found) if not index.called(name)}


def entry_function(tree: Tree, path: str) -> tuple[tuple[str, Location] | None, list[Finding]]:
    """A unit of work. An unreadable file is reported by the search for tiling data."""
    with suppress(InputError):
        code = blank_comments(tree.text(path))
        if match := _ENTRY_FUNCTION.search(code):
            return (match[1], Location(path, code.count("\n", 0, match.start(1)) + 1)), []
    return None, []
