"""All the definitions of a project, compared with each other and with generated files."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.omissions import Omission
from oppflow.core.socs import Soc, arch_folder, arch_of, distance
from oppflow.core.tree import Tree
from oppflow.core.wording import some
from oppflow.core.work import Work
from oppflow.opdef.outcome import DefinitionFile, DefinitionJob, Derived
from oppflow.opdef.rules import CPU_REPLACED, DEFINED_TWICE, DISAGREES
from oppflow.opdef.switches import Switches
from oppflow.opinfo.convert import Options
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.ops.layout import Role, folder_of, is_in
from oppflow.ops.sources import OpSources

_FIELDS_SHOWN = 8
_NEWER_FIELDS = {"coreType.value": "AiCore", "prebuildPattern.value": "Opaque"}
"""Defaults that op_build does not write in toolkits whose `version.info` says 7.2 to 7.6."""
_NO_SWITCHES = Switches()


class Definitions(Struct, frozen=True):
    entries: list[RenderedOpInfo]
    omitted: list[Omission]
    """An op that one file gives no entry is listed even if another file gives it one."""


def read_definitions(
    work: Work,
    sources: OpSources,
    paths: Sequence[str],
    generated: Sequence[RenderedOpInfo],
    options: Options,
    switches: Switches = _NO_SWITCHES,
) -> Definitions:
    """The entries that `paths` define, except those that `generated` already supplies."""
    jobs = {
        path: DefinitionJob(
            path,
            options,
            switches,
            sources.definitions[path].ops,
            sources.cmake_of(folder_of(path)).aclnn_kind(path),
        )
        for path in paths
    }
    outcomes = _outcomes(work, jobs)
    core: list[Derived] = []
    cpu: list[Derived] = []
    for path, outcome in outcomes.items():
        work.findings += outcome.findings
        (cpu if jobs[path].is_cpu else core).extend(outcome.ops)
    entries = _core_entries(work, core, generated) + _cpu_entries(work, cpu, generated)
    return Definitions(entries, list(_omissions(outcomes.values())))


def _core_entries(
    work: Work, ops: Sequence[Derived], generated: Sequence[RenderedOpInfo]
) -> list[RenderedOpInfo]:
    supplied: dict[str, dict[Soc | None, RenderedOpInfo]] = {}
    for entry in generated:
        if not entry.is_cpu:
            supplied.setdefault(entry.name, {})[entry.soc] = entry
    entries: dict[tuple[str, Soc | None], RenderedOpInfo] = {}
    defined: dict[tuple[str, str | None], Derived] = {}
    for op in _for_own_chips(ops):
        given = supplied.get(op.name, {})
        work.findings += _findings(op, given)
        if op.variants:
            first = defined.setdefault((op.name, arch_of(op.location.path)), op)
            work.findings += _repetition(op, first, entries)
        for variant in op.variants:
            for soc in variant.socs:
                entries[op.name, soc] = replace(variant.entry, soc=soc)
                if soc in given:
                    work.findings += _disagreement(given[soc], variant.entry)
    return [entry for entry in entries.values() if entry.soc not in supplied.get(entry.name, ())]


def _for_own_chips(ops: Sequence[Derived]) -> Iterator[Derived]:
    """Of an op's definitions in different arch folders, each SoC gets the one nearest to it."""
    namesakes: dict[str, list[Derived]] = {}
    for op in ops:
        namesakes.setdefault(op.name, []).append(op)
    for op in ops:
        rivals = namesakes[op.name]
        if len({arch_of(rival.location.path) for rival in rivals}) > 1:
            lost = {soc for soc in op.socs if not _is_nearest(op, rivals, soc)}
            variants = (
                replace(v, socs=[soc for soc in v.socs if soc not in lost]) for v in op.variants
            )
            op = replace(
                op,
                variants=[variant for variant in variants if variant.socs],
                faults=[finding for finding in op.faults if finding.soc not in lost],
                reviews=[finding for finding in op.reviews if finding.soc not in lost],
            )
        yield op


def _is_nearest(op: Derived, rivals: Sequence[Derived], soc: Soc | None) -> bool:
    arch = arch_folder(soc)
    least = min(distance(rival.location.path, arch) for rival in rivals if soc in rival.socs)
    return distance(op.location.path, arch) == least


def _cpu_entries(
    work: Work, ops: Sequence[Derived], generated: Sequence[RenderedOpInfo]
) -> list[RenderedOpInfo]:
    supplied = {entry.name: entry for entry in generated if entry.is_cpu}
    entries: dict[str, RenderedOpInfo] = {}
    for op in ops:
        given = supplied.get(op.name)
        work.findings += _findings(op, {None: given} if given else {})
        for variant in op.variants:
            first = entries.setdefault(op.name, variant.entry)
            # One file may include another that is read on its own too.
            if first.location != op.location:
                work.findings.append(_cpu_repetition(op, first.location))
            elif given and first is variant.entry:
                work.findings += _replacement(given, first)
    return [entry for name, entry in entries.items() if name not in supplied]


