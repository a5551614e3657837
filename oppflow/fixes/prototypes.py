"""Prototypes that disagree with their op's definition, or with themselves."""

import re
from collections.abc import Iterator

from oppflow.checks.code_search import closing
from oppflow.checks.prototype import (
    DTYPES,
    END,
    START,
    Clause,
    ProtoAttribute,
    Prototype,
    prototypes_in,
    read_prototype,
)
from oppflow.checks.rules.prototype_definition import PROTO_ATTRIBUTES, PROTO_DTYPE, lacking_dtypes
from oppflow.checks.rules.prototype_file import PROTO_MALFORMED
from oppflow.checks.source_file import SourceFile
from oppflow.core.edits import Edit
from oppflow.core.findings import Finding, Location, subject_of
from oppflow.core.names import squashed
from oppflow.core.tensors import SIDES
from oppflow.core.types import intended_type
from oppflow.cpp.lexer import code_only
from oppflow.fixes.base import FixContext, fixer
from oppflow.fixes.op_sources import checked_op, on_line, optional_call
from oppflow.ops.layout import is_cpp, stem

_ATTRIBUTE = re.compile(r"\bAttr\s*\(([^()]*)\)")
_REQUIRED = re.compile(r"\.\s*AttrType\s*\([\w\s:]{0,80}?\b(REQUIRED)\s*\)")
_TYPED = re.compile(r"\.\s*(?:List){0,2}(?:Bool|Int|Float|String)\s*\(")
_CALL = re.compile(r"\b([A-Z_]++)\s*+\(\s*+(\w++)")
_DTYPE = re.compile(r"(\bge::)?\b(DT_\w+)")
_NAMED_SET = re.compile(r"(?P<scope>\bTensorType\s*::\s*)?\b(?P<call>\w+Type\s*\(\s*\))")


@fixer(
    PROTO_ATTRIBUTES,
    "make an attribute optional, if the definition gives it the prototype's default",
    unsafe="it changes op-info, and the op then accepts calls without the attribute",
)
def optional_attributes(context: FixContext, finding: Finding) -> list[Edit]:
    if not (op := checked_op(context, finding)) or not (prototype := read_prototype(op)):
        return []
    declared = {each.name: each for each in prototype.attributes if each.optional}
    edits: set[Edit] = set()
    for info in op.op_info.values():
        for ours in info.attributes():
            if ours.name in declared and not ours.optional and is_cpp(ours.location.path):
                edits.update(_made_optional(context, ours.location, declared[ours.name]))
    return sorted(edits)


def _made_optional(context: FixContext, where: Location, theirs: ProtoAttribute) -> Iterator[Edit]:
    text = context.exact_text(where.path)
    for call in on_line(context, _ATTRIBUTE, where):
        code, end = call.string, call.string.find(";", call.end())
        typed = _TYPED.search(code, call.end(), end)
        if not typed or text[call.start(1) : call.end(1)].strip() != f'"{theirs.name}"':
            continue
        default = text[typed.end() : closing(code, typed.end() - 1)].strip()
        if not default or _differs(default, theirs):
            continue
        if required := _REQUIRED.search(code, call.end(), end):
            yield Edit(where.path, *required.span(1), "OPTIONAL")
        elif "AttrType" not in code[call.end() : end]:
            yield optional_call(where.path, text, call.end(), "AttrType")


def _differs(default: str, theirs: ProtoAttribute) -> bool:
    """The value of a named constant shows only in the check that follows every fix."""
    if theirs.op_info_type == "str" and not default.startswith('"'):
        return False
    return theirs.defaults_to(default.strip('"')) is False


@fixer(
    PROTO_DTYPE,
    "add the definition's dtypes to the prototype's list, unless a macro holds that list",
    unsafe="the prototype is a public header, and the definition may be what is wrong",
)
def missing_dtypes(context: FixContext, finding: Finding) -> list[Edit]:
    if not (op := checked_op(context, finding)) or not (prototype := read_prototype(op)):
        return []
    # Tensors that share a `DATATYPE` symbol share its list.
    wanted: dict[int, dict[str, Location]] = {}
    for side in SIDES:
        for name, dtypes in lacking_dtypes(op.op_info.values(), prototype, side).items():
            wanted.setdefault(_listing(prototype, side, name), {}).update(dtypes)
    return [
        edit
        for index, dtypes in wanted.items()
        for edit in _widened(context, prototype.clauses[index], list(dtypes))
    ]


def _listing(prototype: Prototype, side: str, name: str) -> int:
    """The index of the clause that lists a tensor's dtypes."""
    indexes = {(c.macro.rpartition("_")[2], c.name): at for at, c in enumerate(prototype.clauses)}
    own = indexes[side.upper(), name]
    return indexes.get(("DATATYPE", prototype.clauses[own].symbol), own)


def _widened(context: FixContext, clause: Clause, dtypes: list[str]) -> Iterator[Edit]:
    path, added = clause.location.path, "".join(f", {dtype}" for dtype in dtypes)
    for call in _calls(context, clause.location, clause.macro, clause.name):
        code = call.string
        span = call.end(), closing(code, code.index("(", call.start()))
        if listed := list(_DTYPE.finditer(code, *span)):
            last = listed[-1]
            yield Edit(path, last.end(), last.end(), added.replace(" ", f" {last[1] or ''}"))
        elif (named := _NAMED_SET.search(code, *span)) and "{" in code[slice(*span)]:
            yield Edit(path, named.end(), named.end(), added)
        elif named and named["scope"]:
            yield Edit(path, *named.span(), f"TensorType({{{named['call']}{added}}})")


@fixer(
    PROTO_MALFORMED,
    f"correct a `DT_` name whose meaning is certain, or the op's name in `{START}` or `{END}`",
    unsafe="the merged header then declares other dtypes, or one more op",
)
def malformed_prototype(context: FixContext, finding: Finding) -> list[Edit]:
    if not finding.parts:
        return list(_same_name(context, finding))
    meanings = {name: intended_type(name, DTYPES) for name in finding.parts}
    return [
        Edit(finding.path, *use.span(2), meant)
        for use in _DTYPE.finditer(code_only(context.exact_text(finding.path)))
        if (meant := meanings.get(use[2]))
    ]


def _same_name(context: FixContext, finding: Finding) -> Iterator[Edit]:
    for prototype in prototypes_in(SourceFile(context.tree, finding.path)):
        ends = [clause for clause in prototype.clauses if clause.macro == END]
        if not ends or finding.subject != subject_of(prototype.name, END):
            continue
        first, last = prototype.name, ends[0].name
        is_files_op = squashed(stem(finding.path)) == squashed(f"{first}_proto")
        if finding.op == last:
            calls, meant = _calls(context, prototype.location, START, first), last
        elif finding.op == first or is_files_op:
            calls, meant = _calls(context, ends[0].location, END, last), first
        else:
            continue
        yield from (Edit(finding.path, *call.span(2), meant) for call in calls)


def _calls(context: FixContext, where: Location, macro: str, name: str) -> Iterator[re.Match[str]]:
    return (call for call in on_line(context, _CALL, where) if call.groups() == (macro, name))
