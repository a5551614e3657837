"""The macros and include folders that CMake files give an op's host code and its kernels.

A flag is known if it is plain and unconditional. Any other is doubtful: never taken as set, and
never as unset.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from oppflow.core.defines import MACRO_NAME, Defines, parse_define
from oppflow.core.socs import Soc
from oppflow.core.text import decode, searchable
from oppflow.core.tree import Tree
from oppflow.cpp.preprocess.flags import CompilerFlags
from oppflow.ops.cmake import (
    CMAKE_FILES,
    KERNEL_OPTIONS,
    KERNEL_SOURCES,
    TARGET_SOURCES,
    CmakeSettings,
)
from oppflow.ops.cmake_syntax import Command, commands
from oppflow.ops.layout import CMAKE_FILE, Role, folder_of, is_source_file, parent_of, role_of

_DEFINITIONS = ("add_compile_definitions", "target_compile_definitions")
_OPTIONS = ("add_definitions", "add_compile_options", "target_compile_options")
_FOLDERS = ("include_directories", "target_include_directories")
_SOURCES = ("add_library", "add_executable", TARGET_SOURCES)
_FOR_KERNELS = (KERNEL_OPTIONS, KERNEL_SOURCES)
_HOST_WORDS = b"-d -u definitions include_directories set project target_ add_library".split()
_SCOPES = ("PRIVATE", "PUBLIC", "INTERFACE")
_REORDERING = frozenset({"BEFORE", "SYSTEM"})
_MENTION = re.compile(r"(?<![\w-])(?:-[DU]\s*+)?([A-Za-z_]\w*+)")
_OPTION = re.compile(r"(?<![\w-])-[DU]\s*+(\w++)|(?<![\w-])(\w++)=")
_ROOT = "/<root>/"
"""Stands for the tree's root in paths, so that they differ from relative ones."""

_Files = tuple[tuple[str, bytes], ...]
"""The path and content of CMake files, in the order in which CMake reads them."""


def host_flags(tree: Tree, path: str) -> CompilerFlags:
    """For a C++ file, from the CMake files of its folder and of those above."""
    own = folder_of(path)
    folder = f"{own}op_host/" if role_of(path) is Role.KERNEL else parent_of(path)
    folders = [folder]
    while folder:
        folders.insert(0, folder := parent_of(folder))
    files = _files(tree, (folder + CMAKE_FILE for folder in folders))
    found = list(_commands(tuple(file for file in files if _may_affect_host(file[1]))))
    targets = _targets(found, path, own)
    # By target, every value that a macro is given. None stands for an unknown one.
    given: dict[str, dict[str, set[str | None]]] = {target: defaultdict(set) for target in targets}
    mentioned: set[str] = set()
    searched: list[str] = []
    doubtful: list[str] = []
    for command in found:
        words, concerned = command.arguments, targets
        if command.name.startswith("target_") and words:
            words, concerned = _own_items(words[1:]), targets & {words[0]}
        if command.name in _FOLDERS:
            is_known = concerned == targets and not command.is_conditional
            is_known &= _REORDERING.isdisjoint(command.arguments)
            (searched if is_known else doubtful).extend(_folders(words, command))
        for name, value in _macros(command, words):
            mentioned.add(name)
            for target in concerned:
                given[target][name].add(None if command.is_conditional else value)
        mentioned.update(_mentions(command))
    values = {name: [each[name] or {None} for each in given.values()] for name in sorted(mentioned)}
    known = _agreed({name: set().union(*sets) for name, sets in values.items()})
    mentioned -= known.keys() | tree.defines.keys()
    return CompilerFlags(known, frozenset(mentioned), tuple(searched), tuple(doubtful))


def kernel_defines(tree: Tree, entry: str, soc: Soc | None) -> Defines:
    """The user's macros, and those in the `OPTIONS` of the op's kernels."""
    files = _files(tree, (folder_of(entry) + name for name in CMAKE_FILES))
    found = list(_commands(files)) if any(b"-D" in searchable(data) for _, data in files) else []
    calls = [call for call in found if call.name == KERNEL_OPTIONS]
    calls += filter(None, [CmakeSettings(found).kernel_sources(soc)])
    values: dict[str, set[str | None]] = defaultdict(set)
    for call in calls:
        socs = [s.lower() for s in call.values("COMPUTE_UNIT") + call.values("COMPUTE_UNITS")]
        # Ops may share the folder, so options for one op by name are not certain.
        is_for_all = call.name != KERNEL_OPTIONS or call.arguments[:1] == ["ALL"]
        is_known = is_for_all and not call.is_conditional and (not socs or soc in socs)
        for name, value in _options(" ".join(call.values("OPTIONS")).split()):
            values[name].add(value if is_known else None)
    return _agreed(values) | tree.defines


