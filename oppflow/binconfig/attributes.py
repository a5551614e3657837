"""An entry's attributes against the definition's: names, order and types."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from oppflow.binconfig.faults import JsonProblem, abridged
from oppflow.binconfig.model import (
    Setting,
)
from oppflow.core.findings import Severity, quoted
from oppflow.core.rules import Rule
from oppflow.opinfo.model import Attribute, OpInfo

ATTRIBUTE_MISSING = Rule(
    "binary-attribute-missing",
    Severity.WARNING,
    finds="An attribute of the definition that an entry of the binary config lacks.",
    why="Attribute values are passed by position, and the kernel build can fail.",
    fix="add it to every entry; a value of null stands for any",
)
ATTRIBUTE_UNKNOWN = Rule(
    "binary-attribute-unknown",
    Severity.WARNING,
    finds="An attribute in a binary config that the definition does not have.",
    why="The kernel compiler drops it, or passes its value in the place of another.",
    fix="use the definition's name, or remove it",
)
ATTRIBUTE_ORDER = Rule(
    "binary-attribute-order",
    Severity.WARNING,
    finds="An entry of a binary config that lists attributes in another order than the definition.",
    why="Compiling a static kernel fails when the two orders differ.",
    fix="list them in the definition's order",
)
ATTRIBUTE_TYPE = Rule(
    "binary-attribute-type",
    Severity.WARNING,
    finds="An attribute whose `dtype` in a binary config is not its type in the definition.",
    why="Its value is compiled in, and keyed, as another type than callers pass.",
    fix="use the definition's type",
)

_TYPE_SYNONYMS = {"string": "str", "float32": "float", "int32": "int", "int64": "int"}


def check_settings(
    op: OpInfo, declared: Mapping[str, Attribute], settings: Sequence[Setting | None]
) -> Iterator[JsonProblem]:
    positions = {setting.name: position for position, setting in enumerate(settings) if setting}
    # A null holds the place of the attribute at its position.
    absent = [
        name
        for position, name in enumerate(declared)
        if name not in positions and (position >= len(settings) or settings[position])
    ]
    unknown = [name for name in positions if name not in declared]
    # As many unknown names as absent ones is a renaming: one fault, not two.
    renamed = dict(zip(unknown, absent, strict=True)) if len(unknown) == len(absent) else {}
    for name in unknown:
        keys = ("attrs", positions[name], "name")
        message = f"attribute {quoted(name)} is not in the definition"
        if due := renamed.get(name):
            message += f", which has {quoted(due)} instead"
        see = declared[due].location if due else op.location
        yield JsonProblem(
            ATTRIBUTE_UNKNOWN, keys, message, see=see, misspelt=(name, absent), subject=name
        )
    if absent and not renamed:
        names = abridged([quoted(name) for name in absent])
        noun = "attributes" if len(absent) > 1 else "attribute"
        message = f"an entry lacks the definition's {noun} {names}"
        see = declared[absent[0]].location
        yield JsonProblem(ATTRIBUTE_MISSING, ("attrs",), message, see=see, parts=absent)
    yield from _check_order(positions, declared)
    yield from _check_types(settings, declared)


def _check_order(
    positions: Mapping[str, int], declared: Mapping[str, Attribute]
) -> Iterator[JsonProblem]:
    listed = (name for name in positions if name in declared)
    expected = (name for name in declared if name in positions)
    for found, due in zip(listed, expected, strict=True):
        if found != due:
            message = f"attribute {quoted(due)} follows {quoted(found)}, but is defined before it"
            advice = f"move {quoted(due)} before {quoted(found)}"
            keys = ("attrs", positions[due])
            yield JsonProblem(ATTRIBUTE_ORDER, keys, message, advice, declared[due].location)
            return


def _check_types(
    settings: Sequence[Setting | None], declared: Mapping[str, Attribute]
) -> Iterator[JsonProblem]:
    for position, setting in enumerate(settings):
        if setting is None or not (attribute := declared.get(setting.name)):
            continue
        if attribute.type and attribute_type(setting.type) != attribute_type(attribute.type):
            message = (
                f"attribute {quoted(setting.name)} is {quoted(setting.type)} here, "
                f"but {quoted(attribute.type)} in the definition"
            )
            keys = ("attrs", position, "dtype")
            yield JsonProblem(
                ATTRIBUTE_TYPE, keys, message, see=attribute.location, subject=setting.name
            )


@lru_cache(maxsize=64)
def attribute_type(spelling: str) -> str:
    """One spelling for `list_int`, `listInt` and `list_int64`."""
    lists, marker, item = spelling.lower().replace("_", "").rpartition("list")
    return lists + marker + _TYPE_SYNONYMS.get(item, item)
