"""Read op-info files and definitions, check them and the binary configs, and merge the ops."""

from collections.abc import Iterator

from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, did_you_mean, quoted
from oppflow.core.rules import Rule
from oppflow.core.socs import CPU, soc_of
from oppflow.opinfo.convert import OpInfoFile, Options, convert_file, member_of, merge
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.pipeline.steps.state import Known, tally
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


def run(known: Known, work: CachedWork) -> str:
    vendor, inventory = known.vendor, known.inventory
    options = Options(vendor.profile, tuple(vendor.config.kernel_libraries), package=True)
    sources = {
        path: OpInfoFile(
            path,
            soc_of(f"{vendor.root}/{path}") or vendor.soc,
            replace(options, package=not _is_finished(known, path)),
        )
        # Of two declarations the last counts, and a finished file is to keep its bytes.
        for path in sorted(inventory.of(Kind.OP_INFO), key=lambda path: _is_finished(known, path))
    }
    entries = []
    for path, converted in work.map(convert_file, sources).items():
        entries += converted
        if path not in vendor.only and not all(map(_has_a_place, converted)):
            work.findings.append(SOC_UNKNOWN.at(Location(path), "the file's SoC is not known"))
    if definitions := inventory.of(Kind.DEFINITION):
        from oppflow.opdef.project import read_definitions
        from oppflow.opdef.switches import Switches

        switches = Switches(tuple(vendor.config.compute_units), vendor.config.source_package)
        entries += read_definitions(work, definitions, entries, options, switches).entries
    known.entries, clashes = merge(entries, options)
    work.findings += clashes

    configs, key_inis = inventory.of(Kind.BINARY_CONFIG), inventory.of(Kind.KEY_INI)
    if configs or key_inis or definitions:
        from oppflow.binconfig.project import check_configs

        known.listed = check_configs(work, configs, key_inis, known.entries)
    if not vendor.only:
        work.findings += _missing(vendor.config.required_ops, known.entries)
    _add_to_package(known)
    return tally(
        (len({entry.name for entry in known.entries}), "op"),
        (len({entry.soc for entry in known.entries if entry.soc}), "SoC"),
        (len(configs), "binary config"),
    )


def _has_a_place(entry: RenderedOpInfo) -> bool:
    return entry.is_cpu or entry.soc is not None


def _is_finished(known: Known, path: str) -> bool:
    """Such a file keeps its name, and its bytes too unless an op is added or left out."""
    return known.installed and path.lower().endswith(".json")


def _add_to_package(known: Known) -> None:
    members, rewritten = [], set()
    for entry in filter(_has_a_place, known.entries):
        member = member_of(entry)
        if _is_finished(known, entry.location.path):
            member = replace(member, path=entry.location.path)
        else:
            rewritten.add(member.path)
        members.append(member)
    for path in rewritten:
        known.contents.files.pop(f"{known.folder()}/{path}", None)
    known.contents.add_members(known.folder(), members)


def _missing(required: dict[str, list[str]], entries: list[RenderedOpInfo]) -> Iterator[Finding]:
    for soc, ops in required.items():
        shipped = {entry.name for entry in entries if (entry.soc or CPU) == soc}
        for op in ops:
            if op not in shipped:
                elsewhere = next((entry for entry in entries if entry.name == op), None)
                yield REQUIRED_OP_MISSING.at(
                    elsewhere.location if elsewhere else Location("."),
                    f"{quoted(op)} is required for {quoted(soc)}, but is not declared for it",
                    op=op,
                    soc=soc,
                    help="" if elsewhere else did_you_mean(op, shipped),
                )
