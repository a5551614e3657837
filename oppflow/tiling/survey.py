"""Searching a folder for everything that other folders may need to know."""

import re
from collections.abc import Iterator

from msgspec import Struct

from oppflow.core.findings import Finding, InputError, Location
from oppflow.core.tree import Tree
from oppflow.cpp.lexer import blank_comments
from oppflow.tiling.definitions import BEGIN, REGISTER, Declared, read_declared
from oppflow.tiling.kernel import may_choose_struct
from oppflow.tiling.search import include_graph, is_source_file, searchable
from oppflow.tiling.toolkit import is_toolkit_struct

_OP_ADD = re.compile(r"OP_ADD\s*+\(\s*+([^\W\d]\w*)")
_DEFINE = re.compile(r"#[^\S\n]*+define[^\S\n]++(\w+)(.*)")


class Search(Struct, frozen=True):
    paths: list[str]
    macros: list[str]
    """The project's own macros that make structs or registrations."""


class Survey(Struct, frozen=True, array_like=True):
    declared: list[Declared] = []
    includes: dict[str, list[str]] = {}
    """All that a file includes, for the files that use a struct from elsewhere."""
    ops: dict[str, Location] = {}
    """Each `OP_ADD`."""
    macros: list[str] = []
    choosers: list[str] = []
    """Kernel files that may name a default struct, or go without one."""
    faults: list[Finding] = []


def survey_folder(tree: Tree, search: Search) -> tuple[Survey, list[Finding]]:
    survey = Survey()
    for path in search.paths:
        try:
            _survey_file(tree, path, search.macros, survey)
        except InputError as error:
            survey.faults.append(error.finding)
    return survey, []


def _survey_file(tree: Tree, path: str, macros: list[str], survey: Survey) -> None:
    data = searchable(tree, path)
    if "op_kernel/" in path:
        if may_choose_struct(data):
            survey.choosers.append(path)
    elif b"OP_ADD" in data:
        survey.ops.update(_added_ops(blank_comments(tree.text(path)), path))
    uses_macros = any(macro.encode() in data for macro in macros)
    if not (uses_macros or BEGIN.encode() in data or REGISTER.encode() in data):
        return
    text = tree.text(path)
    declared = read_declared(tree, path, text, uses_macros)
    survey.faults.extend(declared.faults)
    if declared.definitions or declared.registrations:
        survey.declared.append(declared)
    if _uses_foreign_structs(declared):
        survey.includes[path] = list(include_graph(tree, path))
    if not is_source_file(path):
        survey.macros.extend(_declaring_macros(text, [BEGIN, REGISTER, *macros]))


def _added_ops(code: str, path: str) -> Iterator[tuple[str, Location]]:
    line, counted = 1, 0
    for match in _OP_ADD.finditer(code):
        line += code.count("\n", counted, match.start())
        counted = match.start()
        before = code[max(counted - 80, 0) : counted].rpartition("\n")[2]
        if "#" not in before and '"' not in before and not before[-1:].isidentifier():
            yield match[1], Location(path, line)


def _declaring_macros(text: str, known: list[str]) -> list[str]:
    # The first search spares most files the removal of their comments.
    if not any(word in body for _, body in _DEFINE.findall(text) for word in (*known, "\\")):
        return []
    defines = _DEFINE.findall(blank_comments(text))
    return [name for name, body in defines if name not in known and any(k in body for k in known)]


def _uses_foreign_structs(declared: Declared) -> bool:
    used = {registration.struct for registration in declared.registrations}
    used.update(member.type for struct in declared.definitions for member in struct.nested())
    used.difference_update(struct.name for struct in declared.definitions)
    return not all(map(is_toolkit_struct, used))
