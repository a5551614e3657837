"""Reading the tiling structs and registrations of one C++ file."""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, Location, did_you_mean, quoted
from oppflow.core.tree import Tree
from oppflow.cpp.constants import Constants
from oppflow.cpp.includes import included_name
from oppflow.cpp.lexer import blank_comments
from oppflow.cpp.preprocessor import Source, no_include, whatever_the_build
from oppflow.tiling.model import INVALID_STRUCT, SCALAR_SIZES, Definition, Member, scalar_named

BEGIN, END = "BEGIN_TILING_DATA_DEF", "END_TILING_DATA_DEF"
REGISTER = "REGISTER_TILING_DATA_CLASS"
_SCALAR = "TILING_DATA_FIELD_DEF"
_ARRAY, _NESTED = f"{_SCALAR}_ARR", f"{_SCALAR}_STRUCT"
_ARITY = {BEGIN: 1, REGISTER: 2, _SCALAR: 2, _ARRAY: 3, _NESTED: 2}

_LANDMARKS = frozenset({"{", "}", "namespace", "using", "typedef", BEGIN, REGISTER})
# The macros open a class, so it may hold declarations that add nothing to the buffer.
_NOT_DATA = frozenset(
    {"static", "constexpr", "static_assert", "enum", "using", "typedef", "inline", "void", "friend"}
)
_IGNORED = frozenset({";", "public", "private", "protected", ":"})
_NESTING = {"(": 1, "{": 1, ")": -1, "}": -1}
_MAX_DECLARATION_TOKENS = 64

_QUALIFIED_NAME = re.compile(r"(?::: )?(?:[^\W\d]\w* :: )*[^\W\d]\w*")
_DIRECTIVE = re.compile(r"^[^\S\n]*+#[^\S\n]*+(.*)", re.MULTILINE)
_IF_UNDEFINED = re.compile(r"ifndef\b|if\s*+!\s*+defined\b")
_MENTION = re.compile(
    rf"\b(?:{BEGIN}|{REGISTER}(?=\s*+\(\s*+(\w+)))\s*+\(\s*+(?:\w++\s*+,\s*+)?(\w+)"
)

Scope = tuple[str, ...]


class Registration(Struct, frozen=True, array_like=True, gc=False):
    name: str
    struct: str
    """As written, so perhaps qualified."""
    location: Location
    namespace: Scope = ()
    fault: Finding | None = None


class Declared(Struct, frozen=True, array_like=True):
    """What one file declares."""

    definitions: list[Definition] = []
    registrations: list[Registration] = []
    aliases: dict[str, str] = {}
    """Other names for its structs."""
    faults: list[Finding] = []
    """Those that belong to no struct or registration."""

    def is_sound(self) -> bool:
        return not self.faults and not any(struct.fault for struct in self.definitions)


def read_declared(tree: Tree, path: str, text: str, foreign_macros: bool = False) -> Declared:
    """`foreign_macros` says that the file declares things through another file's macros."""
    code = blank_comments(text)
    if not foreign_macros and BEGIN not in code and REGISTER not in code:
        return Declared()
    late_includes, has_defaults = _directives(code)
    constants = Constants(tree, path)

    def read(source: Source) -> Declared:
        missing = {line: name for line, name in late_includes.items() if name in source.missing}
        return _Reader(source, path, constants, missing).read()

    # Includes cost many times the file itself, and seldom matter.
    alone = None
    needs_includes = foreign_macros or late_includes or has_defaults
    for follow in (_project_include,) if needs_includes else (no_include, _project_include):
        try:
            declared = whatever_the_build(tree, path, read, follow, _meaning)
        except InputError as error:
            declared = alone or _all_failed(code, path, error.finding)
        else:
            alone = declared
        if declared is alone and declared.is_sound():
            break
    return declared


def visible(written: str, scope: Scope, names: Collection[Scope]) -> Scope | None:
    """Which of these qualified names C++ finds for a name written in `scope`."""
    parts = tuple(filter(None, written.split("::")))
    depths = [0] if written.startswith("::") else range(len(scope), -1, -1)
    return next((name for depth in depths if (name := scope[:depth] + parts) in names), None)


def _project_include(name: str) -> bool:
    """A copy of the toolkit's header would expand the very macros that are looked for."""
    return not name.endswith("tilingdata_base.h")


