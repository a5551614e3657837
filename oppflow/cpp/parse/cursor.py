"""Moving through tokens: the base class of the parser."""

from oppflow.core.findings import quoted
from oppflow.cpp.context import EvaluationError, Excess

MAX_NESTING = 64
MAX_REREADS = 20
"""How many times over, on average, ambiguous code may be scanned."""

_CLOSER = {"(": ")", "[": "]", "{": "}"}
_END = ["", "", "", ""]


class Cursor:
    def __init__(self, texts: list[str]) -> None:
        # Empty tokens at the end let the parser look ahead without counting.
        self.texts = texts + _END
        self.at = 0
        self.depth = 0
        self._rereads = MAX_REREADS * len(texts) + 1000

    def peek(self, ahead: int = 0) -> str:
        return self.texts[self.at + ahead]

    def take(self) -> str:
        text = self.texts[self.at]
        if not text:
            raise self.unexpected()
        self.at += 1
        return text

    def accept(self, text: str) -> bool:
        if self.texts[self.at] != text:
            return False
        self.at += 1
        return True

    def expect(self, text: str) -> None:
        if self.texts[self.at] != text:
            raise self.unexpected(quoted(text))
        self.at += 1

    def identifier(self) -> str:
        if not self.peek().isidentifier():
            raise self.unexpected("a name")
        return self.take()

    def unexpected(self, wanted: str = "") -> EvaluationError:
        found = quoted(self.peek()) if self.peek() else "the end of the text"
        if self.peek() == "...":
            return EvaluationError('parameter packs ("...") are not supported', self.at)
        message = f"expected {wanted}, found {found}" if wanted else f"did not expect {found}"
        return EvaluationError(message, self.at)

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise Excess(f"the code nests more than {MAX_NESTING} deep", self.at)

    def rewind(self, at: int, depth: int) -> None:
        self.reread(self.at - at)
        self.at, self.depth = at, depth

    def reread(self, tokens: int) -> None:
        self._rereads -= tokens
        if self._rereads < 0:
            raise Excess("the code is too ambiguous to parse", self.at)

    def closer(self, start: int) -> int:
        """Where the bracket at `start` closes."""
        texts, opener = self.texts, self.texts[start]
        end, unclosed = start, 1
        try:
            while unclosed:
                begin, end = end + 1, texts.index(_CLOSER[opener], end + 1)
                unclosed += texts[begin:end].count(opener) - 1
        except ValueError:
            self.reread(len(texts) - start)
            raise EvaluationError(f"this {quoted(opener)} never closes", start) from None
        # Scanning is many times cheaper than parsing.
        self.reread((end - start) // 16)
        return end

    def skip(self) -> None:
        """Pass one token, or one bracketed group."""
        if self.peek() in _CLOSER:
            self.at = self.closer(self.at)
        self.take()
