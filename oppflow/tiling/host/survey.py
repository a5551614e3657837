"""Searching a folder for everything that other folders may need to know."""

import re

from msgspec import Struct

from oppflow.core.findings import Finding, InputError
from oppflow.core.text import searchable
from oppflow.core.tree import Tree
from oppflow.cpp.lexer import blank_comments
from oppflow.cpp.preprocess.includes import include_graph
from oppflow.ops.layout import Role, is_source_file, role_of
from oppflow.tiling.host.parse import BEGIN, REGISTER, FileDeclarations
from oppflow.tiling.host.read_file import read_declared
from oppflow.tiling.kernel_uses import may_choose_struct

_DEFINE = re.compile(r"#[^\S\n]*+define[^\S\n]++(\w+)(.*)")


class Search(Struct, frozen=True):
    paths: list[str]
    macros: list[str]
    """The project's own macros that make structs or registrations."""
    includers: dict[str, list[str]] = {}
    """The host sources that include each of the `open_headers` of an earlier search."""


class Survey(Struct, array_like=True):
    declared: list[FileDeclarations] = []
    includes: dict[str, list[str]] = {}
    """All that a file includes, for the files that use a struct from elsewhere."""
    macros: dict[str, str] = {}
    """The file of each further macro that makes structs or registrations."""
    headers_choose: bool = False
    """A kernel header may name the default struct, or go without one, in the entry file's stead."""
    faults: list[Finding] = []
    open_headers: list[str] = []
    """Those whose declarations may depend on the file that includes them."""


def survey_folder(tree: Tree, search: Search) -> tuple[Survey, list[Finding]]:
    """Its faults stay in the result, since it is not yet known which op they belong to."""
    survey = Survey()
    for path in search.paths:
        try:
            _survey_file(tree, path, search, survey)
        except InputError as error:
            survey.faults.append(error.finding)
    return survey, []


def _survey_file(tree: Tree, path: str, search: Search, survey: Survey) -> None:
    stored = tree.read(path)
    data, macros = searchable(stored), search.macros
    if role_of(path) is Role.KERNEL and not is_source_file(path) and may_choose_struct(data):
        survey.headers_choose = True
    uses_macros = bool(macros) and bool(re.search(rf"\b(?:{'|'.join(macros)})\b".encode(), data))
    # A file with NUL bytes may be damaged, and only decoding it reports that.
    if not uses_macros and not _declares(data) and 0 not in stored:
        return
    text = tree.text(path)
    declared, is_open = read_declared(tree, path, text, uses_macros, search.includers.get(path, ()))
    if is_open and not is_source_file(path):
        survey.open_headers.append(path)
    survey.faults += declared.faults
    if declared.definitions or declared.registrations:
        survey.declared.append(declared)
    if declared.borrowed():
        survey.includes[path] = list(include_graph(tree, path))
    if not is_source_file(path):
        survey.macros |= dict.fromkeys(_declaring_macros(text, [BEGIN, REGISTER, *macros]), path)


def _declares(data: bytes) -> bool:
    # One pass over the bytes rules out most files.
    return b"_TILING_DATA_" in data and (BEGIN.encode() in data or REGISTER.encode() in data)


def _declaring_macros(text: str, known: list[str]) -> list[str]:
    # The first search spares most files the removal of their comments.
    if not any(word in body for _, body in _DEFINE.findall(text) for word in (*known, "\\")):
        return []
    defines = _DEFINE.findall(blank_comments(text))
    return [name for name, body in defines if name not in known and any(k in body for k in known)]
