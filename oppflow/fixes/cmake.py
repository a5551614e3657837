"""Fixes in an op's CMake files."""

import re

from oppflow.checks.rules.cmake_socs import CMAKE_SOC, meant_soc
from oppflow.checks.rules.dependencies import DEPENDENCY_UNDECLARED
from oppflow.checks.rules.unbuilt_sources import GRAPH, SOURCE_NOT_BUILT
from oppflow.core.edits import Edit
from oppflow.core.findings import Finding
from oppflow.core.socs import KNOWN_SOCS
from oppflow.fixes.base import FixContext, fixer
from oppflow.ops.build_functions import build_function
from oppflow.ops.cmake import CMAKE_FILES, DEPENDENT_OPS, GRAPH_SOURCES, MODULE_SOURCES, spellings
from oppflow.ops.cmake_syntax import KEYWORD, WrittenCall, written_calls
from oppflow.ops.layout import CMAKE_FILE, folder_of
from oppflow.ops.unbuilt import read_subfolders

_PLAIN_NAME = re.compile(r"[\w.-]+")
_REST_OF_LINE = re.compile(r"[ \t]*(?:#(?!\[)[^\r\n]*)?")


@fixer(
    CMAKE_SOC,
    "replace the name with the SoC of the definition that it stands for",
    unsafe="the entry then takes effect, and changes what is compiled for that SoC",
)
def _rename_soc(context: FixContext, finding: Finding) -> list[Edit]:
    folder = _folder(context, finding)
    if len(finding.parts) > len(KNOWN_SOCS):  # Each costs a pass over the files.
        return []
    cmake, edits = context.index.sources.cmake_of(folder), []
    configured = sorted(
        {soc for op in context.index.residents(folder) for soc in op.op_info if soc}
    )
    meanings = {name: meant_soc(name, configured) for name in finding.parts}
    lists = [
        {word for call in cmake.commands for word in call.values(keyword)}
        for keyword in ("COMPUTE_UNIT", "COMPUTE_UNITS")
    ]
    for name, meant in meanings.items():
        # Of two entries for one SoC, only the author knows which is right.
        rivals = {meant, *(other for other in meanings if meanings[other] == meant)} - {name}
        if (
            not meant
            or meant in meanings
            or any(name in listed and rivals & listed for listed in lists)
        ):
            continue
        for path in filter(context.tree.has, (folder + file for file in CMAKE_FILES)):
            places = spellings(context.exact_text(path), name)
            edits += [Edit(path, offset, offset + len(name), meant) for _, offset in places]
    return edits


@fixer(
    DEPENDENCY_UNDECLARED,
    "declare the dependency",
    unsafe="a build of the op then also builds the other folder, with its kernels",
)
def _declare(context: FixContext, finding: Finding) -> list[Edit]:
    path, text, folder = finding.path, context.exact_text(finding.path), _folder(context, finding)
    call = next((each for each in written_calls(text) if each.name in MODULE_SOURCES), None)
    names = list(filter(_PLAIN_NAME.fullmatch, finding.parts))
    if not call or not names:
        return []
    if _takes_dependencies(context, folder, call.name):
        offset, keyword = _end_of_dependencies(text, call)
        return [Edit(path, offset, offset, f"{keyword} {' '.join(names)}")]
    rest = _REST_OF_LINE.match(text, call.end + 1)
    if not rest or not build_function(context.tree, folder, DEPENDENT_OPS):
        return []
    # That function takes one argument.
    calls = "".join(f"{_newline(text)}{DEPENDENT_OPS}({name})" for name in names)
    return [Edit(path, rest.end(), rest.end(), calls)]


@fixer(
    SOURCE_NOT_BUILT,
    f"give {GRAPH}/ a {CMAKE_FILE}",
    unsafe="the op's prototype and graph sources then become part of the package",
)
def _build_graph(context: FixContext, finding: Finding) -> list[Edit]:
    tree, folder = context.tree, _folder(context, finding)
    if finding.subject != GRAPH or not tree.has(folder + CMAKE_FILE):
        return []
    # The new file helps only if the build enters every subfolder that has one.
    is_entered = read_subfolders(tree, folder + CMAKE_FILE)[0].adds_any or build_function(
        tree, folder, "add_op_subdirectory"
    )
    if not is_entered or not build_function(tree, folder, GRAPH_SOURCES):
        return []
    newline = _newline(context.exact_text(finding.path))
    return [context.new_file(f"{folder}{GRAPH}/{CMAKE_FILE}", f"{GRAPH_SOURCES}(){newline}")]


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _takes_dependencies(context: FixContext, folder: str, name: str) -> bool:
    """A keyword that the function does not know would stop CMake."""
    if function := build_function(context.tree, folder, name):
        return function.mentions("DEPENDENCIES")
    calls = (call for cmake in context.index.sources.cmake.values() for call in cmake.called(name))
    return any("DEPENDENCIES" in call.arguments for call in calls)


def _end_of_dependencies(text: str, call: WrittenCall) -> tuple[int, str]:
    """Where a name can be added, and the keyword if it must be added too."""
    end, is_found = call.end, False
    for word, _, offset in call.words:
        if is_found and KEYWORD.fullmatch(word):
            break
        is_found |= word == "DEPENDENCIES"
        end = offset + len(word) + (1 if text[offset - 1] == '"' else 0)
    return end, "" if is_found else " DEPENDENCIES"


def _folder(context: FixContext, finding: Finding) -> str:
    return context.index.sources.folder_at(finding.path) or folder_of(finding.path)
