"""Host code that disagrees with its op's definition."""

import difflib
import re
from collections.abc import Iterator

from oppflow.checks.host_access import data_dependencies, own_registrations
from oppflow.checks.rules.host_access import ATTRIBUTE_TYPE
from oppflow.checks.rules.host_registrations import UNKNOWN_OP, VALUE_DEPEND
from oppflow.core.edits import Edit
from oppflow.core.findings import Finding, Location
from oppflow.core.names import squashed
from oppflow.fixes.base import FixContext, fixer
from oppflow.fixes.op_sources import checked_op, on_line, optional_call
from oppflow.ops.layout import is_cpp

_SCALARS = {"int": ("int64_t", "Int"), "float": ("float", "Float"), "bool": ("bool", "Bool")}
"""For an attribute's type, the C++ type and the end of its getter's name."""
_READ = re.compile(
    r"\b(?P<declared>\w+)[\s*]+(?:const\s+)?(?P<variable>\w+)\s*=[\w\s>()*-]{1,100}?"
    r"(?P<arrow>->)\s*Get(?:AttrPointer\s*<\s*(?P<type>\w+)\s*>|(?P<kind>Int|Float|Bool))\s*\("
)
_REGISTRATION = re.compile(r"\bIMPL_OP\w{0,40}\s*\(\s*(\w+)\s*\)")
_INPUT = re.compile(r"\bInput\s*\(([^()]*)\)")
_DIGITS = re.compile(r"\d+")
_MIN_LIKENESS = 0.85


@fixer(
    ATTRIBUTE_TYPE,
    "read an int, float or bool as its declared type, if the variable is named after it",
    unsafe="the op gets another value, and code that uses the variable may need the new type too",
)
def attribute_type(context: FixContext, finding: Finding) -> list[Edit]:
    op = checked_op(context, finding)
    attributes = {
        (attribute.name, attribute.type)
        for info in (op.op_info.values() if op else ())
        for attribute in info.attributes()
        if attribute.location == finding.see and attribute.name in finding.parts
    }
    reads = list(on_line(context, _READ, finding.location, "arrow"))
    if len(attributes) != 1 or len(reads) != 1:
        return []
    (name, kind), read = attributes.pop(), reads[0]
    # Under another name, the index may be what is wrong.
    if kind not in _SCALARS or squashed(name) not in squashed(read["variable"]):
        return []
    cpp_type, getter = _SCALARS[kind]
    texts = {"type": cpp_type} if read["type"] else {"kind": getter}
    is_pointer = "*" in read.string[read.end("declared") : read.start("variable")]
    if is_pointer and read["declared"] != "auto":
        if read["declared"] == "const":
            return []
        texts["declared"] = cpp_type
    return [Edit(finding.path, *read.span(group), text) for group, text in texts.items()]


@fixer(
    UNKNOWN_OP,
    "correct a misspelling of the op's type",
    unsafe="code that was never called then runs, in place of any that the toolkit has",
)
def registered_name(context: FixContext, finding: Finding) -> list[Edit]:
    written, meant = finding.subject, finding.op or ""
    # Another version or a longer name, such as `PoolV2` or `PoolGrad`, may be an op of the toolkit.
    if _DIGITS.findall(written) != _DIGITS.findall(meant) or abs(len(written) - len(meant)) > 1:
        return []
    if not difflib.get_close_matches(written.lower(), [meant.lower()], cutoff=_MIN_LIKENESS):
        return []
    found = on_line(context, _REGISTRATION, finding.location)
    return [Edit(finding.path, *each.span(1), meant) for each in found if each[1] == written]


@fixer(
    VALUE_DEPEND,
    "add `.ValueDepend(OPTIONAL)` to the input",
    unsafe="it changes op-info, the input's formats and its type in a generated aclnn API",
)
def value_depend(context: FixContext, finding: Finding) -> list[Edit]:
    if not (op := checked_op(context, finding)):
        return []
    tiling = [each for each in own_registrations(op) if each.is_tiling]
    listed = {access.index for each in tiling for access in data_dependencies(op, each)}
    edits: set[Edit] = set()
    for info in op.op_info.values():
        for index, tensor in enumerate(info.tensors("input")):
            # If the definition marks another input, the registration's index may be what is wrong.
            if info.get(tensor.group, "valueDepend") and index not in listed:
                return []
            if tensor.name in finding.parts and is_cpp(tensor.location.path):
                edits.update(_marked(context, tensor.name, tensor.location))
    return sorted(edits)


def _marked(context: FixContext, name: str, where: Location) -> Iterator[Edit]:
    text = context.exact_text(where.path)
    for call in on_line(context, _INPUT, where):
        if text[call.start(1) : call.end(1)].strip() == f'"{name}"':
            yield optional_call(where.path, text, call.end(), "ValueDepend")
