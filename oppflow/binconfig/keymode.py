"""The key mode that the build passes to the kernel compiler, and where it is set."""

import re
from collections.abc import Iterable

from msgspec import Struct

from oppflow.core.findings import InputError, Location
from oppflow.core.tree import Tree

CMAKE_FILES = ("CMakeLists.txt", "op_kernel/CMakeLists.txt")
"""Where, in an op's folder, its kernels' options may be set."""

_COMMENT = re.compile(r"#.*")
_CALL = re.compile(r"add_kernel_sources[ \t]*\(([^()]*+)")
_MODE = re.compile(r'\bSIMPLIFIED_KEY\s+"?(\w+)')
_SOCS = re.compile(r'\bCOMPUTE_UNITS\s([a-z0-9_";\s]*)')


class KeyMode(Struct, frozen=True):
    value: str = "0"
    """As written. Anything but "0" and "1" leaves it open how keys are made."""
    location: Location | None = None


UNKNOWN_MODE = KeyMode("None")


def cmake_mode(tree: Tree, paths: Iterable[str], soc: str | None) -> KeyMode | None:
    """The mode of this SoC's `add_kernel_sources` call, which the build prefers to a key ini."""
    for path in paths:
        try:
            data = tree.read(path)
        except InputError:
            return UNKNOWN_MODE
        if b"add_kernel_sources" not in data:
            continue
        text = _COMMENT.sub("", data.decode(errors="replace"))
        for call in _CALL.finditer(text):
            socs = _SOCS.search(call[1])
            if socs and soc not in re.findall(r"\w+", socs[1]):
                continue
            mode = _MODE.search(text, *call.span(1))
            line = text.count("\n", 0, (mode or call).start()) + 1
            return KeyMode(mode[1] if mode else "0", Location(path, line))
    return None