def read_file(tree: Tree, job: DefinitionJob) -> tuple[DefinitionFile, list[Finding]]:
    """The unit of work. It may run again with more configs, so its findings stay in its outcome."""
    # A run that finds everything in the cache never loads the evaluator.
    from oppflow.opdef.unit import outcome_of

    return outcome_of(tree, job), []


def _outcomes(work: Work, jobs: Mapping[str, DefinitionJob]) -> dict[str, DefinitionFile]:
    outcomes = work.map(read_file, jobs)
    configuring: dict[str, list[str]] = {}
    core = {path: outcome for path, outcome in outcomes.items() if not jobs[path].is_cpu}
    for path, outcome in core.items():
        for name in outcome.configures:
            configuring.setdefault(name, []).append(path)
    again = {}
    for path, outcome in core.items():
        if others := {other for op in outcome.ops for other in configuring.get(op.name, ())}:
            again[f"{path}#configs"] = replace(jobs[path], configuring=tuple(sorted(others)))
    redone = work.map(read_file, again) if again else {}
    return {path: redone.get(f"{path}#configs", outcome) for path, outcome in outcomes.items()}


def _omissions(outcomes: Collection[DefinitionFile]) -> Iterator[Omission]:
    omitted = [omission for outcome in outcomes for omission in outcome.omitted]
    yield from omitted
    named = {op.name for outcome in outcomes for op in outcome.ops} | {o.op for o in omitted}
    for outcome in outcomes:
        for name, where in outcome.configures.items():
            if name not in named:
                reason = "only REGISTER_OP_AICORE_CONFIG names it"
                yield Omission(name, reason, where.path, where.line)


def _findings(op: Derived, given: Mapping[Soc | None, RenderedOpInfo]) -> Iterator[Finding]:
    if op.unreadable and given:
        advice = "its generated op-info is used, and cannot be compared with the definition"
        yield replace(op.unreadable, severity=Severity.INFO, fatal=False, help=advice)
    elif op.unreadable:
        yield op.unreadable
    yield from op.faults
    # The generated entries have had their own review.
    is_covered = bool(given) and all(soc in given for soc in op.socs)
    yield from (f for f in op.reviews if not (f.soc in given if f.soc else is_covered))


def _repetition(
    op: Derived, first: Derived, entries: Mapping[tuple[str, Soc | None], RenderedOpInfo]
) -> Iterator[Finding]:
    # One file may include another that is read on its own too.
    taken = {soc: entry.location for soc in op.socs if (entry := entries.get((op.name, soc)))}
    shared = [soc for soc, where in taken.items() if soc is not None and where != op.location]
    other = taken[shared[0]] if shared else first.location
    if other != op.location:
        socs = quoted(", ".join(sorted(shared))) if shared else "other SoCs"
        message = f"{quoted(op.name)} is also defined, for {socs}, in {quoted(other.path, 300)}"
        severity = None if shared else Severity.WARNING
        yield DEFINED_TWICE.at(op.location, message, op=op.name, see=other, severity=severity)


def _cpu_repetition(op: Derived, first: Location) -> Finding:
    message = f"{quoted(op.name)} is already defined, for the CPU, in {quoted(first.path, 300)}"
    return DEFINED_TWICE.at(op.location, message, op=op.name, see=first, severity=Severity.WARNING)


def _replacement(given: RenderedOpInfo, derived: RenderedOpInfo) -> Iterator[Finding]:
    """A hand-written op is a second source even if it agrees. A generated one is only a copy."""
    if is_in(given.location.path, Role.CPU_KERNEL) and given.location.path.endswith(".json"):
        place = quoted(given.location.path, 300)
        message = f"{quoted(given.name)} is replaced by the hand-written op in {place}"
        yield CPU_REPLACED.at(derived.location, message, op=given.name, see=given.location)
    else:
        yield from _disagreement(given, derived)


def _disagreement(generated: RenderedOpInfo, derived: RenderedOpInfo) -> Iterator[Finding]:
    if generated.text == derived.text:
        return
    theirs, ours = _fields(generated), _fields(derived)
    if theirs.keys().isdisjoint(_NEWER_FIELDS):
        ours = {key: value for key, value in ours.items() if _NEWER_FIELDS.get(key) != value}
    if keys := sorted(key for key in theirs | ours if theirs.get(key) != ours.get(key)):
        listed = some([quoted(key) for key in keys], _FIELDS_SHOWN)
        place = quoted(derived.location.path, 300)
        message = f"{quoted(generated.name)} differs from its definition in {place}: {listed}"
        group = keys[0].partition(".")[0]
        where, see = generated.op().locate(group), derived.op().locate(group)
        yield DISAGREES.at(
            where,
            message,
            op=generated.name,
            soc=generated.soc,
            subject=derived.location.path,
            see=see,
        )


def _fields(entry: RenderedOpInfo) -> dict[str, str]:
    """The build adds `kernelSrc` afterwards, and an ini loses a value's outer spaces."""
    return {
        f"{group}.{field}": value.strip()
        for group, fields in entry.op().groups.items()
        if group != "kernelSrc"
        for field, value in fields.items()
    }
