"""Telling op-info files from the other ini and JSON files of a project."""

import re

_HEADER = re.compile(r"^[^\S\n]*+\[", re.MULTILINE)
_KEY = re.compile(r"^[^\S\n]*+(?:(?:in|out)put\d++|opInfo|attr)\.\w++[^\S\n]*+=", re.MULTILINE)
_OWN_KEY = re.compile(r"^[^\S\n]*+(?:opInfo\.|\w++\.paramType)", re.MULTILINE)
_LOWER_CASE_FORMAT = re.compile(r"\.format[^\S\n]*+=[^\S\n]*+[a-z]")
_GROUP = re.compile(r"opInfo|(?:in|out)put\d+")


def is_op_info_ini(text: str) -> bool:
    if not (_HEADER.search(text) and _KEY.search(text)):
        return False
    # The ATB library describes its ops with the same keys, but in a dialect of its own.
    return bool(_OWN_KEY.search(text)) or not _LOWER_CASE_FORMAT.search(text)


def is_op_info_json(value: object) -> bool:
    """One recognisable op is enough, so that a fault in another is reported, not skipped."""
    return isinstance(value, dict) and any(
        isinstance(fields, dict) and _GROUP.fullmatch(group)
        for op in value.values()
        if isinstance(op, dict)
        for group, fields in op.items()
    )
