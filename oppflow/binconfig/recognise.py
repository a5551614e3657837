"""Telling these files by their content, without loading the readers."""

import re

_SECTION = re.compile(r"^[ \t]*\[\w+\][ \t\r]*$", re.MULTILINE)
_MODE = re.compile(
    r"^[ \t]*(?:default|simplified_key_mode)[ \t]*=[ \t]*(?:\d|None)[ \t\r]*$", re.MULTILINE
)
_DOTTED_KEY = re.compile(r"^[ \t]*\w+\.\w+[ \t]*=", re.MULTILINE)


def is_binary_config(value: object) -> bool:
    """Whether parsed JSON is a list of the kernels to compile for an op."""
    return isinstance(value, dict) and "op_type" in value and "op_list" in value


def is_key_ini(text: str) -> bool:
    """Whether an ini sets an op's key mode. Dotted keys would make it an op-info file."""
    return bool(_MODE.search(text) and _SECTION.search(text) and not _DOTTED_KEY.search(text))
