"""Faults that a prototype's header has by itself, or by its name."""

import posixpath
from collections.abc import Iterator

from oppflow.checks.base import CheckedOp, check
from oppflow.checks.prototype import DTYPES, END, START, Clause, Prototype, read_prototypes
from oppflow.core.findings import Finding, Location, Severity, quoted, subject_of
from oppflow.core.rules import Rule
from oppflow.core.types import intended_type

PROTO_MALFORMED = Rule(
    "proto-malformed",
    Severity.WARNING,
    finds=f"A prototype that lists a `DT_` name which is no dtype. It is an error if `{END}` is "
    f"missing, or names another op than `{START}`. `DT_FLOAT32` alone is info.",
    why="The list of dtypes is kept as text, so the name compiles and means nothing. The merged "
    "header omits a prototype that does not end under its own name.",
    fix="use a member of ge::DataType, such as DT_BF16",
)
PROTO_WRONG_OP = Rule(
    "proto-wrong-op",
    Severity.WARNING,
    finds="An op's `<name>_proto.h` that registers none of the ops which its folder defines, or "
    f"a `*_proto.h` with a second `{START}`.",
    why="The merged header takes only the first prototype of each such file, so graphs cannot "
    "use the op.",
    fix="give each op a prototype of its own name, in a file of its own",
)

_SUFFIX = "_proto.h"


def _to_report(op: CheckedOp) -> list[Prototype]:
    """The ops of one folder see the same files, and only one of them may report a fault."""
    return [
        prototype
        for prototype in op.read(read_prototypes)
        if prototype.name == op.type
        or (
            prototype.name not in op.facts.folder_ops
            and (op.facts.op.owns_folder or _is_named_after(op, prototype))
        )
    ]


def _is_named_after(op: CheckedOp, prototype: Prototype) -> bool:
    return posixpath.basename(prototype.location.path) == op.facts.op.name + _SUFFIX


def unknown_dtypes(clause: Clause) -> list[str]:
    listed = clause.rest if clause.lists_dtypes else []
    return [token for token in listed if token.startswith("DT_") and token not in DTYPES]


@check
def prototype_dtype_names(op: CheckedOp) -> Iterator[Finding]:
    by_file: dict[str, dict[str, Location]] = {}
    for prototype in _to_report(op):
        for clause in prototype.clauses:
            for name in unknown_dtypes(clause):
                by_file.setdefault(clause.location.path, {}).setdefault(name, clause.location)
    for names in by_file.values():
        hints = [f"{meant} for {name}" for name in names if (meant := intended_type(name, DTYPES))]
        # Dozens of CANN's own prototypes spell DT_FLOAT this way, and it misleads nobody.
        misleading = [where for name, where in names.items() if name != "DT_FLOAT32"]
        yield PROTO_MALFORMED.at(
            min(misleading or names.values()),
            f"the prototype names dtypes that do not exist: {quoted(', '.join(names), 400)}",
            parts=names,
            help=f"write {', '.join(hints)}" if len(hints) == len(names) else "",
            severity=None if misleading else Severity.INFO,
        )


@check
def prototype_end(op: CheckedOp) -> Iterator[Finding]:
    for prototype in _to_report(op):
        start, name = prototype.location, quoted(prototype.name)
        end = next((clause for clause in prototype.clauses if clause.macro == END), None)
        if end and end.name != prototype.name:
            message = f"the prototype of {name} ends as {quoted(end.name)}"
        elif not end and END not in op.source(start.path).text:
            message = f"the prototype of {name} has no {END}"
        else:
            continue
        yield PROTO_MALFORMED.at(
            end.location if end else start,
            message,
            subject=subject_of(prototype.name, END),
            see=start if end else None,
            help=f"end it with .{END} and the name {name}",
            severity=Severity.ERROR if start.path.endswith(_SUFFIX) else Severity.WARNING,
        )


@check
def prototype_op(op: CheckedOp) -> Iterator[Finding]:
    by_file: dict[str, list[Prototype]] = {}
    for prototype in op.read(read_prototypes):
        if prototype.location.path.endswith(_SUFFIX):
            by_file.setdefault(prototype.location.path, []).append(prototype)
    for first, *later in by_file.values():
        names = {prototype.name for prototype in (first, *later)}
        is_named = _is_named_after(op, first)
        if is_named and op.facts.op.is_defined and names.isdisjoint(op.facts.folder_ops):
            yield PROTO_WRONG_OP.at(
                first.location,
                f"this file registers {quoted(first.name)}, but the op is {quoted(op.type)}",
                subject=first.name,
                see=Location(op.facts.op.source),
            )
        # Two of one name are the branches of an `#if`.
        lost = {each.name: each.location for each in reversed(later) if each.name != first.name}
        if lost and (is_named or op.facts.op.owns_folder):
            yield PROTO_WRONG_OP.at(
                min(lost.values()),
                f"only the file's first prototype, {quoted(first.name)}, is merged; "
                f"{quoted(', '.join(sorted(lost)), 400)} is left out",
                parts=lost,
                see=first.location,
            )
