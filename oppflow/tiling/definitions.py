"""What one C++ file declares, reading no more of its includes than that takes."""

import re

from oppflow.core.findings import Finding, InputError
from oppflow.core.tree import Tree
from oppflow.cpp.constants import Constants
from oppflow.cpp.includes import included_name
from oppflow.cpp.lexer import UNCLOSED_COMMENT, blank_comments
from oppflow.cpp.preprocessor import Source, no_include, project_include, whatever_the_build
from oppflow.tiling.reader import BEGIN, REGISTER, Declared, Reader

_DIRECTIVE = re.compile(r"\n[^\S\n]*+#[^\S\n]*+(.*)")
_IF_UNDEFINED = re.compile(r"ifndef\b|if\s*+!\s*+defined\b")
_MENTION = re.compile(rf"({BEGIN}|{REGISTER})\s*+\(\s*+(\w+)")


def read_declared(tree: Tree, path: str, text: str, foreign_macros: bool) -> Declared:
    """`foreign_macros` says that the file declares things through another file's macros."""
    code = "\n" + blank_comments(text)
    if code.rstrip().endswith(UNCLOSED_COMMENT):
        # Reading will fail, and the fault concerns the ops that the comment swallowed too.
        code = "\n" + text
    if not foreign_macros and BEGIN not in code and REGISTER not in code:
        return Declared()
    late_includes = _late_includes(code)
    constants = Constants(tree, path)

    def read(source: Source) -> Declared:
        absent = set(source.missing)
        missing = [(line, name) for line, name in late_includes if name in absent]
        return Reader(source, path, constants, missing).read()

    # Includes cost many times the file itself. Where they matter, reading without them fails,
    # except in these cases.
    needs_includes = foreign_macros or late_includes or _has_default_macros(code)
    declared = None
    for follow in (project_include,) if needs_includes else (no_include, project_include):
        try:
            declared = whatever_the_build(tree, path, read, follow, _meaning)
        except InputError as error:
            declared = declared or _all_failed(code, error.finding)
        if declared.is_sound():
            break
    assert declared
    return declared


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


def _meaning(declared: Declared) -> object:
    return (
        [struct.shape() for struct in declared.definitions],
        [(registration.name, registration.struct) for registration in declared.registrations],
    )


def _all_failed(code: str, fault: Finding) -> Declared:
    declared = Declared()
    for macro, name in _MENTION.findall(_DIRECTIVE.sub("", code)) or [("", "")]:
        declared.add_failed(macro, name, fault)
    return declared