def _agreed(values: dict[str, set[str | None]]) -> Defines:
    return {
        name: each.pop() for name, each in values.items() if len(each) == 1 and None not in each
    }


def _files(tree: Tree, paths: Iterable[str]) -> _Files:
    return tuple((path, tree.read(path)) for path in paths if tree.has(path))


@lru_cache(maxsize=64)
def _may_affect_host(data: bytes) -> bool:
    text = searchable(data).lower()
    return any(word in text for word in _HOST_WORDS)


def _commands(files: _Files) -> Iterator[Command]:
    variables: tuple[tuple[str, str], ...] = (
        ("CMAKE_SOURCE_DIR", _ROOT),
        ("PROJECT_SOURCE_DIR", _ROOT),
    )
    for path, data in files:
        found, variables = _read(path, data, variables, is_last=path == files[-1][0])
        yield from found


@lru_cache(maxsize=64)
def _read(
    path: str, data: bytes, inherited: tuple[tuple[str, str], ...], *, is_last: bool
) -> tuple[list[Command], tuple[tuple[str, str], ...]]:
    """The commands that may affect flags, and the variables afterwards."""
    here = _ROOT + parent_of(path)
    variables = dict(inherited, CMAKE_CURRENT_SOURCE_DIR=here, CMAKE_CURRENT_LIST_DIR=here)
    found, is_late = [], False
    for command in commands(decode(data, path), path, variables):
        # A subfolder inherits only what was set before it was added.
        is_late |= command.name == "add_subdirectory" and not is_last
        if command.name == "project":
            variables["PROJECT_SOURCE_DIR"] = here
        names = *_DEFINITIONS, *_OPTIONS, *_FOLDERS, *_SOURCES, *_FOR_KERNELS
        if command.name in names or _mentions(command):
            is_doubtful = is_late and not command.name.startswith("target_")
            found.append(replace(command, is_conditional=True) if is_doubtful else command)
    return found, tuple(variables.items())


def _targets(found: list[Command], path: str, own: str) -> set[str]:
    """The targets that may compile the file. "" stands for one that the op does not name."""
    sources: dict[str, list[str]] = defaultdict(list)
    for command in found:
        is_own = command.location.path.startswith(own)
        if command.name in _SOURCES and command.arguments:
            target, *words = command.arguments
            listed = [word for word in words if "." in word or "$" in word]
            if is_own or path in _folders(listed, command):
                sources[target] += [*_folders(listed, command), *(w for w in listed if "$" in w)]
        elif command.name.startswith("target_") and command.arguments and is_own:
            sources.setdefault(command.arguments[0], [])
    if not is_source_file(path):
        return set(sources) or {""}
    naming = {target for target, files in sources.items() if path in files}
    vague = {target for target, files in sources.items() if any("$" in file for file in files)}
    return naming | vague or {target for target, files in sources.items() if not files} or {""}


def _own_items(words: list[str]) -> list[str]:
    """The items of a `target_` command that the target itself is compiled with."""
    scope, items = "", []
    for word in words:
        if word in _SCOPES:
            scope = word
        elif scope in ("PRIVATE", "PUBLIC"):
            items.append(word)
    return items


def _folders(words: list[str], command: Command) -> list[str]:
    """The plain paths among `words` that lie in the tree."""
    here = _ROOT + parent_of(command.location.path)
    paths = (
        posixpath.normpath(posixpath.join(here, word)) + "/" for word in words if "$" not in word
    )
    return [path.removeprefix(_ROOT).rstrip("/") for path in paths if path.startswith(_ROOT)]


def _macros(command: Command, words: list[str]) -> Iterator[tuple[str, str | None]]:
    if command.name in _DEFINITIONS:
        yield from _options("-D" + word.removeprefix("-D") for word in words)
    elif command.name in _OPTIONS:
        yield from _options(words)
    elif command.name == "remove_definitions":
        yield from ((name, None) for name in _mentions(command))


def _options(words: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Each macro that compiler options name, with its text if that is plain."""
    for word in words:
        name, value = parse_define(word.removeprefix("-D"))
        is_plain = "$" not in value and _ROOT not in value and not _OPTION.search(value)
        if word.startswith("-D") and MACRO_NAME.fullmatch(name) and is_plain:
            yield name, value
        elif word.startswith(("-D", "-U")) or "-D" in word:
            yield from ((name, None) for name in _MENTION.findall(word))


def _mentions(command: Command) -> list[str]:
    """The macros that any command may pass on, as `set(CMAKE_CXX_FLAGS -DA)` does."""
    if command.name in _FOR_KERNELS:
        return []
    text = " ".join(command.arguments)
    if "COMPILE_DEFINITIONS" in text:
        return _MENTION.findall(text)
    return [option or assigned for option, assigned in _OPTION.findall(text)]
