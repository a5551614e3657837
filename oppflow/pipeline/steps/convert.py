"""Read op-info files and definitions, check them and the binary configs, and merge the ops."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, did_you_mean, quoted
from oppflow.core.omissions import Omission
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc, soc_label, soc_of
from oppflow.opinfo.convert import OpInfoFile, Options, convert_file, member_of, merge
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.pipeline.steps.accounting import NamedOp, account, is_packaged
from oppflow.pipeline.steps.state import ConvertResult, Results, tally, wanted_by
from oppflow.publish.selection import Contents
from oppflow.vendors.kinds import Kind
from oppflow.work.cached_work import CachedWork

SOC_UNKNOWN = Rule(
    "soc-unknown",
    Severity.ERROR,
    finds="An AI Core op-info file or a folder of kernels whose name and place give no SoC.",
    why="Neither names its SoC inside, and the package files both under it.",
    fix="put it in a folder named for the SoC (ai_core/ascend910b/ for an ini), "
    "or give one --soc, or set the vendor's soc",
    fatal=True,
)
REQUIRED_OP_MISSING = Rule(
    "required-op-missing",
    Severity.ERROR,
    finds="An op that the vendor's `required_ops` lists for a SoC, and nothing declares there.",
    why="The package would ship without it.",
    fix="declare the op for this SoC, or take it off required_ops",
)


def run(earlier: Results, work: CachedWork) -> ConvertResult:
    vendor, inventory = earlier.vendor, earlier.discover.inventory
    op_info, explained = _read_op_info(earlier, work)
    index = earlier.index.with_op_info(op_info)
    is_wanted = wanted_by(vendor) or (lambda path: True)
    faults = (settings.fault for settings in index.sources.cmake.values() if settings.fault)
    is_complete = not any(finding.fatal and not finding.op for finding in work.findings)
    work.findings += [index.attributed(fault) for fault in faults if is_wanted(fault.path)]

    configs, key_inis = inventory.of(Kind.BINARY_CONFIG), inventory.of(Kind.KEY_INI)
    configured = []
    if configs or key_inis or index.sources.definitions:
        from oppflow.binconfig.project import check_configs, misnamed_ops

        configured = check_configs(work, configs, key_inis, index)
        explained += misnamed_ops(work.findings)
    if not vendor.only:
        work.findings += _missing(vendor.config.required_ops, op_info)
    result = ConvertResult(
        [kernel for config in configured for kernel in config.listed],
        is_complete,
        index=index,
        contents=_contents(earlier, op_info),
        summary=tally(
            (len({info.name for info in op_info}), "op"),
            (len({info.soc for info in op_info if info.soc}), "SoC"),
            (len(configs), "binary config"),
        ),
    )
    named = [
        NamedOp(op, Location(path), "an OP_ADD that is never compiled")
        for path, mentions in index.sources.definitions.items()
        for op in mentions.added
    ]
    named += [NamedOp(config.op_type, config.location, "a binary config") for config in configured]
    omitted = account(replace(earlier, convert=result), work, explained, named)
    return replace(result, omitted=omitted)


def _read_op_info(
    earlier: Results, work: CachedWork
) -> tuple[list[RenderedOpInfo], list[Omission]]:
    """From files and from definitions, merged; and the ops of either that get no place."""
    vendor, sources = earlier.vendor, earlier.index.sources
    options = Options(vendor.profile, tuple(vendor.config.kernel_libraries), package=True)
    is_finished = partial(_is_finished, earlier)
    files = {
        path: OpInfoFile(
            path,
            soc_of(f"{vendor.root}/{path}") or vendor.soc,
            replace(options, package=not is_finished(path)),
        )
        # Of two declarations the last counts, and a finished file is to keep its bytes.
        for path in sorted(earlier.discover.inventory.of(Kind.OP_INFO), key=is_finished)
    }
    op_info, omitted = [], []
    for path, converted in work.map(convert_file, files).items():
        op_info += converted
        homeless = [info for info in converted if not is_packaged(info)]
        reason = "the SoC of its op-info file is not known"
        omitted += [Omission(info.name, reason, path, info.location.line) for info in homeless]
        if homeless and path not in vendor.only:
            work.findings.append(SOC_UNKNOWN.at(Location(path), "the file's SoC is not known"))
    if paths := list(filter(wanted_by(vendor), sources.definition_files)):
        from oppflow.opdef.project import read_definitions
        from oppflow.opdef.switches import Switches

        switches = Switches(tuple(vendor.config.compute_units), vendor.config.source_package)
        defined = read_definitions(work, sources, paths, op_info, options, switches)
        op_info += defined.entries
        omitted += defined.omitted
    op_info, clashes = merge(op_info, options)
    work.findings += clashes
    return op_info, omitted


def _is_finished(earlier: Results, path: str) -> bool:
    """Such a file keeps its name, and its bytes too unless an op is added or left out."""
    return earlier.discover.installed and path.lower().endswith(".json")


def _contents(earlier: Results, op_info: list[RenderedOpInfo]) -> Contents:
    members, rewritten = [], set()
    for info in filter(is_packaged, op_info):
        member = member_of(info)
        if _is_finished(earlier, info.location.path):
            member = replace(member, path=info.location.path)
        else:
            rewritten.add(member.path)
        members.append(member)
    return Contents.of(earlier.folder(), members=members, superseded=rewritten)


def _missing(required: dict[str, list[str]], entries: list[RenderedOpInfo]) -> Iterator[Finding]:
    for label, ops in required.items():
        shipped = {e.name for e in entries if soc_label(e.soc, is_cpu=not e.soc) == label}
        for op in ops:
            if op not in shipped:
                elsewhere = next((entry for entry in entries if entry.name == op), None)
                yield REQUIRED_OP_MISSING.at(
                    elsewhere.location if elsewhere else Location("."),
                    f"{quoted(op)} is required for {quoted(label)}, but is not declared for it",
                    op=op,
                    # Even the label of CPU ops: None would count against the op on every SoC.
                    soc=Soc(label),
                    help="" if elsewhere else did_you_mean(op, shipped),
                )
