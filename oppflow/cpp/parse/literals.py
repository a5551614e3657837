"""The values of number, character and string tokens."""

import re

from oppflow.core.findings import quoted
from oppflow.cpp.context import EvaluationError
from oppflow.cpp.runtime.numbers import (
    CHAR,
    FLOAT,
    INT,
    INT64,
    LONG_LONG,
    UINT32,
    UINT64,
    UNSIGNED_LONG_LONG,
)
from oppflow.cpp.runtime.strings import Characters

_INTEGER = re.compile(r"(0x[0-9a-f]{1,32}|0b[01]{1,64}|0[0-7]{0,32}|[1-9][0-9]{0,32})([ul]{0,3})")
_FLOAT = re.compile(r"((?:[0-9]++\.[0-9]*+|\.[0-9]++|[0-9]++(?=e))(?:e[-+]?[0-9]++)?)(f?)")
_ESCAPE = re.compile(
    rb"\\(?:x0*([0-9a-fA-F]{1,2})|([0-3]?[0-7]{1,2})|(u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})|(.))"
)
_LETTERS = dict(zip(b"abefnrtvE", b"\a\b\x1b\f\n\r\t\v\x1b", strict=True))
_INTEGER_TYPES = (INT, UINT32, INT64, UINT64), (INT64, UINT64), (LONG_LONG, UNSIGNED_LONG_LONG)
"""By the number of `l`s in the suffix."""


def number(token: str) -> object:
    text = token.replace("'", "").lower()
    if match := _INTEGER.fullmatch(text):
        digits, suffix = match.groups()
        value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        may_be_unsigned = "u" in suffix or digits[0] == "0"
        for type in _INTEGER_TYPES[min(suffix.count("l"), 2)]:
            if value <= type.highest and ("u" not in suffix if type.lowest else may_be_unsigned):
                return type.cast(value)
    elif match := _FLOAT.fullmatch(text):
        return FLOAT.cast(float(match[1])) if match[2] == "f" else float(match[1])
    raise EvaluationError(f"cannot read the number {quoted(token)}")


def string(token: str) -> str:
    text = token[1:-1]
    if len(token) < 2 or token[-1] != token[0]:
        raise EvaluationError("this string or character never closes")
    try:
        return _ESCAPE.sub(_unescaped, text.encode()).decode() if "\\" in text else text
    except UnicodeError:
        raise EvaluationError(f"the escapes in {quoted(text)} do not spell UTF-8") from None


def characters(tokens: list[str]) -> Characters:
    """Adjacent string literals."""
    text = "".join(map(string, tokens))
    if "\0" in text:
        raise EvaluationError("a null character inside a string is not supported")
    return Characters(text)


def character(token: str) -> object:
    text = string(token)
    if len(text) != 1 or not text.isascii():
        raise EvaluationError(f"{quoted(text)} is not one ASCII character")
    return CHAR.cast(ord(text))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    hexadecimal, octal, code_point, letter = escape.groups()
    if code_point:
        return chr(int(code_point[1:], 16)).encode()
    if letter:
        return bytes([_LETTERS.get(letter[0], letter[0])])
    return bytes([int(hexadecimal, 16) if hexadecimal else int(octal, 8)])
