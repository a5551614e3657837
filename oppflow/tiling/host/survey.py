"""Searching each folder of a project for the tiling structs that any op may need."""

import re
from collections.abc import Set

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, Location
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.core.text import searchable
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.cpp.lexer import blank_comments
from oppflow.cpp.preprocess.includes import Includers, include_graph
from oppflow.ops.layout import Role, by_folder, is_source_file, role_of
from oppflow.ops.tiling_words import BEGIN, REGISTER, may_choose_struct, may_declare_struct
from oppflow.tiling.host.parse import FileDeclarations
from oppflow.tiling.host.read_file import read_declared

_WITHOUT_TILING = (Role.API, Role.PROTO, Role.CPU_KERNEL)
# Of a project's own macros that define or register structs.
MAX_DECLARING_MACROS = 200
MAX_DECLARING_DEPTH = 8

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
    """A kernel header, and not only the entry file, may choose the default struct."""
    faults: list[Finding] = []
    open_headers: list[str] = []
    """The headers whose declarations may depend on the file that includes them."""


def survey_project(
    work: Work, cpp: list[str], graph: Includers, tiling_files: Set[str]
) -> dict[str, Survey]:
    """By folder. At first only `tiling_files` are read, as discovery found them.

    A file that declares structs through a project's own macro has none of the usual words. So all
    of `cpp` is searched whenever a search finds more such macros.
    """
    files = by_folder(path for path in cpp if role_of(path) not in _WITHOUT_TILING)
    macros: list[str] = []
    for _ in range(MAX_DECLARING_DEPTH + 1):
        jobs = {
            folder: Search(searched, macros)
            for folder, paths in files.items()
            if (searched := [path for path in paths if macros or path in tiling_files])
        }
        surveys = work.map(survey_folder, jobs)
        new = {macro: path for survey in surveys.values() for macro, path in survey.macros.items()}
        if not new:
            return surveys | work.map(survey_folder, _with_includers(work, jobs, surveys, graph))
        macros = sorted({*macros, *new})
        if len(macros) > MAX_DECLARING_MACROS:
            break
    message = (
        f"more than {MAX_DECLARING_MACROS} macros declare tiling data, "
        f"or they nest more than {MAX_DECLARING_DEPTH} deep"
    )
    work.findings.append(LIMIT_EXCEEDED.at(Location(min(new.values())), message))
    return surveys


def _with_includers(
    work: Work,
    jobs: dict[str, Search],
    surveys: dict[str, Survey],
    graph: Includers,
) -> dict[str, Search]:
    """The searches to repeat, because a header must be read as the host's sources see it."""
    again = {}
    for folder, survey in surveys.items():
        includers = {
            header: sources
            for header in survey.open_headers
            if (sources := sorted(filter(_is_host_source, graph.reaching([header], work.tree))))
        }
        if includers:
            again[folder] = replace(jobs[folder], includers=includers)
    return again


def _is_host_source(path: str) -> bool:
    return is_source_file(path) and role_of(path) not in (Role.KERNEL, *_WITHOUT_TILING)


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
    if not uses_macros and not may_declare_struct(data) and 0 not in stored:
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


def _declaring_macros(text: str, known: list[str]) -> list[str]:
    # The first search spares most files the removal of their comments.
    if not any(word in body for _, body in _DEFINE.findall(text) for word in (*known, "\\")):
        return []
    defines = _DEFINE.findall(blank_comments(text))
    return [name for name, body in defines if name not in known and any(k in body for k in known)]
