"""Parsing statements. This completes the parser."""

from oppflow.cpp.parse import syntax as s
from oppflow.cpp.parse.declarations import DeclarationParser


class Parser(DeclarationParser):
    def __init__(self, texts: list[str]) -> None:
        super().__init__(texts)
        self._bodies: dict[int, s.Node] = {}

    def body_at(self, at: int) -> s.Node:
        if at not in self._bodies:
            self.at, self.depth = at, 0
            self._bodies[at] = self._substatement()
        return self._bodies[at]

    def operand_at(self, at: int) -> s.Node:
        self.at, self.depth = at, 0
        return self.operand()

    def last_expression(self, at: int) -> s.Node:
        """An expression after which no token may follow."""
        node = self.operand_at(at)
        if self.peek():
            raise self.unexpected()
        return node

    def _substatement(self) -> s.Node:
        at = self.at
        self.descend()
        statements = []
        if self.accept("{"):
            while not self.accept("}"):
                statements += self._statement()
        else:
            statements = self._statement()
        self.depth -= 1
        return s.Block(at, statements)

    def _statement(self) -> list[s.Node]:
        """A list, because one statement may declare several variables, or nothing."""
        first = self.peek()
        if first == "{":
            return [self._substatement()]
        if first in _KEYWORD_STATEMENTS:
            return [_KEYWORD_STATEMENTS[first](self, self.at, self.take())]
        if first == self.peek(1) == "[":
            self.skip()
            return []
        if self.peek(1) not in ("->", ".") or first == ";":
            if (declared := self.type_declaration()) is not None:
                return declared
            if start := self.attempt(self.starts_variable):
                return self.variables(*start)
        node = self.expression()
        self.expect(";")
        return [node]

    def _jump(self, at: int, keyword: str) -> s.Node:
        value = None if self.peek() == ";" else self.expression()
        self.expect(";")
        return s.Jump(at, keyword, value)

    def _if(self, at: int, keyword: str) -> s.Node:
        self.accept("constexpr")
        before, condition = self._condition()
        then = self._substatement()
        otherwise = self._substatement() if self.accept("else") else None
        return s.Block(at, [*before, s.If(at, condition, then, otherwise)])

    def _condition(self) -> tuple[list[s.Node], s.Node]:
        """`(condition)` or `(statement; condition)`."""
        self.expect("(")
        before = self._statement() if self._holds_statement() else []
        condition = self.expression()
        self.expect(")")
        return before, condition

    def _holds_statement(self) -> bool:
        """Whether the parentheses just opened hold a semicolon of their own."""
        start, end = self.at, self.closer(self.at - 1)
        while self.at < end and self.peek() != ";":
            self.skip()
        found = self.at < end
        self.rewind(start, self.depth)
        return found

    def _while(self, at: int, keyword: str) -> s.Node:
        body = self._substatement() if keyword == "do" else None
        if body:
            self.expect("while")
        self.expect("(")
        condition = self.expression()
        self.expect(")")
        if body:
            self.expect(";")
        return s.Loop(at, condition, None, body or self._substatement(), tests_first=not body)

    def _for(self, at: int, keyword: str) -> s.Node:
        self.expect("(")
        if not self._holds_statement():
            variable = self.parameter()
            self.expect(":")
            items = self.operand()
            self.expect(")")
            return s.RangeLoop(at, variable, items, self._substatement())
        before = self._statement()
        condition = s.Literal(at, True) if self.peek() == ";" else self.expression()
        self.expect(";")
        step = None if self.peek() == ")" else self.expression()
        self.expect(")")
        return s.Block(at, [*before, s.Loop(at, condition, step, self._substatement())])

    def _switch(self, at: int, keyword: str) -> s.Node:
        before, subject = self._condition()
        cases: list[tuple[s.Node | None, int]] = []
        statements: list[s.Node] = []
        self.expect("{")
        self.descend()
        while not self.accept("}"):
            if self.peek() in ("case", "default"):
                cases.append((self.operand() if self.take() == "case" else None, len(statements)))
                self.expect(":")
            else:
                statements += self._statement()
        self.depth -= 1
        return s.Block(at, [*before, s.Switch(at, subject, cases, statements)])


_KEYWORD_STATEMENTS = {
    **dict.fromkeys(("return", "break", "continue", "throw"), Parser._jump),
    "if": Parser._if,
    "while": Parser._while,
    "do": Parser._while,
    "for": Parser._for,
    "switch": Parser._switch,
}
