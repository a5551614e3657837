"""What an op's adapter, the Python file that the compiler runs, says about its sources.

The adapter imports CANN, so it is read and never run.
"""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path

from msgspec import Struct

from oppflow.ops.layout import is_source_file, stem

_COPYRIGHT = re.compile(r"^[# ]*Copyright \(c\).*", re.MULTILINE | re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_READ_VARIABLE = re.compile(r"""(?:environ(?:\.get)?|getenv)[(\[]\s*["'](\w+)""")
_PATH_OPTION = re.compile(
    r"(?:^|[\s,;=])(-I|-isystem|-iquote|-idirafter|-include|-imacros)\s*([^\s,;-][^\s,;]*)"
)
_PATH_FUNCTIONS = ("join", "dirname", "realpath", "abspath", "normpath")


class Adapter(Struct, frozen=True):
    folder: str
    text: str
    """Without its copyright line, which holds the year."""
    strings: list[str] = []
    """Its string literals, in order. Compile options are among them."""
    include_folders: list[str] = []
    """The include folders that it works out from its own path."""
    has_unknown_folder: bool = False
    """It may work out another include folder, in a way that is not understood here."""
    source_folders: list[str] = []
    """The names under which the op's sources may be staged."""
    modules: list[str] = []
    """Where its imports would be, if they were the project's own."""

    @property
    def staged(self) -> str:
        """The folder to which the build copies all kernel sources."""
        return os.path.join(os.path.dirname(self.folder), "ascendc")

    def variables(self) -> set[str]:
        """The environment variables that it reads, or expands in options."""
        return {*_READ_VARIABLE.findall(self.text), *_VARIABLE.findall(" ".join(self.strings))}

    def entry_files(self, named_by_build: str | None) -> list[str]:
        """The files that it may compile. Adapters differ in which they prefer, so all count."""
        names = [text for text in self.strings if is_source_file(text)]
        folders = [self.folder, *(f"{self.staged}/{name}" for name in self.source_folders)]
        usual = [os.path.join(folder, name) for folder in folders for name in names]
        last = [f"{self.staged}/{name}/{name}.cpp" for name in self.source_folders]
        last += [f"{self.staged}/{stem(name)}/{name}" for name in names]
        found = list(filter(os.path.isfile, [*usual, named_by_build or ""]))
        return found or list(filter(os.path.isfile, last))


def read_adapter(path: str) -> Adapter:
    path = os.path.realpath(path)
    folder, data = os.path.dirname(path), Path(path).read_bytes()
    text = _COPYRIGHT.sub("", os.fsdecode(data))
    try:
        nodes = list(ast.walk(ast.parse(data)))
    except (SyntaxError, ValueError, RecursionError):
        return Adapter(folder, text)
    assigned: dict[str, list[ast.expr]] = defaultdict(list, __file__=[ast.Constant(path)])
    literals, options, modules = [], [], []
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value):
                assigned[name].append(value)
            case ast.Constant(str(literal)):
                literals.append((node.lineno, node.col_offset, literal))
            case ast.BinOp(ast.Constant("-I"), ast.Add(), value):
                options.append(value)
            case ast.JoinedStr([ast.Constant("-I"), *rest]):
                options.append(ast.JoinedStr(rest))
            case ast.alias(name) | ast.ImportFrom(str(name)):
                modules.append(f"{folder}/{name.replace('.', '/')}.py")
    named = (*assigned["ascendc_src_dir_ex"], *assigned["ascendc_src_dir"])
    return Adapter(
        folder,
        text,
        strings=[literal for _, _, literal in sorted(literals)],
        include_folders=[found for option in options for found in _values(option, assigned)],
        has_unknown_folder=_has_unknown_folder(nodes, options, assigned),
        source_folders=[name for node in named for name in _values(node, assigned)] or [stem(path)],
        modules=modules,
    )


def path_options(options: Iterable[str], environ: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The include folders and the forced includes that compile options name."""
    text = _VARIABLE.sub(lambda match: environ.get(match[1], match[0]), " ".join(options))
    folders, forced = [], []
    for option, path in _PATH_OPTION.findall(text):
        if option in ("-include", "-imacros"):
            forced.append(path.strip("\"'"))
        else:
            folders.append(path.strip("\"'"))
    return folders, forced


def _has_unknown_folder(
    nodes: list[ast.AST], options: list[ast.expr], assigned: Mapping[str, list[ast.expr]]
) -> bool:
    """Whether a statement with "-I" uses the adapter's path outside the options that were read."""
    places = {"__file__"}
    for name, values in assigned.items():
        if any(isinstance(n, ast.Name) and n.id in places for v in values for n in ast.walk(v)):
            places.add(name)
    read = {node for option in options if _values(option, assigned) for node in ast.walk(option)}
    for statement in nodes:
        if isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign | ast.Return):
            parts = set(ast.walk(statement)) - read
            if any(isinstance(n, ast.Constant) and str(n.value).startswith("-I") for n in parts):
                methods = {n.value for n in parts if isinstance(n, ast.Attribute)}
                names = (n for n in parts - methods if isinstance(n, ast.Name))
                if any(n.id in places and isinstance(n.ctx, ast.Load) for n in names):
                    return True
    return False


def _values(node: ast.expr, assigned: Mapping[str, list[ast.expr]]) -> list[str]:
    """The possible values of a path expression. Empty if it depends on the machine."""

    def combinations(parts: list[ast.expr]) -> Iterable[tuple[str, ...]]:
        return product(*(_values(part, assigned) for part in parts))

    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.Name(name):
            others = {other: values for other, values in assigned.items() if other != name}
            return [text for value in assigned.get(name, ()) for text in _values(value, others)]
        case ast.FormattedValue(value):
            return _values(value, assigned)
        case ast.BinOp(left, ast.Add(), right):
            return list(map("".join, combinations([left, right])))
        case ast.JoinedStr(parts):
            return list(map("".join, combinations(parts)))
        case ast.Call(ast.Attribute(ast.Attribute(_, "path"), name), [first, *rest]):
            if name in _PATH_FUNCTIONS and (name == "join" or not rest):
                return [getattr(os.path, name)(*paths) for paths in combinations([first, *rest])]
    return []