def _directives(code: str) -> tuple[dict[int, str], bool]:
    """The includes that could hold fields, by line; and whether any macro has only a default."""
    late, conditions = {}, 0
    start = code.find(BEGIN) % (len(code) + 1)
    line, counted = 1, 0
    for directive in _DIRECTIVE.finditer(code):
        conditions += bool(_IF_UNDEFINED.match(directive[1]))
        if directive.start() > start and (name := included_name(directive[1])):
            line += code.count("\n", counted, directive.start())
            counted = directive.start()
            late[line] = name
    has_guard = "#pragma once" not in code
    return late, conditions > has_guard


def _meaning(declared: Declared) -> object:
    return (
        [(s.name, [(m.name, m.type, m.count) for m in s.members]) for s in declared.definitions],
        [(registration.name, registration.struct) for registration in declared.registrations],
    )


def _all_failed(code: str, path: str, fault: Finding) -> Declared:
    """Lay a file's fault at the door of the ops that it seems to serve."""
    declared, where = Declared(), Location(path)
    for name, struct in _MENTION.findall(code):
        if name:
            declared.registrations.append(Registration(name, struct, where, fault=fault))
        else:
            declared.definitions.append(Definition(struct, (), where, fault=fault))
    if not declared.registrations and not declared.definitions:
        declared.faults.append(fault)
    return declared


