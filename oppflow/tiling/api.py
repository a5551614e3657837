"""Tiling data from Python."""

import os
from typing import TYPE_CHECKING

from oppflow.core.files import StrPath
from oppflow.core.findings import quoted
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.tiling.model import Layout
from oppflow.tiling.single import SingleOp

if TYPE_CHECKING:
    import numpy as np

_CPP_SUFFIXES = (".h", ".hpp", ".hh", ".hxx", ".cpp", ".cc", ".cxx", ".asc")
_NO_SOURCES = frozenset({"tests", "test", "experimental", "third_party", "build", "build_out"})
_NUMPY_NAMES = {"char": "int8", "int": "int32", "float": "float32", "double": "float64"}


def tiling_dtype(
    source_dir: StrPath, op_type: str, *, key: int | None = None, soc: str | None = None
) -> "np.dtype[np.void]":
    """The layout of an op's registered tiling struct, to pack a buffer or decode a dumped one.

    `source_dir` is the root of the op's project. `key` selects the struct of a tiling key, which
    is the default struct unless the key has its own. `soc` matters to ops that differ by chip.

        tiling = numpy.zeros((), tiling_dtype("my_project", "Scale"))
        tiling["length"] = 4096
        tiling.tofile("tiling.bin")

    Raises `ValueError` if the op has no such struct, or its sources cannot be read.
    """
    root = os.fspath(source_dir)
    paths = _list_files(root)
    sources = [path for path in paths if path.lower().endswith(_CPP_SUFFIXES)]
    op = SingleOp(Work(Tree(root, paths)), sources, op_type)
    contents, findings = op.contents({soc: None})
    if contents is None:
        errors = (finding for finding in findings if finding.fails)
        raise ValueError("\n".join(f"{f.location}: {f.message} ({f.help})" for f in errors))
    if not contents.structs:
        raise ValueError(
            f"the kernel of {quoted(op_type)} reads no registered struct, only its own"
        )
    registered = op.registered(soc)
    name = registered.keyed.get(str(key), registered.default)
    if name is None:
        keys = ", ".join(registered.keyed)
        raise ValueError(f"{quoted(op_type)} has no default struct, only those of the keys {keys}")
    return dtype_of(registered.layouts().of(name), {})


def dtype_of(struct: Layout, done: dict[str, "np.dtype[np.void]"]) -> "np.dtype[np.void]":
    import numpy as np

    if struct.name not in done:
        formats: list[np.dtype[np.generic]] = []
        for field in struct.fields:
            if field.nested:
                formats.append(dtype_of(field.nested, done))
                continue
            name = _NUMPY_NAMES.get(field.type, field.type.removesuffix("_t"))
            scalar = np.dtype(name).newbyteorder("<")
            formats.append(scalar if field.count is None else np.dtype((scalar, (field.count,))))
        names, offsets = [f.name for f in struct.fields], [f.offset for f in struct.fields]
        done[struct.name] = np.dtype(
            {"names": names, "formats": formats, "offsets": offsets, "itemsize": struct.size}
        )
    return done[struct.name]


def _list_files(root: str) -> list[str]:
    if not os.path.isdir(root):
        raise NotADirectoryError(f"{root} is not a folder")
    paths = []
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(n for n in folders if n not in _NO_SOURCES and not n.startswith("."))
        prefix = "" if folder == root else os.path.relpath(folder, root) + "/"
        paths += [prefix + name for name in sorted(names)]
    return paths
