"""Telling definition files from other C++, without loading the evaluator."""

import re

from oppflow.cpp.lexer import blank_comments

_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
_DEFINITION = re.compile(r"\bOP_ADD\s*+\(|[:,]\s*+public\s++(?:(?:::)?ops\s*+::\s*+)?OpDef\b")


def defines_ops(text: str) -> bool:
    """Whether a source has an `OP_ADD` or an OpDef class outside its comments and strings."""
    if "OP_ADD" not in text and "OpDef" not in text:
        return False
    return _DEFINITION.search(_STRING.sub("", blank_comments(text))) is not None