class _Reader:
    def __init__(
        self, source: Source, path: str, constants: Constants, missing: dict[int, str]
    ) -> None:
        self._tokens, self._texts = source.tokens, source.tokens.texts
        self._path, self._constants, self._missing = path, constants, missing
        self._scope: Scope = ()
        self._aliases: dict[Scope, str] = {}

    def read(self) -> Declared:
        declared = Declared()
        for index in self._declarations():
            where = self._tokens.locate(index)
            if where.path != self._path:
                continue
            try:
                arguments, after = self._arguments(index)
                name = self._name(arguments[0], index)
                if self._texts[index] == BEGIN:
                    declared.definitions.append(self._definition(name, where, after))
                else:
                    struct = self._struct_name(arguments[1], index)
                    declared.registrations.append(Registration(name, struct, where, self._scope))
            except InputError as error:
                declared.faults.append(error.finding)
        structs = {struct.name for struct in declared.definitions}
        for alias, spelling in self._aliases.items():
            if (struct := spelling.rpartition(" ")[2]) in structs:
                declared.aliases[alias[-1]] = struct
        return declared

    def _declarations(self) -> Iterator[int]:
        """Where each struct or registration starts. Keeps the scope and the aliases current."""
        texts = self._texts
        outer: list[tuple[Scope, bool]] = []
        opening, opened, in_namespace = -1, self._scope, True
        for index in [index for index, text in enumerate(texts) if text in _LANDMARKS]:
            word = texts[index]
            if word == "{":
                outer.append((self._scope, in_namespace))
                if index == opening:
                    self._scope = opened
                elif texts[index - 2] != "extern":
                    in_namespace = False
            elif word == "}":
                self._scope, in_namespace = outer.pop() if outer else ((), True)
            elif word == "namespace":
                words = self._until(index + 1, ("{", ";"))
                opening = index + 1 + len(words)
                opened = (*self._scope, *filter(str.isidentifier, words))[:_MAX_DECLARATION_TOKENS]
            elif word in (BEGIN, REGISTER):
                yield index
            elif in_namespace:
                self._note_alias(word, self._until(index + 1, (";",)))

    def _until(self, start: int, ends: tuple[str, ...]) -> list[str]:
        words = self._texts[start : start + _MAX_DECLARATION_TOKENS]
        return words[: next((index for index, word in enumerate(words) if word in ends), 0)]

    def _note_alias(self, keyword: str, words: list[str]) -> None:
        if keyword == "typedef" and words:
            name, target = words[-1], words[:-1]
        elif words[1:2] == ["="]:
            name, target = words[0], words[2:]
        else:
            return
        self._aliases[(*self._scope, name)] = self._unaliased(target)

    def _unaliased(self, words: list[str]) -> str:
        if self._aliases:
            written = "".join(words)
            if name := visible(written, self._scope, self._aliases):
                return self._aliases[name]
            # A using-directive may have brought it here; if only one can be meant, it did.
            meanings = {to for alias, to in self._aliases.items() if alias[-1] == written}
            if len(meanings) == 1 and written not in SCALAR_SIZES:
                return meanings.pop()
        return " ".join(word for word in words if word != "struct")

    def _definition(self, name: str, where: Location, index: int) -> Definition:
        struct = Definition(name, (), where, self._scope)
        texts, members = self._texts, []
        try:
            while (word := texts[index] if index < len(texts) else BEGIN) != END:
                if word in _IGNORED:
                    index += 1
                elif word in (_SCALAR, _ARRAY, _NESTED):
                    arguments, after = self._arguments(index)
                    members.append(self._member(struct, index, arguments))
                    index = after
                elif word in _NOT_DATA:
                    index = self._after_declaration(index)
                elif word in (BEGIN, REGISTER, "}"):
                    raise INVALID_STRUCT.error(where, f"{quoted(name)} has no {END}")
                else:
                    message = f"{quoted(word)} in {quoted(name)} is not a field or a known macro"
                    raise self._error(index, message, did_you_mean(word, [*_ARITY, END]))
            for line, file in self._missing.items():
                if where.line < line < self._tokens.lines[index]:
                    message = f"{quoted(name)} includes {quoted(file)}, which is not in the project"
                    raise INVALID_STRUCT.error(Location(self._path, line), message)
        except InputError as error:
            return replace(struct, fault=error.finding)
        return replace(struct, members=tuple(members))

    def _member(self, struct: Definition, index: int, arguments: list[list[str]]) -> Member:
        where = self._tokens.locate(index)
        line = where.line if where.path == self._path else struct.location.line
        name = self._name(arguments[-1], index)
        if self._texts[index] == _NESTED:
            return Member(name, self._struct_name(arguments[0], index), None, line)
        written = " ".join(arguments[0])
        scalar = scalar_named(written) or scalar_named(self._unaliased(arguments[0]))
        if not scalar:
            message = f"the type {quoted(written)} of field {quoted(name)} is not a known scalar"
            advice = f"use an integer type, bool, float or double; nest a struct with {_NESTED}"
            raise self._error(index, message, advice)
        count = None
        if self._texts[index] == _ARRAY:
            count = self._constants.integer(" ".join(arguments[1]), line, self._scope)
        return Member(name, scalar, count, line)

    def _arguments(self, index: int) -> tuple[list[list[str]], int]:
        """Of the macro at `index`, and the index after them."""
        texts, macro = self._texts, self._texts[index]
        arguments: list[list[str]] = [[]]
        depth = 0
        for at in range(index + 2, len(texts)) if texts[index + 1 : index + 2] == ["("] else ():
            word = texts[at]
            if word == ")" and not depth:
                if len(arguments) == _ARITY[macro] and all(arguments):
                    return arguments, at + 1
                break
            if word in _ARITY:
                break
            depth += _NESTING.get(word, 0)
            if word == "," and not depth:
                arguments.append([])
            else:
                arguments[-1].append(word)
        number = ("one argument", "two arguments", "three arguments")[_ARITY[macro] - 1]
        raise self._error(index, f"{macro} needs {number} in parentheses")

    def _after_declaration(self, start: int) -> int:
        depth = 0
        for index in range(start, len(self._texts)):
            word = self._texts[index]
            depth += _NESTING.get(word, 0)
            if word in _ARITY or word == END:
                return index
            if not depth and word in (";", "}"):
                return index + 1
        return len(self._texts)

    def _name(self, words: Sequence[str], index: int) -> str:
        if len(words) != 1 or not words[0].isidentifier():
            raise self._error(index, f"{quoted(' '.join(words))} is not a name")
        return words[0]

    def _struct_name(self, words: list[str], index: int) -> str:
        spelling = self._unaliased(words)
        if scalar_named(spelling) or not _QUALIFIED_NAME.fullmatch(spelling):
            raise self._error(index, f"{quoted(spelling)} is not the name of a tiling struct")
        return spelling.replace(" ", "")

    def _error(self, index: int, message: str, help: str = "") -> InputError:
        return INVALID_STRUCT.error(self._tokens.locate(index), message, help=help)
