"""The commands of a CMake file.

CMake is not evaluated. Commands are read wherever they stand, and a variable is replaced only if a
`set` outside any condition gave it its value.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from oppflow.core.findings import Location
from oppflow.core.patterns import any_number_of
from oppflow.core.rules import LIMIT_EXCEEDED

MAX_ARGUMENT_CHARACTERS = 100_000
MAX_EXPANDED_CHARACTERS = 1_000_000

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


def commands(text: str, path: str, variables: dict[str, str]) -> Iterator[Command]:
    """A file's commands, with lists split into their items. `set` updates `variables`."""
    blocks, room = 0, len(text) + MAX_EXPANDED_CHARACTERS
    for call in written_calls(text):
        name, where = call.name, Location(path, call.line)
        command = Command(name, where, [], [], blocks > 0)
        for word, line, _ in call.words:
            expanded = _expanded(word.replace('\\"', '"'), variables, where)
            if (room := room - len(expanded)) < 0:
                message = f"variables add more than {MAX_EXPANDED_CHARACTERS:,} characters in all"
                raise LIMIT_EXCEEDED.error(where, message)
            items = list(filter(None, expanded.split(";")))
            command.arguments.extend(items)
            command.lines.extend([line] * len(items))
        if name.removeprefix("end") in _BLOCKS:
            blocks += -1 if name.startswith("end") else 1
        elif name in ("set", "list", "unset") and command.arguments:
            _assign(command, variables, is_certain=blocks == 0)
        yield command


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
                name, words = "", []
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
