"""Rules about attributes."""

from collections.abc import Callable, Iterator

from oppflow.core.findings import Severity, did_you_mean, quoted
from oppflow.core.rules import Rule
from oppflow.opinfo.model import items
from oppflow.opinfo.rules.base import FieldProblem, Group, Outline, group_check, op_check
from oppflow.opinfo.rules.lists import EMPTY_LIST_ITEM
from oppflow.opinfo.vocabulary import ATTRIBUTE_TYPES, RESERVED_ATTRIBUTE_NAMES

ATTR_UNDEFINED = Rule(
    "attr-undefined",
    Severity.ERROR,
    finds="A name in `attr.list` that has no `attr_<name>.type`.",
    why="CANN's kernel build crashes when it looks the type up.",
    fix="declare the attribute's type, or take its name out of attr.list",
)
ATTR_UNLISTED = Rule(
    "attr-unlisted",
    Severity.WARNING,
    finds="An `attr_<name>` group whose name is not in `attr.list`.",
    why="Only listed attributes reach the kernel.",
    fix="add the name to attr.list, at the position where the kernel expects it",
)
ATTR_FIELD = Rule(
    "attr-field",
    Severity.WARNING,
    finds="An attribute with no `value`, an unknown `type`, or a `paramType` other than "
    "`required` or `optional`; or one that `attr.list` names twice. It is an error where it would "
    "stop CANN's packaging script.",
    why="CANN's tools then misread the attribute, or pass it in the wrong position.",
    fix="list the attribute once, with a known type and a value (all allows any)",
)


@op_check
def _listing(outline: Outline) -> Iterator[FieldProblem]:
    groups = outline.op.groups
    listed: set[str] = set()
    for name in items(outline.op.get("attr", "list")):
        group = f"attr_{name}"
        if not name:
            yield FieldProblem(EMPTY_LIST_ITEM, "has an empty item", "list", "attr")
        elif group in listed:
            yield FieldProblem(ATTR_FIELD, f"names {quoted(name)} twice", "list", "attr", item=name)
        elif "type" not in groups.get(group, ()):
            complaint = f"names {quoted(name)}, but {quoted(f'{group}.type')} is not set"
            yield FieldProblem(
                ATTR_UNDEFINED, complaint, "list", "attr", lacks=(group, "type"), item=name
            )
        listed.add(group)
    for group in outline.attributes:
        if group not in listed:
            yield FieldProblem(
                ATTR_UNLISTED, "is not in attr.list", group=group, lacks=("attr", "list")
            )


@group_check("attribute")
def _fields(attribute: Group) -> Iterator[FieldProblem]:
    if "value" not in attribute.fields:
        yield FieldProblem(
            ATTR_FIELD, "is not set", "value", help="list the allowed values, or write all"
        )
    if (type := attribute.fields.get("type")) is not None and type not in ATTRIBUTE_TYPES:
        help = did_you_mean(type, ATTRIBUTE_TYPES)
        yield FieldProblem(ATTR_FIELD, f"is {quoted(type)}, not a known type", "type", help=help)
    yield from attribute.expect(ATTR_FIELD, "paramType", ("required", "optional"))


ATTR_DEFAULT = Rule(
    "attr-default",
    Severity.WARNING,
    finds="A `defaultValue` that does not fit the attribute's `type`, or a scalar one that its "
    "`value` does not allow.",
    why="The fault shows only when a caller leaves the attribute out.",
    fix="write a plain literal of the attribute's type, such as 1, 0.5, true or [1,2]",
)
_SCALARS: dict[str, Callable[[str], object]] = {
    "int": int,
    "float": float,
    "bool": lambda text: ("false", "true").index(text.lower()),
}
_ITEM_TYPES = {"listInt": "int", "listFloat": "float", "listBool": "bool"}


@group_check("attribute")
def _default(attribute: Group) -> Iterator[FieldProblem]:
    default, type = attribute.fields.get("defaultValue"), attribute.fields.get("type", "")
    if default is None:
        return
    allowed = attribute.fields.get("value", "all")
    if not _fits(default, type):
        complaint = f"not of type {type}"
    elif allowed != "all" and not _is_among(default, items(allowed), type):
        complaint = f"not one of its values {quoted(allowed)}"
    else:
        return
    yield FieldProblem(ATTR_DEFAULT, f"is {quoted(default)}, {complaint}", "defaultValue")


def _fits(text: str, type: str) -> bool:
    if type in _SCALARS:
        return _scalar(text, type) is not None
    # Shipped ops write a list of one without its brackets.
    inner = text[1:-1].strip() if text.startswith("[") and text.endswith("]") else text
    if type in _ITEM_TYPES:
        return all(_fits(item, _ITEM_TYPES[type]) for item in set(items(inner)))
    if type == "listListInt" and inner:
        rows = "".join(inner.split()).replace("],[", "] [").split()
        return all(row.startswith("[") and _fits(row, "listInt") for row in set(rows))
    return True


def _is_among(default: str, allowed: tuple[str, ...], type: str) -> bool:
    if type == "str":
        return default.strip("\"'") in (value.strip("\"'") for value in allowed)
    if type in _SCALARS:
        return _scalar(default, type) in (_scalar(value, type) for value in set(allowed))
    return True


def _scalar(text: str, type: str) -> object:
    """None if the text is no literal of the type. Python's own extras, like `1_000`, are not."""
    try:
        return _SCALARS[type](text) if text.isascii() and "_" not in text else None
    except ValueError:
        return None


ATTR_RESERVED_NAME = Rule(
    "attr-reserved-name",
    Severity.WARNING,
    finds="An attribute named like a Python keyword, or like a variable of the Python wrapper "
    "that CANN generates for an Ascend C op.",
    why="Attributes become parameters of that wrapper, so its generator refuses the name.",
    fix="rename the attribute",
)
_RESERVED_GROUPS = {f"attr_{name}" for name in RESERVED_ATTRIBUTE_NAMES}


@op_check
def _names(outline: Outline) -> Iterator[FieldProblem]:
    for group in outline.attributes:
        if group in _RESERVED_GROUPS:
            yield FieldProblem(ATTR_RESERVED_NAME, "has a reserved name", group=group)
