"""The members of a binary config's objects: which must be there, and what they may hold."""

from collections.abc import Collection, Iterator, Mapping, Sized
from typing import Any, TypeVar

import msgspec

from oppflow.binconfig.faults import JsonProblem
from oppflow.core.findings import Location, Severity, quoted, subject_of
from oppflow.core.rules import LIMIT_EXCEEDED, Rule

MISSING_FIELD = Rule(
    "binary-missing-field",
    Severity.ERROR,
    finds="A binary config without `op_type` or `op_list`, an entry without `bin_filename`, "
    "`inputs` or `outputs`, a tensor without `dtype`, `format` or `shape`, or a member that holds "
    "the wrong kind of value.",
    why="The kernel compiler cannot build the entry.",
    fix="add or correct the member",
)
UNKNOWN_MEMBER = Rule(
    "binary-unknown-member",
    Severity.WARNING,
    finds="A member of a binary config, of an entry or of an attribute that the kernel compiler "
    "does not read.",
    why="It is usually a misspelling, and then its setting is lost without a word.",
    fix="correct its name, or remove it",
)
BAD_ENUM = Rule(
    "binary-bad-enum",
    Severity.ERROR,
    finds="A `paramType`, match mode or placeholder mode that is not one of the values allowed.",
    why="The kernel would be looked up in another way than intended.",
    fix="use one of the values listed",
)

MAX_ITEMS = 1_000
"""The members of one object, and the tensors, attributes or query items of one list."""

JsonObject = dict[str, Any]

_Items = TypeVar("_Items", bound=Sized)
_KINDS: dict[type, str] = {str: "a string", list: "a list", dict: "an object"}

canonical = msgspec.json.Encoder(order="sorted").encode


def shown(value: object) -> str:
    """A JSON value as a message shows it."""
    if isinstance(value, str):
        return quoted(value)
    return _KINDS.get(type(value)) or canonical(value)[:80].decode()


def bounded(items: _Items) -> _Items:
    """Raises `InputError`, with an empty path, rather than let each item become a fault."""
    if len(items) > MAX_ITEMS:
        message = f"more than the limit of {MAX_ITEMS:,} tensors, attributes or members"
        raise LIMIT_EXCEEDED.error(Location(""), message)
    return items


def wrong_kind(what: str, value: object, expected: str, rule: Rule = MISSING_FIELD) -> JsonProblem:
    return JsonProblem(rule, (), f"{what} must be {expected}, not {shown(value)}")


def check_kinds(
    members: JsonObject,
    what: str,
    required: Mapping[str, type],
    optional: Mapping[str, type],
    rule: Rule = MISSING_FIELD,
) -> Iterator[JsonProblem]:
    """An optional member may also be `null`."""
    for name, kind in required.items():
        if members.get(name, "") == "":
            yield JsonProblem(rule, (name,), f'{what} has no "{name}"', subject=name)
        elif type(members[name]) is not kind:
            fault = wrong_kind(f'"{name}" of {what}', members[name], _KINDS[kind], rule)
            yield fault.under(name).about(name)
    for name, kind in optional.items():
        if (value := members.get(name)) is not None and type(value) is not kind:
            yield (
                wrong_kind(f'"{name}" of {what}', value, _KINDS[kind], rule).under(name).about(name)
            )


def check_names(
    members: JsonObject, what: str, known: Collection[str], rule: Rule = UNKNOWN_MEMBER
) -> Iterator[JsonProblem]:
    for name in bounded(members):
        # JSON has no comments, so people write them as members such as "_comment".
        if name not in known and not name.startswith("_"):
            message = f"{what} has the unknown member {quoted(name)}"
            yield JsonProblem(rule, (name,), message, misspelt=(name, known), subject=name)


def check_enums(members: JsonObject, enums: Mapping[str, tuple[str, ...]]) -> Iterator[JsonProblem]:
    for name, allowed in enums.items():
        if (value := members.get(name)) is not None and value not in allowed:
            message = f'"{name}" is {shown(value)}, not one of: {", ".join(allowed)}'
            misspelt, subject = (str(value), allowed), subject_of(name, shown(value))
            yield JsonProblem(BAD_ENUM, (name,), message, misspelt=misspelt, subject=subject)
