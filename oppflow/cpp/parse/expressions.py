"""Parsing names, types and expressions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from oppflow.core.findings import quoted
from oppflow.cpp.context import EvaluationError, Excess
from oppflow.cpp.parse import literals
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.parse.cursor import Cursor

Parsed = TypeVar("Parsed")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops.split()}
_ASSIGNMENTS = _words("= += -= *= /= %= &= |= ^= <<=")
_PREFIXES = _words("- + ! ~ * & ++ --")
_CASTS = _words("static_cast const_cast dynamic_cast")
_SPECIFIERS = _words(
    "const constexpr consteval constinit volatile static inline extern mutable explicit virtual "
    "thread_local typename struct class enum"
)
_ACTIVE_ATTRIBUTES = _words("cleanup constructor init_priority mode vector_size")
_TYPE_WORDS = _words("unsigned signed short long int char double")
_UNSUPPORTED = _words("new delete goto try asm operator reinterpret_cast typeid alignof union")
_KEYWORDS = _UNSUPPORTED | _CASTS | _words("this sizeof return throw case else true false nullptr")
_CONSTANTS = {"true": True, "false": False, "nullptr": None}
_PLAIN_NAMES = re.compile(r"(?>(?:[^\W\d]\w*+(?>(?: :: \w++)+)(?: , | ,$|$))+)")


class ExpressionParser(Cursor, ABC):
    def __init__(self, texts: list[str]) -> None:
        super().__init__(texts)
        self.templates = set(_words("vector array map set pair tuple get initializer_list"))
        """In an expression, `<` after any other name outside `std` means "less than"."""

    @abstractmethod
    def lambda_expression(self) -> s.Node: ...

    def attempt(self, parse: Callable[[], Parsed | None]) -> Parsed | None:
        """What `parse` gives; if it fails or gives None, nothing is consumed."""
        start = self.at, self.depth
        try:
            if (parsed := parse()) is not None:
                return parsed
        except Excess:
            raise
        except EvaluationError:
            pass
        self.rewind(*start)
        return None

    def separated(self, parse: Callable[[], Parsed], closer: str) -> list[Parsed]:
        """The items after an opening bracket, up to and with its closer."""
        items, texts = [], self.texts
        while texts[self.at] != closer:
            items.append(parse())
            if texts[self.at] == ",":
                self.at += 1
            elif texts[self.at] != closer:
                raise self.unexpected(quoted(closer))
        self.at += 1
        return items

    def name(self, is_type: bool = False) -> s.Name:
        at, texts = self.at, self.texts
        first = texts[at]
        if texts[at + 1] in ("(", ")") and first.isidentifier() and first not in _KEYWORDS:
            self.at += 1
            return s.Name(at, (first,))
        parts = [""] if self.accept("::") else []
        arguments: dict[int, list[s.Node]] = {}
        while True:
            self.at += texts[self.at] == "template"
            part = texts[self.at]
            if part in _UNSUPPORTED:
                raise EvaluationError(f"{quoted(part)} is not supported", self.at)
            if part in _KEYWORDS or not part.isidentifier():
                raise self.unexpected("a name" if parts or is_type else "")
            parts.append(part)
            self.at += 1
            if texts[self.at] == "<" and (is_type or part in self.templates or "std" in parts):
                self.at += 1
                self.descend()
                arguments[len(parts) - 1] = self.separated(self.template_argument, ">")
                self.depth -= 1
            if not self.accept("::"):
                return s.Name(at, tuple(parts), arguments or None)

    def template_argument(self) -> s.Node:
        if (self.peek(-2), self.peek(-1)) == ("function", "<"):
            result = self.type_name()
            if self.accept("("):
                return s.Signature(result.at, result, self.separated(self._parameter_type, ")"))
            return result
        return self.attempt(lambda: self._type_before(",", ">")) or self._binary(1, stop=">")

    def _parameter_type(self) -> s.TypeName:
        type = self.type_name()
        self.at += self.peek().isidentifier()
        return type

    def specifiers(self) -> frozenset[str]:
        found = set()
        while True:
            text = self.peek()
            if text in _SPECIFIERS:
                found.add(self.take())
            elif text == self.peek(1) == "[" or text in ("__attribute__", "alignas"):
                start = self.at
                self.at += text != "["
                self.skip()
                for word in self.texts[start : self.at]:
                    if word.strip("_") in _ACTIVE_ATTRIBUTES:
                        raise EvaluationError(f"{quoted(word)} is not supported", start)
            else:
                return frozenset(found)

    def base_type(self) -> s.Node:
        """A type without the marks that belong to each declarator."""
        at = self.at
        if self.accept("decltype"):
            self.expect("(")
            base: s.Node = s.TypeOf(at, self.name())
            self.expect(")")
            return base
        words = []
        while self.peek() in _TYPE_WORDS:
            words.append(self.take())
        return s.Name(at, (_fundamental(words),)) if words else self.name(is_type=True)

    def marked(self, base: s.Node, is_const: bool = False) -> s.TypeName:
        marks = []
        while self.peek() in ("*", "&", "&&", "const", "constexpr", "volatile"):
            marks.append(self.take())
        return s.TypeName(
            base.at,
            base,
            marks.count("*"),
            "&" in marks or "&&" in marks,
            is_const=(is_const or "const" in marks) and "&&" not in marks,
        )

    def type_name(self) -> s.TypeName:
        is_const = "const" in self.specifiers()
        return self.marked(self.base_type(), is_const)

    def _type_before(self, *closers: str) -> s.TypeName | None:
        type = self.type_name()
        return type if self.peek() in closers else None

    def expression(self) -> s.Node:
        node = self.operand()
        while self.accept(","):
            node = s.Binary(self.at, ",", node, self.operand())
        return node

    def operand(self) -> s.Node:
        """An expression that a comma ends, or a brace list."""
        first = self.texts[self.at]
        if first == "{":
            return self.braces()
        # Most arguments are one token.
        if self.texts[self.at + 1] in (")", ","):
            return self._primary()
        self.descend()
        node = self._binary(1)
        at, text = self.at, self.texts[self.at]
        if text in _ASSIGNMENTS:
            node = s.Assignment(at, self.take()[:-1], node, self.operand())
        elif text == "?":
            self.at += 1
            then = self.expression()
            self.expect(":")
            node = s.Conditional(at, node, then, self.operand())
        self.depth -= 1
        return node

    def braces(self) -> s.Node:
        at, texts = self.at, self.texts
        if texts[at + 2] == "::":
            end = self.closer(at)
            if plain := _plain_names(" ".join(texts[at + 1 : end])):
                self.at = end + 1
                return s.NameList(at, [s.Name(at + i, parts) for parts, i in plain[0]], plain[1])
        designators = []

        def item() -> s.Node:
            if self.accept("."):
                designators.append(self.identifier())
                self.accept("=")
            return self.operand()

        self.expect("{")
        self.descend()
        items = self.separated(item, "}")
        self.depth -= 1
        if 0 < len(designators) < len(items):
            raise EvaluationError("either every item names its field, or none does", at)
        return s.BraceList(at, items, tuple(designators))

    def _binary(self, lowest: int, stop: str = "") -> s.Node:
        node = self._unary()
        while True:
            at, operator = self.at, self.texts[self.at]
            if operator not in _PRECEDENCE or operator == stop:
                return node
            if operator == self.peek(1) == ">":
                operator = ">>"
            if _PRECEDENCE[operator] < lowest:
                return node
            self.at += 2 if operator == ">>" else 1
            node = s.Binary(at, operator, node, self._binary(_PRECEDENCE[operator] + 1, stop))

    def _unary(self) -> s.Node:
        at, text = self.at, self.texts[self.at]
        if text not in _PREFIXES and text not in ("(", "sizeof"):
            return self._postfix(self._primary())
        self.descend()
        self.at += 1
        node: s.Node
        if text == "sizeof":
            self.expect("(")
            node = s.SizeOf(at, self.attempt(lambda: self._type_before(")")) or self.expression())
            self.expect(")")
        elif text in ("++", "--"):
            node = s.Assignment(at, text[0], self._unary(), s.Literal(at, 1))
        elif text != "(":
            node = s.Unary(at, text, self._unary())
        elif type := self.attempt(self._cast_type):
            node = s.Call(at, type, [self._unary()])
        else:
            node = self.expression()
            self.expect(")")
            node = self._postfix(node)
        self.depth -= 1
        return node

    def _cast_type(self) -> s.TypeName | None:
        """`(a) b` must be a cast; `(a) - b` is one if `a` is spelled like a type."""
        type = self.type_name()
        self.expect(")")
        last, following = self.texts[self.at - 2], self.peek()
        if following in _PREFIXES:
            is_type = last in _TYPE_WORDS or last in ("float", "*") or last.endswith("_t")
            return type if is_type else None
        return type if following[:1].isalnum() or following[:1] in tuple("_\"'(") else None

    def _postfix(self, node: s.Node) -> s.Node:
        texts = self.texts
        while True:
            at = self.at
            text = texts[at]
            self.at += 1
            if text == "(":
                node = s.Call(node.at, node, self.separated(self.operand, ")"))
            elif text == "." or (text == "->" and type(node) is s.This):
                node = s.Member(at + 1, node, self.name())
            elif text == "->":
                node = s.Member(at + 1, s.Unary(at, "*", node), self.name())
            elif text == "[":
                node = s.Index(at, node, self.expression())
                self.expect("]")
            elif text in ("++", "--"):
                node = s.Assignment(at, text[0], node, s.Literal(at, 1), gives_old_value=True)
            else:
                self.at = at
                return node

    def _primary(self) -> s.Node:
        at, text = self.at, self.texts[self.at]
        if text[:1] in "\"'.0123456789" and text not in ("", ".", "..."):
            return self._literal()
        if text == "this":
            self.at += 1
            return s.This(at)
        if text in _CONSTANTS:
            return s.Literal(at, _CONSTANTS[self.take()])
        if text in _CASTS:
            self.at += 1
            self.expect("<")
            type = self.type_name()
            self.expect(">")
            return type
        if text == "[":
            return self.lambda_expression()
        name = self.base_type() if text in _TYPE_WORDS or text == "decltype" else self.name()
        return s.Construction(at, name, self.braces()) if self.peek() == "{" else name

    def _literal(self) -> s.Literal:
        at, text = self.at, self.take()
        try:
            if text[0] != '"':
                return s.Literal(
                    at, (literals.character if text[0] == "'" else literals.number)(text)
                )
            pieces = [text]
            while self.peek()[:1] == '"':
                pieces.append(self.take())
            return s.Literal(at, literals.characters(pieces))
        except EvaluationError as fault:
            raise EvaluationError(fault.message, at) from None


def _fundamental(words: list[str]) -> str:
    """One name for the many spellings of a type such as `long unsigned int`."""
    if "double" in words or words == ["char"]:
        return " ".join(sorted(words, reverse=True))
    if words.count("long") == 2:
        return "unsigned long long" if "unsigned" in words else "long long"
    bits = next((n for word, n in (("char", 8), ("short", 16), ("long", 64)) if word in words), 32)
    return f"{'u' if 'unsigned' in words else ''}int{bits}_t"


@lru_cache(maxsize=1024)
def _plain_names(text: str) -> tuple[list[tuple[tuple[str, ...], int]], tuple[int, ...]] | None:
    """The distinct names of a list, each with its first token's offset, and their order."""
    if not _PLAIN_NAMES.fullmatch(text):
        return None
    numbers: dict[str, int] = {}
    distinct, order, offset = [], [], 1
    for name in text.removesuffix(" ,").split(" , "):
        if name not in numbers:
            numbers[name] = len(numbers)
            distinct.append((tuple(name.split(" :: ")), offset))
        order.append(numbers[name])
        offset += name.count(" ") + 2
    return distinct, tuple(order)
