"""What one C++ file declares, reading no more of its includes than that takes."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError
from oppflow.core.tree import Tree
from oppflow.cpp.constants import Constants
from oppflow.cpp.lexer import UNCLOSED_COMMENT, blank_comments
from oppflow.cpp.preprocess.includes import include_graph, included_name
from oppflow.cpp.preprocess.preprocessor import Guess, Source, no_include, project_include, readings
from oppflow.ops.layout import Role, is_source_file, role_of
from oppflow.tiling.host.parse import BEGIN, REGISTER, Declaration, FileDeclarations, Reader
from oppflow.tiling.toolkit import CONSTANTS

MAX_INCLUDERS = 16

_DIRECTIVE = re.compile(r"\n[^\S\n]*+#[^\S\n]*+(.*)")
_IF_UNDEFINED = re.compile(r"ifndef\b|if\s*+!\s*+defined\b")
_MENTION = re.compile(rf"({BEGIN}|{REGISTER})\s*+\(\s*+(\w+)")


def read_declared(
    tree: Tree, path: str, text: str, foreign_macros: bool, neighbours: Sequence[str]
) -> FileDeclarations:
    """`foreign_macros` says that the file declares things through another file's macros.

    `neighbours` are the files of its op's folder.
    """
    code = "\n" + blank_comments(text)
    if code.rstrip().endswith(UNCLOSED_COMMENT):
        # Reading will fail, and the fault concerns the ops that the comment swallowed too.
        code = "\n" + text
    if not foreign_macros and BEGIN not in code and REGISTER not in code:
        return FileDeclarations()
    late_includes = _late_includes(code)
    constants = Constants(tree, path, CONSTANTS, partial(_includers, tree, path, neighbours))

    def read(source: Source) -> FileDeclarations:
        absent = set(source.missing)
        missing = [(line, name) for line, name in late_includes if name in absent]
        return Reader(source, path, constants, missing).read()

    # Includes cost many times the file itself. Where they matter, reading without them fails,
    # except in these cases.
    needs_includes = foreign_macros or late_includes or _has_default_macros(code)
    declared = None
    for follow in (project_include,) if needs_includes else (no_include, project_include):
        try:
            found = [(guess, read(source)) for guess, source in readings(tree, path, follow)]
        except InputError as error:
            declared = declared or _all_failed(code, error.finding)
            continue
        declared = _in_any_build(found)
        if declared.is_sound() and all(each == declared for _, each in found):
            break
    assert declared
    return declared


def _includers(tree: Tree, header: str, candidates: Sequence[str]) -> list[str]:
    """The first few host sources that reach a header."""
    sources = (p for p in candidates if is_source_file(p) and role_of(p) is not Role.KERNEL)
    reaching = (p for p in sources if p != header and header in include_graph(tree, p))
    return list(islice(reaching, MAX_INCLUDERS))


def _late_includes(code: str) -> list[tuple[int, str]]:
    """Those that could hold fields, with their lines."""
    found = []
    line = counted = 0
    for directive in _DIRECTIVE.finditer(code, code.index(BEGIN)) if BEGIN in code else ():
        if name := included_name(directive[1]):
            line += code.count("\n", counted, directive.start(1))
            counted = directive.start(1)
            found.append((line, name))
    return found


def _has_default_macros(code: str) -> bool:
    """Whether an `#ifndef`, other than the guard, could yield to an included file."""
    return any(map(_IF_UNDEFINED.match, _DIRECTIVE.findall(code)[1:]))


def _in_any_build(found: list[tuple[Guess | None, FileDeclarations]]) -> FileDeclarations:
    """All that some build declares: a spare struct in a header harms nobody."""
    (_, declared), *others = found
    borrowed = {name.rpartition(":")[2] for _, each in found for name in each.borrowed()}
    for guess, other in others:
        assert guess
        fault = guess.error().finding
        # In some builds, a struct from another file takes the place of these.
        replaced = borrowed & (_names(declared) ^ _names(other))
        structs = _merged(declared.definitions, other.definitions, fault)
        declared = FileDeclarations(
            [replace(each, fault=fault) if each.name in replaced else each for each in structs],
            _merged(declared.registrations, other.registrations, fault),
            other.aliases | declared.aliases,
            list(dict.fromkeys(declared.faults + other.faults)),
        )
    return declared


def _names(declared: FileDeclarations) -> set[str]:
    return {struct.name for struct in declared.definitions}


def _merged(
    ours: list[Declaration], theirs: list[Declaration], fault: Finding
) -> list[Declaration]:
    """A name that means different things in the two gets the fault."""
    known = {part.name for part in ours}
    meanings = {(part.namespace, part.shape()) for part in ours}
    changed = {part.name for part in theirs if (part.namespace, part.shape()) not in meanings}
    kept = [replace(p, fault=p.fault or fault) if p.name in changed else p for p in ours]
    return kept + [part for part in theirs if part.name not in known]


def _all_failed(code: str, fault: Finding) -> FileDeclarations:
    declared = FileDeclarations()
    for macro, name in _MENTION.findall(_DIRECTIVE.sub("", code)) or [("", "")]:
        declared.add_failed(macro, name, fault)
    return declared
