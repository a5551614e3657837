"""Just enough of torch's function schemas to check their form and to spot an out argument.

Type names are not checked: the set of them changes with every torch release.
"""

import re

from oppflow.core.findings import quoted
from oppflow.core.patterns import any_number_of

_TYPE = r"[A-Za-z_][\w.]*+" + any_number_of(r"\([^()]*+\)|\[[0-9]*+\]|\?")
_STRING = "|".join(quote + any_number_of(rf"[^{quote}\\]|\\.") + quote for quote in "\"'")
_DEFAULT_PART = rf"""(?:{_STRING}|\[[^\[\]]*+\]|[^\s,()\[\]"'])"""
_DEFAULT = _DEFAULT_PART + any_number_of(_DEFAULT_PART)
_RESULT = rf"{_TYPE}(?:\s++\w++)?"
_MORE_RESULTS = any_number_of(rf"\s*+,\s*+{_RESULT}")

_OPENING = re.compile(r"[A-Za-z_]\w*+(?:\.\w++)?\(", re.ASCII)
_ARGUMENT = re.compile(rf"\s*+(?:\*|({_TYPE})\s++\w++(?:\s*+=\s*+{_DEFAULT})?)\s*+[,)]", re.ASCII)
_RESULTS = re.compile(
    rf"\s*+->\s*+(?:{_RESULT}|\(\s*+(?:{_RESULT}{_MORE_RESULTS})?\s*+\))\s*+", re.ASCII
)


def has_out_argument(signature: str) -> bool:
    """Whether an argument after `*` is written to. Raises `ValueError` if it is malformed."""
    opening = _OPENING.match(signature)
    if not opening:
        raise ValueError('expected "name(arguments) -> results"')
    offset = opening.end() + signature.startswith(")", opening.end())
    keyword_only = written = False
    while signature[offset - 1] != ")":
        argument = _ARGUMENT.match(signature, offset)
        if not argument:
            raise ValueError(f'expected "Type name" and then "," or ")" {_at(signature, offset)}')
        if argument[1] is None:
            keyword_only = True
        elif keyword_only and "!" in argument[1]:
            written = True
        offset = argument.end()
    if not _RESULTS.fullmatch(signature, offset):
        raise ValueError(f'expected "-> results" {_at(signature, offset)}')
    return written


def _at(signature: str, offset: int) -> str:
    rest = signature[offset:].strip()
    return f"at {quoted(rest, 40)}" if rest else "at the end"
