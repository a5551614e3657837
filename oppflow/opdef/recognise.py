"""Telling definition files from other C++, without loading the evaluator."""

import re

from oppflow.cpp.lexer import blank_comments

ADD, CONFIGURE = "OP_ADD", "REGISTER_OP_AICORE_CONFIG"

_STRING = re.compile(r'"(?>(?:[^"\\\n]++|\\.)*)"?')
_MACRO = re.compile(rf"(?:{ADD}(?<!\w{ADD})|{CONFIGURE})\s*+\(\s*+(\w*)")
_CLASS = re.compile(r"[:,]\s*+public\s++(?:(?:::)?ops\s*+::\s*+)?OpDef\b")


def defines_ops(text: str) -> bool:
    """Whether a source defines or configures an op, outside its comments and strings."""
    if not any(word in text for word in (ADD, CONFIGURE, "OpDef")):
        return False
    code = _code(text)
    return bool(_MACRO.search(code) or _CLASS.search(code))


def mentioned_ops(text: str) -> list[str]:
    """The op types that a file seems to be about, for when it cannot be parsed."""
    return list(dict.fromkeys(filter(None, _MACRO.findall(_code(text)))))


def _code(text: str) -> str:
    return _STRING.sub("", blank_comments(text))
