"""The entries of `ascendc_config.json`, against the ops and SoCs of the project."""

from collections.abc import Iterator, Sequence

from oppflow.core.findings import Finding, Location, Severity, did_you_mean, quoted
from oppflow.core.rules import Rule
from oppflow.core.socs import KNOWN_SOCS, Soc, is_obsolete, successor
from oppflow.core.work import Work
from oppflow.kernelplan.shared_files import AscendcOp, ascendc_ops
from oppflow.ops.index import Op, OpIndex
from oppflow.ops.layout import Role, config_place

OPTIONS_DUPLICATE = Rule(
    "options-duplicate",
    Severity.WARNING,
    finds="Two entries of `ascendc_config.json` for one op and SoC.",
    why="The build joins their lines, and takes the last `auto_sync` and the first options.",
    fix="merge the entries, or take the SoC out of one",
)
OPTIONS_SOC = Rule(
    "options-soc",
    Severity.WARNING,
    finds="In an entry of `ascendc_config.json`: a SoC that is not the project's; options for a "
    "SoC outside its `compute_units`; or `auto_sync` false, while a SoC for which the op has a "
    "config folder is left out.",
    why="The build searches the file for lines with the op and the SoC. Without one, it compiles "
    "with `auto_sync` and no options.",
    fix="name the same SoCs in compute_units, compile_options and the op's definition",
)

Entries = Sequence[tuple[AscendcOp, Location]]


def check_shared_options(work: Work, index: OpIndex, supported: Sequence[Soc]) -> None:
    """Only for ops that the project defines: the file also lists those of other repositories."""
    by_op = ascendc_ops(work) or {}
    for op in index.ops:
        if op.is_defined and op.is_ai_core and (entries := by_op.get(op.type)):
            work.findings += _duplicates(op, entries)
            work.findings += _stray_socs(op, entries, supported)
            work.findings += _omitted_socs(op, entries, index, supported)


def _duplicates(op: Op, entries: Entries) -> Iterator[Finding]:
    first: dict[str, Location] = {}
    repeats = []
    for entry, where in entries:
        repeats += [(soc, where) for soc in entry.compute_units if soc in first]
        first = dict.fromkeys(entry.compute_units, where) | first
    if repeats:
        socs = list(dict.fromkeys(soc for soc, _ in repeats))
        message = f"{quoted(op.type)} has an earlier entry for {', '.join(map(quoted, socs))}"
        yield OPTIONS_DUPLICATE.at(
            repeats[0][1], message, op=op.type, parts=socs, see=first[socs[0]]
        )


def _stray_socs(op: Op, entries: Entries, supported: Sequence[Soc]) -> Iterator[Finding]:
    known = supported or KNOWN_SOCS
    for entry, where in entries:
        for soc in map(Soc, dict.fromkeys([*entry.compute_units, *entry.compile_options])):
            if soc not in known or is_obsolete(soc, supported):
                message = f"{quoted(soc)} is not a SoC of this project"
                new_name = successor(soc, supported)
                advice = f'rename it to "{new_name}"' if new_name else did_you_mean(soc, known)
            elif soc not in entry.compute_units:
                message = f"there are options for {quoted(soc)}, which compute_units lacks"
                advice = "add the SoC to compute_units, or remove its options"
            else:
                continue
            see = next((info.location for info in op.op_info.values()), None)
            yield OPTIONS_SOC.at(where, message, op=op.type, subject=soc, see=see, help=advice)


def _omitted_socs(
    op: Op, entries: Entries, index: OpIndex, supported: Sequence[Soc]
) -> Iterator[Finding]:
    where = next((where for entry, where in entries if entry.auto_sync is False), None)
    if where is None or not op.owns_folder:
        return
    named = {soc for entry, _ in entries for soc in (*entry.compute_units, *entry.compile_options)}
    places = map(config_place, index.files(op).get(Role.CONFIG, ()))
    cmake = index.sources.cmake_of(op.folder)
    for soc in sorted({place[1] for place in places if place} - named):
        if soc in op.op_info and not (cmake.kernel_sources(soc) or is_obsolete(soc, supported)):
            yield OPTIONS_SOC.at(
                where,
                "auto_sync is false here, but stays on for a SoC that compute_units leaves out",
                op=op.type,
                soc=soc,
                see=op.op_info[soc].location,
                help="add the SoC to compute_units; if it needs auto_sync, give it an entry too",
            )
