"""The macros that a build gives its compiler."""

import re
from collections.abc import Mapping

from oppflow.core.findings import quoted

Defines = dict[str, str | None]
"""Each macro's text. None means that it is known to be undefined."""

WrittenDefines = dict[str, str | int | bool | None]
"""Macros as a configuration or a flow's parameter gives them."""

MACRO_NAME = re.compile(r"[A-Za-z_][A-Za-z_0-9]*")


def parse_define(text: str) -> tuple[str, str]:
    """The name and text of what follows `-D`."""
    name, equals, value = text.partition("=")
    return name, value if equals else "1"


def define_faults(defines: Mapping[str, object]) -> dict[str, str]:
    """The fault of each macro that has one, by its name."""
    faults = {}
    for name, value in defines.items():
        if not MACRO_NAME.fullmatch(name) or name == "defined":
            faults[name] = f"{quoted(name)} cannot be the name of a macro"
        elif not str(value).replace("\t", " ").isprintable():
            faults[name] = f"the value of the macro {quoted(name)} is not one line of text"
    return faults


def as_text(defines: WrittenDefines) -> Defines:
    """True and false become 1 and 0."""
    return {
        name: str(int(value)) if isinstance(value, int) else value
        for name, value in sorted(defines.items())
    }


def how_to_give(macro: str) -> str:
    return (
        f"say what the build does, with -D {macro}[=VALUE] or -U {macro}, "
        'or with the setting "defines"'
    )
