"""Which of an op's kernel files is compiled for a SoC."""

import posixpath
import re

from oppflow.core.socs import arch_folder, distance, with_borrowed
from oppflow.core.tree import Tree

_CMAKE_COMMENT = re.compile(r"#.*")
_ADD_KERNEL_SOURCES = re.compile(r"add_kernel_sources\s*+\(([^()]*+)\)")
_KERNEL_SRC = re.compile(r'\bKERNEL_SRC[\s"]++([^\s"]+)')
_COMPUTE_UNITS = re.compile(r"\bCOMPUTE_UNITS\b([^A-Z]*)")


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def named_by_cmake(
    tree: Tree, folder: str, op_name: str, candidates: list[str]
) -> dict[str | None, str]:
    """The entry files that `add_kernel_sources` gives to SoCs; under None, that of the others."""
    entries: dict[str | None, str] = {}
    lists = [f"{folder}CMakeLists.txt", f"{folder}op_kernel/CMakeLists.txt"] * (len(candidates) > 1)
    for path in filter(tree.has, lists):
        for arguments in _ADD_KERNEL_SOURCES.findall(_CMAKE_COMMENT.sub("", tree.text(path))):
            source, units = _KERNEL_SRC.search(arguments), _COMPUTE_UNITS.search(arguments)
            name = source[1].removesuffix(".cpp") if source else op_name
            entry = posixpath.normpath(f"{folder}op_kernel/{name}.cpp")
            if entry in candidates:
                entries |= dict.fromkeys(re.findall(r"\w+", units[1]) if units else [None], entry)
    return entries


def named_by_convention(
    candidates: list[str], kernel_file: str | None, op_name: str, soc: str | None
) -> str | None:
    """The file called after `opFile`, else after the op; the SoC's arch folder comes first."""
    arch = arch_folder(soc)
    endings = with_borrowed(arch) + ["apt"] * (arch == "arch35")
    names = [kernel_file, *(f"{op_name}_{ending}" for ending in endings), op_name]
    called = ([path for path in candidates if stem(path) == name] for name in names)
    found = next(filter(None, called), candidates)
    return min(found, key=lambda path: (distance(path, arch), path.count("/")), default=None)
