"""What an op's CMakeLists.txt files say about it."""

import posixpath
import re
from collections.abc import Iterator
from itertools import chain, repeat

from msgspec import Struct

from oppflow.core.findings import Finding, InputError
from oppflow.core.socs import Soc, soc_named
from oppflow.core.text import searchable
from oppflow.core.tree import Tree
from oppflow.ops.cmake_syntax import Command, commands, written_calls
from oppflow.ops.layout import CMAKE_FILE

CMAKE_FILES = (CMAKE_FILE, f"op_host/{CMAKE_FILE}", f"op_kernel/{CMAKE_FILE}")
"""Within an op's folder, in the order in which CMake reads them."""


MODULE_SOURCES = ("add_modules_sources", "add_all_modules_sources")
DEPENDENT_OPS = "add_dependent_ops"
GRAPH_SOURCES = "add_graph_plugin_sources"
TARGET_SOURCES = "target_sources"
KERNEL_SOURCES = "add_kernel_sources"
KERNEL_OPTIONS = "add_ops_compile_options"
_RELOCATABLE = re.compile(r"--op_relocatable_kernel_binary=true", re.IGNORECASE)
_SETTINGS = (
    *MODULE_SOURCES,
    DEPENDENT_OPS,
    GRAPH_SOURCES,
    TARGET_SOURCES,
    KERNEL_SOURCES,
    KERNEL_OPTIONS,
    "ACLNNTYPE",
    "DEPENDENCIES",
)
_ITEM = re.compile(r"[^;]++")


class CmakeSettings(Struct, frozen=True, array_like=True):
    commands: list[Command] = []
    fault: Finding | None = None
    """Why the commands may be incomplete."""

    def called(self, *names: str) -> list[Command]:
        return [command for command in self.commands if command.name in names]

    def kernel_sources(self, soc: Soc | None) -> Command | None:
        """The SoC's own `add_kernel_sources`, else one that names no SoC. The last call counts."""
        general = None
        for call in reversed(self.commands):
            if call.name == KERNEL_SOURCES:
                if soc in (socs := call.values("COMPUTE_UNITS")):
                    return call
                if not (socs or general):
                    general = call
        return general

    def relocatable_flag(self, op_type: str, soc: Soc) -> str | None:
        """The compile option, as written, that adds a relocatable copy of each kernel."""
        for call in self.called(KERNEL_OPTIONS):
            if call.arguments[:1] in (["ALL"], [op_type]):
                socs = [soc_named(name.lower()) for name in call.values("COMPUTE_UNIT")]
                flag = _RELOCATABLE.search(" ".join(call.values("OPTIONS")))
                if flag and (not socs or soc in socs):
                    return flag[0]
        return None

    def aclnn_kind(self, definition: str) -> str | None:
        """The ACLNNTYPE of a definition file, if it is clear."""
        declared = [
            pair
            for command in self.commands
            for pair in zip(
                chain(command.values("OPTYPE"), repeat("")),
                command.values("ACLNNTYPE"),
                strict=False,
            )
        ]
        # The build takes the files that are named after each OPTYPE.
        name = posixpath.basename(definition)
        named = {kind for op, kind in declared if name.startswith(f"{op}_def")}
        kinds = named or {kind for _, kind in declared}
        return kinds.pop() if len(kinds) == 1 else None

    def dependencies(self) -> list[str]:
        """The names of the op folders whose sources are built along with this one's."""
        listed = [name for command in self.commands for name in command.values("DEPENDENCIES")]
        return listed + [name for call in self.called(DEPENDENT_OPS) for name in call.arguments]


def read_settings(tree: Tree, paths: list[str]) -> tuple[CmakeSettings, list[Finding]]:
    """A unit of work. The fault stays in the result, since the folder's op is not yet known."""
    found: list[Command] = []
    variables: dict[str, str] = {}
    try:
        contents = [searchable(tree.read(path)) for path in paths]
        if any(word.encode() in data for data in contents for word in _SETTINGS):
            for path in paths:
                found += filter(_is_setting, commands(tree.text(path), path, variables))
    except InputError as error:
        return CmakeSettings(found, error.finding), []
    return CmakeSettings(found), []


def spellings(text: str, item: str) -> Iterator[tuple[int, int]]:
    """The line and offset of each place where a variable or an op's settings list an item."""
    for call in written_calls(text):
        if call.name in ("set", KERNEL_SOURCES, *MODULE_SOURCES):
            for word, line, offset in call.words:
                for each in _ITEM.finditer(word):
                    if each[0] == item:
                        yield line, offset + each.start()


def _is_setting(command: Command) -> bool:
    return any(word == command.name or word in command.arguments for word in _SETTINGS)
