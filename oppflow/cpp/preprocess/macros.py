"""Macro definition and expansion."""

import re
from collections.abc import Sequence
from itertools import repeat

from msgspec import Struct

from oppflow.core.findings import InputError, Location, quoted
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.cpp.lexer import split
from oppflow.cpp.rules import CPP_UNREADABLE

MAX_EXPANDED_TOKENS = 500_000
MAX_MACRO_DEPTH = 100
MAX_PASTED_LENGTH = 10_000

_DEFINITION = re.compile(r"\s*(\w+)(?:\(([^()]*)\))?(.*)", re.DOTALL)
_WORD = re.compile(r"\w+")
_UNKNOWN_STRING = "__stringified_punctuation__"
"""Nothing declares this, so it is reported if its value is needed. Most are only log messages."""

_Token = tuple[str, int, frozenset[str]]
"""Text, line, and the macros that made it, which may not expand it again."""


class _Macro(Struct, frozen=True, gc=False):
    parameters: tuple[str, ...] | None
    is_variadic: bool
    body: str


class Macros:
    """The macros of one translation unit."""

    def __init__(self) -> None:
        self.defined: dict[str, _Macro] = {}
        self._pushed: dict[str, list[_Macro | None]] = {}
        self._budget = MAX_EXPANDED_TOKENS
        self._path = ""

    def define(self, definition: str) -> None:
        """Takes what follows `#define`."""
        if match := _DEFINITION.match(definition):
            name, listed, body = match.groups()
            parameters = None
            if listed is not None:
                names = [parameter.strip() for parameter in listed.split(",")]
                parameters = tuple(n.rstrip(". ") or "__VA_ARGS__" for n in names if n)
            self.defined[name] = _Macro(parameters, "..." in (listed or ""), body)

    def push(self, name: str) -> None:
        self._pushed.setdefault(name, []).append(self.defined.get(name))

    def pop(self, name: str) -> None:
        if not self._pushed.get(name):
            return
        if macro := self._pushed[name].pop():
            self.defined[name] = macro
        else:
            self.defined.pop(name, None)

    def expand(self, texts: list[str], lines: list[int], path: str) -> tuple[list[str], list[int]]:
        """A macro's body takes the line of its use; its arguments keep their own."""
        if self.defined.keys().isdisjoint(texts):
            return texts, lines
        self._path = path
        tokens = self._rescan(list(zip(texts, lines, repeat(frozenset[str]()))), 0)
        return [token[0] for token in tokens], [token[1] for token in tokens]

    def _rescan(self, tokens: Sequence[_Token], depth: int) -> list[_Token]:
        pending, done = list(reversed(tokens)), []
        while pending:
            name, line, makers = token = pending.pop()
            macro = self.defined.get(name)
            is_call = bool(macro and pending and pending[-1][0] == "(")
            if not macro or name in makers or (macro.parameters is not None and not is_call):
                done.append(token)
                continue
            if max(depth, len(makers)) >= MAX_MACRO_DEPTH:
                raise self._limit(line, f"macros nest more than {MAX_MACRO_DEPTH} deep")
            arguments = {} if macro.parameters is None else self._arguments(macro, token, pending)
            makers |= {name}
            body = self._substitute(macro, arguments, line, depth)
            self._spend(len(body) + 1, line)
            pending += [(text, at, by | makers if by else makers) for text, at, by in body[::-1]]
        return done

    def _arguments(
        self, macro: _Macro, use: _Token, pending: list[_Token]
    ) -> dict[str, list[_Token]]:
        """Takes a parenthesised list off `pending`."""
        name, line, _ = use
        parameters = macro.parameters or ()
        arguments: list[list[_Token]] = [[]]
        pending.pop()
        before, depth = len(pending), 0
        while pending and (depth or pending[-1][0] != ")"):
            token = pending.pop()
            depth += (token[0] == "(") - (token[0] == ")")
            in_rest = macro.is_variadic and len(arguments) == len(parameters)
            if token[0] == "," and not depth and not in_rest:
                arguments.append([])
            else:
                arguments[-1].append(token)
        where = Location(self._path, line)
        if not pending:
            raise CPP_UNREADABLE.error(where, f"the arguments of {quoted(name)} never close")
        pending.pop()
        self._spend(before - len(pending), line)
        if macro.is_variadic and len(arguments) == len(parameters) - 1:
            arguments.append([])
        if len(arguments) != len(parameters) and (parameters or arguments != [[]]):
            message = f"{quoted(name)} takes {len(parameters)} arguments, not {len(arguments)}"
            raise CPP_UNREADABLE.error(where, message)
        return dict(zip(parameters, arguments, strict=False))

    def _substitute(
        self, macro: _Macro, arguments: dict[str, list[_Token]], line: int, depth: int
    ) -> list[_Token]:
        body = split(macro.body, line)[0]
        self._spend(len(macro.body) // 8, line)
        nothing: _Token = ("", line, frozenset())
        result = [nothing]
        for before, text, after in zip(["", *body], body, [*body[1:], ""], strict=False):
            if text == "##" or (text == "#" and after in arguments):
                continue
            if text not in arguments:
                tokens: list[_Token] = [(text, line, frozenset())]
            elif before == "#":
                tokens = [self._made(_stringified(arguments[text]), line)]
            elif "##" in (before, after):
                tokens = arguments[text] or [nothing]
            else:
                tokens = self._rescan(arguments[text], depth + 1)
            self._spend(len(tokens), line)
            if before == "##" and result[-1][0] == ",":
                # GNU's `, ## __VA_ARGS__` drops the comma before an empty list.
                result[-1:] = [result[-1], *tokens] if tokens[0][0] else [nothing]
            elif before == "##":
                result[-1:] = [self._made(result[-1][0] + tokens[0][0], line), *tokens[1:]]
            else:
                result += tokens
        return [token for token in result if token[0]]

    def _made(self, text: str, line: int) -> _Token:
        if len(text) > MAX_PASTED_LENGTH:
            raise self._limit(line, f"a macro makes a token of over {MAX_PASTED_LENGTH:,} letters")
        return text, line, frozenset()

    def _spend(self, tokens: int, line: int) -> None:
        self._budget -= tokens
        if self._budget < 0:
            raise self._limit(line, f"macros expand to more than {MAX_EXPANDED_TOKENS:,} tokens")

    def _limit(self, line: int, message: str) -> InputError:
        return LIMIT_EXCEEDED.error(Location(self._path, line), message)


def _stringified(tokens: Sequence[_Token]) -> str:
    """Tokens do not record spacing, so it is known only between words."""
    texts = [token[0] for token in tokens]
    if len(texts) > 1 and not all(map(_WORD.fullmatch, texts)):
        return _UNKNOWN_STRING
    return '"' + re.sub(r'["\\]', r"\\\g<0>", " ".join(texts)) + '"'
