"""What an op's CMakeLists.txt files say about it.

CMake is not evaluated. Commands are read wherever they stand, and a variable is replaced only if a
`set` outside any condition gave it its value.
"""

import posixpath
import re
from collections.abc import Iterator
from itertools import chain, repeat

from msgspec import Struct

from oppflow.core.findings import Finding, InputError, Location
from oppflow.core.patterns import any_number_of
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.core.socs import Soc, soc_named
from oppflow.core.text import searchable
from oppflow.core.tree import Tree
from oppflow.ops.layout import CMAKE_FILE

CMAKE_FILES = (CMAKE_FILE, f"op_host/{CMAKE_FILE}", f"op_kernel/{CMAKE_FILE}")
"""Within an op's folder, in the order in which CMake reads them."""

MAX_ARGUMENT_CHARACTERS = 100_000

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
_QUOTED = any_number_of(r'[^"\\]++|\\.')
# In `A="b c"`, the quotes are part of the argument.
_UNQUOTED = any_number_of(r'[^\s()\#"\\]++|\\.|"[^"\n()\#\\]*+"')
_TOKEN = re.compile(
    rf"""\#\[(=*+)\[.*?(?:\]\1\]|\Z) | \#[^\n]*+
      | "(?P<quoted>{_QUOTED})"?
      | (?P<plain>[()]|[^\s()\#"]{_UNQUOTED})""",
    re.VERBOSE | re.DOTALL,
)
_VARIABLE = re.compile(r"\$\{(\w++)\}")
KEYWORD = re.compile(r"[A-Z][A-Z_]++")
_ITEM = re.compile(r"[^;]++")
_BLOCKS = ("if", "foreach", "while", "function", "macro")


class Command(Struct, frozen=True, array_like=True):
    name: str
    location: Location
    arguments: list[str]
    lines: list[int]
    """The line of each argument."""
    is_conditional: bool = False
    """It stands in an `if`, a loop or a function."""

    def value(self, keyword: str) -> str | None:
        """The one argument that follows a keyword."""
        return next(iter(self._after(keyword)), None)

    def values(self, keyword: str) -> list[str]:
        """The arguments between a keyword and the next. A repeated keyword adds to them."""
        found, is_inside = [], True
        for word in self._after(keyword):
            if KEYWORD.fullmatch(word):
                is_inside = word == keyword
            elif is_inside:
                found.append(word)
        return found

    def locate(self, keyword: str) -> Location:
        if keyword not in self.arguments:
            return self.location
        return Location(self.location.path, self.lines[self.arguments.index(keyword)])

    def _after(self, keyword: str) -> list[str]:
        arguments = self.arguments
        return arguments[arguments.index(keyword) + 1 :] if keyword in arguments else []


class WrittenCall(Struct, frozen=True):
    """A command as it stands in the text, with no variable replaced."""

    name: str
    line: int
    words: list[tuple[str, int, int]]
    """Each argument without its quotes, its line, and its offset."""
    end: int
    """The offset of the closing parenthesis."""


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
        """The compile option, as written, that gives each of the op's kernels a twin."""
        for call in self.commands:
            if call.name == KERNEL_OPTIONS and call.arguments[:1] in (["ALL"], [op_type]):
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


def commands(text: str, path: str, variables: dict[str, str]) -> Iterator[Command]:
    """A file's commands, with lists split into their items. `set` updates `variables`."""
    blocks = 0
    for call in written_calls(text):
        name, where = call.name, Location(path, call.line)
        command = Command(name, where, [], [], blocks > 0)
        for word, line, _ in call.words:
            expanded = _expanded(word.replace('\\"', '"'), variables, where)
            items = list(filter(None, expanded.split(";")))
            command.arguments.extend(items)
            command.lines.extend([line] * len(items))
        if name.removeprefix("end") in _BLOCKS:
            blocks += -1 if name.startswith("end") else 1
        elif name in ("set", "list", "unset") and command.arguments:
            _assign(command, variables, is_certain=blocks == 0)
        yield command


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


def written_calls(text: str) -> Iterator[WrittenCall]:
    name, first_line, depth = "", 0, 0
    words: list[tuple[str, int, int]] = []
    line, counted = 1, 0
    for token in _TOKEN.finditer(text):
        if token.lastgroup is None:
            continue
        line += text.count("\n", counted, token.start())
        counted = token.start()
        if token["plain"] == "(":
            depth += 1
        elif token["plain"] == ")":
            if depth == 1:
                yield WrittenCall(name, first_line, words, token.start())
            depth = max(depth - 1, 0)
        elif depth:
            words.append((token[token.lastgroup], line, token.start(token.lastgroup)))
        else:
            name, first_line, words = token[0].lower(), line, []


def _expanded(word: str, variables: dict[str, str], where: Location) -> str:
    if "$" not in word:
        return word
    if sum(len(variables.get(name, "")) for name in _VARIABLE.findall(word)) > (
        MAX_ARGUMENT_CHARACTERS
    ):
        message = f"an argument expands to more than {MAX_ARGUMENT_CHARACTERS:,} characters"
        raise LIMIT_EXCEEDED.error(where, message)
    return _VARIABLE.sub(lambda use: variables.get(use[1], use[0]), word)


def _assign(command: Command, variables: dict[str, str], *, is_certain: bool) -> None:
    name, *values = command.arguments
    if command.name == "set" and is_certain and not {"CACHE", "PARENT_SCOPE"} & set(values):
        variables[name] = ";".join(values)
    else:
        # `list` names its operation first, and then the variable.
        variables.pop(values[0] if command.name == "list" and values else name, None)
