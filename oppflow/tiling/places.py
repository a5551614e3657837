"""Where a project's ops live, what their headers are called, and which kernel files are theirs.

In a repository each op has a folder, with `op_host` and `op_kernel` inside. In a flat project all
ops share one such pair.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from oppflow.core.names import snake_case, squashed
from oppflow.cpp.scan import is_source_file
from oppflow.tiling.entries import stem
from oppflow.tiling.targets import Target

_OP_PART = re.compile(r"(?:^|/)op_(?:host|kernel)/")
_KERNEL_SUBFOLDER = re.compile(r"op_kernel/([^/]++)/")
_WITHOUT_TILING = re.compile(r"(?:^|/)(?:op_api|op_graph|op_kernel_aicpu|cpukernel)/")
_FILE_ROLES = ("", "_def", "_tiling", "_apt")
_ENTRY_SUFFIX = re.compile(r"_(?:apt|arch\d+)$")


class Op(Struct):
    type: str
    folder: str | None
    source: str
    """The file that defines it, or else one that registers or declares it."""
    is_defined: bool
    kernel_files: dict[str | None, str | None] = {}
    """`opFile` by SoC."""
    owns_folder: bool = False
    """Everything in the folder is about this op."""


def folder_of(path: str) -> str:
    """The folder of the `op_host` or `op_kernel` around a file, else the file's own.

    It is "" for the root, and otherwise ends in "/".
    """
    part = _OP_PART.search(path)
    return path[: path.rfind("/", 0, part.end() - 1 if part else None) + 1]


def by_folder(paths: Iterable[str]) -> dict[str, list[str]]:
    """The files that may bear on tiling data."""
    folders: dict[str, str | None] = {}
    files = defaultdict(list)
    for path in paths:
        parent = path[: path.rfind("/") + 1]
        if parent not in folders:
            folders[parent] = None if _WITHOUT_TILING.search(parent) else folder_of(parent)
        if (folder := folders[parent]) is not None:
            files[folder].append(path)
    return dict(files)


class Places:
    """`added` and `registered` give, by op type, the file of an `OP_ADD` and of a registration."""

    def __init__(
        self,
        files: Mapping[str, list[str]],
        targets: Sequence[Target],
        added: Mapping[str, list[str]],
        registered: Mapping[str, str],
    ) -> None:
        self._added, self._registered = added, registered
        self._kernels: dict[str | None, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_subfolder: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for folder, paths in files.items():
            for path in paths:
                if "op_host/" not in path and is_source_file(path):
                    self._by_stem[_family(stem(path))].append(path)
                    if "op_kernel/" in path:
                        self._kernels[folder].append(path)
                    if subfolder := _KERNEL_SUBFOLDER.search(path):
                        self._by_subfolder[folder, squashed(subfolder[1])].append(path)
        self._op_folders = {folder for folder, paths in files.items() if _is_one_ops(folder, paths)}
        self._by_name = {squashed(_base(f)): f for f in sorted(self._op_folders, reverse=True)}
        self.ops = self._find_ops(targets)
        """Defined ones come first, so that they have the first pick of names."""
        self.residents: dict[str | None, list[Op]] = defaultdict(list)
        for op in self.ops:
            self.residents[op.folder].append(op)
        for home, ops in self.residents.items():
            namesakes = [op for op in ops if squashed(op.type) == squashed(_base(home or ""))]
            owners = namesakes or [op for op in ops if op.is_defined] or ops
            if home is not None and len(owners) == 1:
                owners[0].owns_folder = True

    def names(self, op: Op) -> list[str]:
        """What its files may be called, the likeliest first."""
        folder = [_base(op.folder)] if op.folder and op.owns_folder else []
        own = stem(op.source).removesuffix("_def")
        name = own if squashed(own) == squashed(op.type) else snake_case(op.type)
        return [*folder, name] if op.folder in self._op_folders else [name, *folder]

    def entries(self, op: Op, name: str) -> list[str]:
        """The kernel files that could be its entry."""
        if op.owns_folder and op.folder in self._kernels:
            return self._kernels[op.folder]
        names = {name, snake_case(op.type), *filter(None, op.kernel_files.values())}
        named = [
            path for s in sorted(set(map(_family, names))) for path in self._by_stem.get(s, ())
        ]
        nearby = [path for path in named if folder_of(path) == op.folder]
        nearby = nearby or self._by_subfolder.get((op.folder, squashed(op.type)), [])
        return nearby or [path for path in named if "op_kernel/" in path]

    def find(self, op_type: str, name: str) -> Op:
        """An op that a user asks for. `name` tells two of one type apart, or finds a kernel."""
        ops = [op for op in self.ops if op.type == op_type]
        op = next((op for op in ops if self.names(op)[0] == name), ops[0])
        if op.folder is None and not self._added:
            op.folder = self._namesake(name, "")
            op.owns_folder = op.folder in self._op_folders
        return op

    def _find_ops(self, targets: Sequence[Target]) -> list[Op]:
        ops: dict[tuple[str, str | None], Op] = {}
        for target in targets:
            for op in self._locate(target.op_type, target.defined_in):
                op = ops.setdefault((op.type, op.folder), op)
                op.kernel_files.setdefault(target.soc, target.kernel_file)
        known = {target.op_type for target in targets}
        for op_type in dict.fromkeys([*self._added, *self._registered]):
            for op in self._locate(op_type, "") if op_type not in known else ():
                op.kernel_files[None] = None
                ops[op.type, op.folder] = op
        return sorted(ops.values(), key=lambda op: (not op.is_defined, op.type, op.source))

    def _locate(self, op_type: str, declared_in: str) -> list[Op]:
        if definitions := [declared_in] * is_source_file(declared_in) or self._added.get(op_type):
            return [Op(op_type, folder_of(path), path, is_defined=True) for path in definitions]
        registration = self._registered.get(op_type, "")
        folder = self._namesake(snake_case(op_type), registration)
        return [Op(op_type, folder, registration or declared_in, is_defined=False)]

    def _namesake(self, name: str, registration: str) -> str | None:
        """The likeliest folder of an op without a definition."""
        if squashed(name) in self._by_name:
            return self._by_name[squashed(name)]
        named = self._by_stem.get(name, [])
        clues = [*(path for path in named if "op_kernel/" in path), registration, *named]
        return next(map(folder_of, filter(None, clues)), None)


def _is_one_ops(folder: str, paths: list[str]) -> bool:
    """An op's folder lends its name to its files; a flat project's folder does not."""
    name = _base(folder)
    endings = tuple(f"/{name}{part}{suffix}" for part in _FILE_ROLES for suffix in (".cpp", ".h"))
    return bool(name) and any(path.endswith(endings) and _OP_PART.search(path) for path in paths)


def _base(folder: str) -> str:
    return folder.rstrip("/").rpartition("/")[2]


def _family(name: str) -> str:
    """An entry file's name without the ending that marks it as one chip's."""
    return _ENTRY_SUFFIX.sub("", name)
