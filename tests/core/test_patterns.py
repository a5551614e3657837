import tracemalloc

import pytest

from oppflow.core.jsontext import JsonDocument
from oppflow.core.rules import UNREADABLE
from oppflow.cpp.lexer import blank_comments, split
from oppflow.registry.signature import has_out_argument

MANY = 100_000


def tokens(text):
    return len(split(blank_comments(text), 1)[0])


def json_length(text):
    return len(JsonDocument(text, "a.json", UNREADABLE).value)


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (json_length, '"' + "[" * 200 + "\\n" * MANY + '"', 200 + MANY),
        (tokens, "a /*" + "*" * MANY + "/ b", 2),
        (tokens, '"' + "\\n" * MANY + '"', 1),
        (tokens, "1" * MANY, 1),
        (tokens, "a" + "\\\n" * MANY + "b", 1),
        (has_out_argument, 'f(*, Tensor(a!) b="' + "c" * MANY + '") -> ()', True),
    ],
    ids=["json", "comment", "string", "number", "splices", "signature"],
)
def test_a_long_repeat_needs_little_memory(read, text, expected):
    tracemalloc.start()
    try:
        assert read(text) == expected
        assert tracemalloc.get_traced_memory()[1] < 10 * len(text)
    finally:
        tracemalloc.stop()
