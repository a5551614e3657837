"""Read op-info files and definitions, check them and the binary configs, and merge the ops."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from oppflow.checks.project import check_ops
from oppflow.core.findings import Finding, Location, Severity, did_you_mean, quoted
from oppflow.core.omissions import Omission
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc, soc_label, soc_of
from oppflow.core.wording import counted
from oppflow.opinfo.convert import OpInfoFile, Options, convert_file, member_of, merge
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.ops.layout import is_source_file
from oppflow.pipeline.steps.accounting import NamedOp, account, is_packaged
from oppflow.pipeline.steps.staged import carry_package, check_libraries, find_package
from oppflow.pipeline.steps.state import ConvertResult, Results, wanted_by
from oppflow.publish.selection import Contents
from oppflow.vendors.kinds import Kind
from oppflow.vendors.leftovers import NOT_BUILT
from oppflow.vendors.runtime_files import soc_read_for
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
GENERATED_STALE = Rule(
    "generated-op-stale",
    Severity.WARNING,
    finds="An op that only a generated ini under `autogen/` declares, in a project that has "
    "definitions.",
    why="It is packaged, but is probably left from before the op was renamed or deleted.",
    fix="delete the build folder, or build the project again",
)

_VECTOR_CORE = re.compile(r"(?:^|/)op_info_cfg[./]vector_core/")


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

        configured = check_configs(work, configs, key_inis, index, earlier.discover.socs.supported)
        explained += misnamed_ops(work.findings)
    if index.sources.definitions and not vendor.only:
        from oppflow.checks.shared_options import check_shared_options

        check_shared_options(work, index, earlier.discover.socs.supported)
    not_checked = check_ops(work, index, is_wanted, earlier.discover.socs.supported)
    work.findings += _soc_faults(earlier, op_info, is_complete=is_complete)
    if is_complete:
        work.findings += _stale(earlier, op_info)
    explained += earlier.discover.unbuilt_ops
    result = ConvertResult(
        [kernel for config in configured for kernel in config.listed],
        is_complete,
        not_checked,
        index=index,
        contents=_contents(earlier, op_info),
        summary=counted(
            (len({info.name for info in op_info}), "op"),
            (len({info.soc for info in op_info if info.soc}), "SoC"),
            (len(configs), "binary config"),
        ),
    )
    result = _with_built_files(replace(earlier, convert=result), work)
    if not vendor.only:
        shipped = result.package.op_info if result.package else op_info
        work.findings += _missing(vendor.config.required_ops, shipped)
    named = [
        NamedOp(op, Location(path), "an OP_ADD that is never compiled")
        for path, mentions in index.sources.definitions.items()
        for op in mentions.added
    ]
    named += [NamedOp(config.op_type, config.location, "a binary config") for config in configured]
    omitted = account(replace(earlier, convert=result), work, explained, named)
    return replace(result, omitted=result.omitted + omitted)


def _with_built_files(results: Results, work: CachedWork) -> ConvertResult:
    """Check an installed vendor's libraries, or ship the package that a project has staged."""
    discovered, result = results.discover, results.convert
    if discovered.installed and not wanted_by(results.vendor):
        check_libraries(work, "", results.index.op_info, discovered.inventory.carried)
    if not (folder := find_package(results, work)):
        return result
    carried = carry_package(results, work, folder)
    # Nothing else of the package is kept, so the sources' op-info goes too.
    return replace(
        result,
        contents=carried.contents,
        package=carried.package,
        omitted=carried.omitted,
        notes=result.notes + carried.notes,
        summary=result.summary or carried.summary,
    )


def _read_op_info(
    earlier: Results, work: CachedWork
) -> tuple[list[RenderedOpInfo], list[Omission]]:
    """The merged op-info of files and definitions, and the ops that are not packaged."""
    vendor, sources = earlier.vendor, earlier.index.sources
    options = Options(vendor.profile, tuple(vendor.config.kernel_libraries), package=True)
    is_installed_json = partial(_is_installed_json, earlier)
    files = {
        path: OpInfoFile(
            path,
            soc_read_for(path) or soc_of(f"{vendor.root}/{path}") or vendor.soc,
            replace(options, package=not is_installed_json(path)),
        )
        # Of two declarations the last counts, and an installed file must keep its bytes.
        for path in sorted(earlier.discover.inventory.of(Kind.OP_INFO), key=is_installed_json)
    }
    op_info, omitted = [], []
    for path, converted in work.map(convert_file, files).items():
        if _VECTOR_CORE.search(f"{vendor.root}/{path}"):
            reason = "the template's build converts no vector-core op-info"
            omitted += [Omission(info.name, reason, path, info.location.line) for info in converted]
            work.findings.append(NOT_BUILT.at(Location(path), f"the file is left out: {reason}"))
            continue
        op_info += converted
        without_soc = [info for info in converted if not is_packaged(info)]
        reason = "the SoC of its op-info file is not known"
        omitted += [Omission(info.name, reason, path, info.location.line) for info in without_soc]
        if without_soc and path not in vendor.only:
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


def _is_installed_json(earlier: Results, path: str) -> bool:
    """Such a file keeps its name, and its bytes too unless an op is added or left out."""
    return earlier.discover.installed and path.lower().endswith(".json")


def _contents(earlier: Results, op_info: list[RenderedOpInfo]) -> Contents:
    members, rewritten = [], set()
    for info in filter(is_packaged, op_info):
        member = member_of(info)
        if _is_installed_json(earlier, info.location.path):
            member = replace(member, path=info.location.path)
        else:
            rewritten.add(member.path)
        members.append(member)
    return Contents.of(earlier.folder(), members=members, superseded=rewritten)


def _soc_faults(
    earlier: Results, op_info: list[RenderedOpInfo], *, is_complete: bool
) -> Iterator[Finding]:
    vendor, socs = earlier.vendor, earlier.discover.socs
    placed = {(info.soc, info.location.path): info for info in reversed(op_info) if info.soc}
    for (soc, path), info in placed.items():
        if is_source_file(path):
            yield from socs.check_name(soc, info.location, info.name)
        else:
            yield from socs.check_name(soc, Location(path))
    if placed and is_complete and not (wanted_by(vendor) or vendor.config.compute_units):
        yield from socs.check_requested(soc for soc, _ in placed)


def _stale(earlier: Results, op_info: list[RenderedOpInfo]) -> Iterator[Finding]:
    definitions = earlier.index.sources.definitions.values()
    # A definition whose op has no known name could be that of any op.
    if not definitions or not all(mentions.ops for mentions in definitions):
        return
    generated = [info for info in op_info if "/autogen/" in f"/{info.location.path}"]
    declared = {op for mentions in definitions for op in mentions.added}
    for info in generated:
        if info.name not in declared and not info.is_cpu:
            message = f"{quoted(info.name)} is in this generated file, but no source defines it"
            yield GENERATED_STALE.at(info.location, message, op=info.name, soc=info.soc)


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
