"""An entry's attributes get the definition's names, order and types."""

from typing import Any

from oppflow.binconfig.attributes import (
    ATTRIBUTE_MISSING,
    ATTRIBUTE_ORDER,
    ATTRIBUTE_TYPE,
    ATTRIBUTE_UNKNOWN,
    attribute_type,
)
from oppflow.binconfig.faults import JsonProblem
from oppflow.binconfig.members import JsonObject
from oppflow.binconfig.operands import VALUE_MEMBERS
from oppflow.core.names import snake_case
from oppflow.fixes.configs.draft import ConfigDraft, repairs
from oppflow.fixes.configs.names import intended_word
from oppflow.opinfo.model import Attribute

_BY_POSITION = "attribute values reach the kernel compiler by position, and can be part of a key"
_PYTHON_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "str": (str,)}


def serve_any_value(attribute: JsonObject) -> None:
    for member in (*VALUE_MEMBERS[1:], "range_mode"):
        attribute.pop(member, None)
    attribute["value"] = None


@repairs(ATTRIBUTE_UNKNOWN, "rename or remove the attribute", unsafe=_BY_POSITION, syncs=True)
def _unknown(draft: ConfigDraft, problem: JsonProblem) -> None:
    attributes, declared = draft.entry(problem)["attrs"], _declared(draft)
    lacking = list(problem.misspelt[1]) if problem.misspelt else []
    listed = [attribute and attribute["name"] for attribute in attributes]
    position = listed.index(problem.subject)
    absent = [name for name in lacking if name not in listed]
    unknown = [name for name in listed if name and name not in declared]
    if name := intended_word(problem.subject, absent):
        attributes[position]["name"] = name
    elif len(unknown) == len(absent):
        due = declared[absent[unknown.index(problem.subject)]]
        attributes[position]["name"] = due.name
        # Of several new names, none need mean what the old one in its place did.
        if len(lacking) > 1:
            serve_any_value(attributes[position])
    else:
        del attributes[position]


@repairs(ATTRIBUTE_MISSING, "add the attribute, with any value", unsafe=_BY_POSITION, syncs=True)
def _missing(draft: ConfigDraft, problem: JsonProblem) -> None:
    entry, declared = draft.entry(problem), _declared(draft)
    attributes = entry["attrs"] = entry.get("attrs") or []
    # An unknown attribute may be a missing one under another name, so it is dealt with first.
    if any(attribute and attribute["name"] not in declared for attribute in attributes):
        return
    for position, due in enumerate(declared.values()):
        if due.name in problem.parts and due.type:
            added = {"name": due.name, "dtype": _spelling(draft, due), "value": None}
            attributes.insert(position, added)


@repairs(ATTRIBUTE_ORDER, "put the attributes in order", unsafe=_BY_POSITION, syncs=True)
def _order(draft: ConfigDraft, problem: JsonProblem) -> None:
    attributes = draft.entry(problem)["attrs"]
    rank = {name: position for position, name in enumerate(_declared(draft))}
    places = [
        n for n, attribute in enumerate(attributes) if attribute and attribute["name"] in rank
    ]
    ordered = sorted((attributes[n] for n in places), key=lambda attribute: rank[attribute["name"]])
    for place, attribute in zip(places, ordered, strict=True):
        attributes[place] = attribute


@repairs(
    ATTRIBUTE_TYPE,
    "use the definition's type, and null for a value of another type",
    unsafe="an attribute's type and value can be part of a key",
    syncs=True,
)
def _type(draft: ConfigDraft, problem: JsonProblem) -> None:
    attribute, due = draft.at(problem.keys[:-1]), _declared(draft)[problem.subject]
    attribute["dtype"] = _spelling(draft, due)
    kind = attribute_type(due.type)
    values = [attribute.get("value_list"), attribute.get("value_range")]
    if not (_fits(attribute.get("value"), kind) and _fits(values, f"listlist{kind}")):
        serve_any_value(attribute)


def _declared(draft: ConfigDraft) -> dict[str, Attribute]:
    return {attribute.name: attribute for attribute in draft.op.attributes()}


def _spelling(draft: ConfigDraft, due: Attribute) -> str:
    """Of the type: as the config's first entry has it, or else as a build derives it."""
    used = (setting.type for setting in draft.config.binaries[0].settings if setting)
    same = (spelling for spelling in used if attribute_type(spelling) == attribute_type(due.type))
    return next(same, snake_case(due.type))


def _fits(value: Any, kind: str) -> bool:
    if isinstance(value, list) and kind.startswith("list"):
        return all(_fits(item, kind.removeprefix("list")) for item in value)
    return value is None or type(value) in _PYTHON_TYPES.get(kind, ())
