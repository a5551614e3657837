"""A kernel's declared template arguments, against its entry, its selections and the host."""

import re
from collections.abc import Iterator
from contextlib import suppress

from oppflow.checks.base import CheckedOp, NotChecked, check
from oppflow.checks.code_search import calls_in, items_of
from oppflow.checks.host_code import HostCode
from oppflow.checks.kernel import KernelCode, kernel_check, kernels
from oppflow.checks.kernel_templates import DECLARATION, TemplateDeclaration, template_declaration
from oppflow.checks.kernel_text import IncludedFiles, KernelText
from oppflow.checks.remembered import remembered
from oppflow.checks.source_file import UNDECIDED
from oppflow.core.findings import Finding, InputError, Location, Severity, quoted, subject_of
from oppflow.core.rules import Rule
from oppflow.cpp.scan import KernelBuild

TEMPLATE_ARGUMENTS = Rule(
    "template-arguments",
    Severity.ERROR,
    finds="A kernel entry whose template parameters are not as many as `ASCENDC_TPL_ARGS_DECL` "
    "declares, or an `ASCENDC_TPL_ARGS_SEL` that omits a declared argument. It is a warning if "
    "host code passes another number to `GET_TPL_TILING_KEY` or `ASCENDC_TPL_SEL_PARAM`.",
    why="The kernel does not compile. On the host, extra values are ignored and missing ones "
    "count as 0, or else encoding the key fails.",
    fix="give each declared template argument once, in the order of the declaration",
)

_SELECTION = re.compile(r"ASCENDC_TPL_ARGS_SEL(?<!\wASCENDC_TPL_ARGS_SEL)\b")
_SELECTED = re.compile(r"ASCENDC_TPL_\w{1,40}_SEL\s*+\(\s*+(\w++)")
_PLAIN_ITEM = re.compile(r"ASCENDC_TPL_\w{1,40}_SEL\s*+\([^()#]*+\)")
_TEMPLATE_COMMA = re.compile(r"<[^<>()]*,[^<>()]*>")
_ENCODERS = {"GET_TPL_TILING_KEY": 0, "ASCENDC_TPL_SEL_PARAM": 1}
"""The number of arguments that each takes before the template arguments."""


@kernel_check
def kernel_templates(kernel: KernelCode) -> Iterator[Finding | NotChecked]:
    if declared := template_declaration(kernel.text):
        yield from _entry(kernel, declared)
        yield from _selections(kernel.text, declared)


def _entry(kernel: KernelCode, declared: TemplateDeclaration) -> Iterator[Finding | NotChecked]:
    count = len(declared.names)
    lists = [entry.template_parameters for entry in kernel.entries]
    if not lists or any(each and _accepts(each, count) for each in lists):
        return
    # The compiler ignores a declaration that comes without selections.
    is_used = any(is_certain for _, _, is_certain in kernel.text.calls("ASCENDC_TPL_SEL"))
    if None in lists or not (declared.is_certain and is_used):
        yield NotChecked(TEMPLATE_ARGUMENTS.name, "macros or conditions hide the entry's template")
        return
    yield TEMPLATE_ARGUMENTS.at(
        kernel.entries[0].location,
        f"{quoted(kernel.function)} has {len(lists[0] or ())} template parameters, but "
        f"{DECLARATION} declares {_listed(declared)}",
        subject=kernel.function,
        see=declared.location,
    )


def _accepts(parameters: list[str], count: int) -> bool:
    required = sum("=" not in each and "..." not in each for each in parameters)
    return required <= count and (count <= len(parameters) or "..." in parameters[-1])


def _selections(text: KernelText, declared: TemplateDeclaration) -> Iterator[Finding | NotChecked]:
    for listed, where, is_certain in text.calls("ASCENDC_TPL_SEL"):
        # The compiler reads the items as one flat list, wherever a selection's bracket closes.
        first, *written = _SELECTION.split(listed)
        if not first.strip() and all({*declared.names} <= {*_SELECTED.findall(s)} for s in written):
            continue
        expanded = _SELECTION.split(text.expand(listed))[1:]
        spelled = {name: text.expand(name) for name in declared.names} if expanded else {}
        for number, selection in enumerate(expanded):
            given = _SELECTED.findall(selection)
            if not (omitted := [name for name in declared.names if spelled[name] not in given]):
                continue
            is_plain = not _PLAIN_ITEM.sub("", selection).strip("(), ")
            if not (is_plain and is_certain and declared.is_certain):
                yield NotChecked(TEMPLATE_ARGUMENTS.name, "macros or conditions hide a selection")
            else:
                before = [first, *written[:number]] if len(written) == len(expanded) else []
                yield TEMPLATE_ARGUMENTS.at(
                    Location(where.path, where.line + "".join(before).count("\n")),
                    f"an ASCENDC_TPL_ARGS_SEL omits {quoted(', '.join(omitted), 400)}",
                    subject=subject_of("ASCENDC_TPL_ARGS_SEL", *omitted),
                    see=declared.location,
                )


@check
def host_templates(op: CheckedOp) -> Iterator[Finding | NotChecked]:
    counts = set()
    for kernel in op.read(kernels):
        # `kernel_templates` counts a declaration that cannot be read as not checked.
        with suppress(InputError):
            if declared := template_declaration(kernel.text):
                counts.add(len(declared.names))
    for encoder, skipped in _ENCODERS.items() if counts else ():
        for file in op.read(HostCode).holding(encoder):
            for offset, listed in calls_in(file.code, encoder):
                # Following the host's includes is slow, and needless for a call that fits.
                if counts != {len(items_of(listed)) - skipped}:
                    yield from _encoding(op, encoder, listed, file.locate(offset))


def _encoding(
    op: CheckedOp, encoder: str, listed: str, where: Location
) -> Iterator[Finding | NotChecked]:
    text = _with_includes(op, where.path)
    declared, listed = template_declaration(text), text.expand(listed)
    if not declared or UNDECIDED in listed or "..." in listed or _TEMPLATE_COMMA.search(listed):
        yield NotChecked(TEMPLATE_ARGUMENTS.name, f"{where}: the arguments cannot be counted")
    elif (count := len(items_of(listed)) - _ENCODERS[encoder]) != len(declared.names):
        yield TEMPLATE_ARGUMENTS.at(
            where,
            f"{encoder} passes {count} values, but {DECLARATION} declares {_listed(declared)}",
            subject=encoder,
            see=declared.location,
            severity=Severity.WARNING,
        )


@remembered
def _with_includes(op: CheckedOp, host_file: str) -> KernelText:
    """A host file gets the declaration by including a header of the kernel."""
    return KernelText(IncludedFiles(op.source, host_file), KernelBuild(None))


def _listed(declared: TemplateDeclaration) -> str:
    return f"{len(declared.names)}: {quoted(', '.join(declared.names), 400)}"
