"""The template arguments that `ASCENDC_TPL_ARGS_DECL` declares."""

import re

from msgspec import Struct

from oppflow.checks.code_search import items_of
from oppflow.checks.kernel_text import KernelText
from oppflow.checks.remembered import remembered
from oppflow.checks.source_file import UNDECIDED
from oppflow.core.findings import Location
from oppflow.cpp.rules import CPP_UNREADABLE

DECLARATION = "ASCENDC_TPL_ARGS_DECL"
_ARGUMENT = re.compile(r"ASCENDC_TPL_(?:UINT|BOOL|DTYPE|DATATYPE|FORMAT)_DECL\s*+\(\s*+(\w++)")


class TemplateDeclaration(Struct, frozen=True):
    location: Location
    names: list[str]
    is_certain: bool
    """Every compilation sees it."""


@remembered
def template_declaration(text: KernelText) -> TemplateDeclaration | None:
    """Raises `InputError` if there are several, or if macros or conditions hide the arguments."""
    found = []
    for listed, where, is_certain in text.calls(DECLARATION):
        names = _names(listed) or _names(text.expand(listed))
        if not names or UNDECIDED in listed:
            raise CPP_UNREADABLE.error(where, "macros or conditions hide the template arguments")
        found.append(TemplateDeclaration(where, names, is_certain))
    if any(each.names != found[0].names for each in found):
        raise CPP_UNREADABLE.error(found[-1].location, f"{DECLARATION} is included twice")
    return next(iter(found), None)


def _names(listed: str) -> list[str]:
    matches = [_ARGUMENT.match(item) for item in items_of(listed)[1:]]
    names = [match[1] for match in matches if match]
    return names if len(names) == len(matches) == len(_ARGUMENT.findall(listed)) else []
