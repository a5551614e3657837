"""The tiling headers of a whole project, from its sources."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.rules import LIMIT_EXCEEDED, Rule
from oppflow.core.socs import arch_folder
from oppflow.core.work import Work
from oppflow.tiling.choose import OpJob, SocGroup, make_headers
from oppflow.tiling.host.registrations import Registrations
from oppflow.tiling.host.survey import Search, Survey, survey_folder
from oppflow.tiling.places import Op, Places, by_folder, folder_of
from oppflow.tiling.targets import Headers, Names, Summary, Target

__all__ = ["Headers", "Project", "Summary", "Target", "headers_from_sources"]

# Of a project's own macros that define or register structs.
MAX_DECLARING_MACROS = 200
MAX_DECLARING_DEPTH = 8

UNUSED_INVALID = Rule(
    "tiling-unused-struct-invalid",
    Severity.WARNING,
    finds="A tiling struct that cannot be read, and that no header needs.",
    why="It becomes an error as soon as an op registers or nests it.",
    fix="correct the struct, or delete it",
)


def headers_from_sources(
    work: Work, paths: Sequence[str], targets: Sequence[Target], within: Sequence[str] = ()
) -> Headers:
    """`paths` are all the project's C++ files. Ops that no target names come under "any".

    `within` narrows the ops to those of some folders or files.
    """
    files = by_folder(paths)
    if within:
        start = len(work.findings)
        nearby = {folder: files[folder] for folder in filter(_overlapping(within), files)}
        headers = Project(work, nearby, targets).headers(within)
        if len(work.findings) == start or len(nearby) == len(files):
            return headers
        # What is missing here may be registered or defined in another op's folder.
        del work.findings[start:]
    return Project(work, files, targets).headers(within)


class Project:
    """Surveys every folder, because an op's structs may be defined and registered in any."""

    def __init__(self, work: Work, files: dict[str, list[str]], targets: Sequence[Target]) -> None:
        self._work = work
        self._surveys = _survey(work, files)
        added = defaultdict(list)
        for survey in self._surveys.values():
            for op_type, path in survey.ops.items():
                added[op_type].append(path)
        op_types = {*added, *(target.op_type for target in targets)}
        self._registry = Registrations(self._surveys.values(), op_types)
        self.places = Places(files, targets, dict(added), self._registry.files())

    def headers(self, within: Sequence[str] = ()) -> Headers:
        names, jobs, is_wanted = Names(), {}, _overlapping(within)
        needed: set[Finding] = set()
        for op in self.places.ops:
            job = self.job(op, names.claim(*self.places.names(op)))
            needed.update(fault for group in job.groups for fault in group.registered.faults())
            if any(map(is_wanted, _places_of(op, job))):
                jobs[f"{op.source}#{op.type}"] = job
        faults = (*self.faults(), *self._unused_faults(needed))
        self._work.findings += [fault for fault in faults if is_wanted(fault.path)]
        made = self._work.map(make_headers, jobs).values()
        return Headers(
            [output for headers in made for output in headers.outputs],
            [layout for headers in made for layout in headers.layouts],
        )

    def job(self, op: Op, name: str) -> OpJob:
        by_arch: dict[str | None, list[tuple[str | None, str | None]]] = defaultdict(list)
        for soc, kernel_file in op.kernel_files.items():
            by_arch[arch_folder(soc)].append((soc, kernel_file))
        groups: list[SocGroup] = []
        for arch, kernel_files in by_arch.items():
            registered = self._registry.structs_of(op.type, arch)
            if same := next((group for group in groups if group.registered == registered), None):
                same.kernel_files.extend(kernel_files)
            else:
                groups.append(SocGroup(registered, kernel_files))
        survey = self._surveys.get(op.folder or ".", Survey())
        entries = self.places.entries(op, name)
        return OpJob(op.type, name, op.folder or "", entries, survey.headers_choose, groups)

    def faults(self) -> Iterable[Finding]:
        """Those that no registration leads to. They count against the op whose folder it is."""
        for survey in self._surveys.values():
            for fault in survey.faults:
                residents = self.places.residents.get(folder_of(fault.path), ())
                yield replace(fault, op=next((op.type for op in residents if op.owns_folder), None))

    def _unused_faults(self, needed: set[Finding]) -> Iterable[Finding]:
        files = (declared for survey in self._surveys.values() for declared in survey.declared)
        broken = {s.fault: s.name for file in files for s in file.definitions if s.fault}
        for fault, name in broken.items():
            if fault not in needed:
                message = f"{quoted(name)} cannot be read: {fault.message}"
                yield UNUSED_INVALID.at(fault.location, message)


def _survey(work: Work, files: dict[str, list[str]]) -> dict[str, Survey]:
    """Again whenever it learns of macros, since their users do not name the toolkit's."""
    macros: list[str] = []
    for _ in range(MAX_DECLARING_DEPTH + 1):
        jobs = {folder or ".": Search(paths, macros) for folder, paths in files.items()}
        surveys = work.map(survey_folder, jobs)
        new = {macro: path for survey in surveys.values() for macro, path in survey.macros.items()}
        if not new:
            return surveys
        macros = sorted({*macros, *new})
        if len(macros) > MAX_DECLARING_MACROS:
            break
    message = (
        f"more than {MAX_DECLARING_MACROS} macros declare tiling data, "
        f"or they nest more than {MAX_DECLARING_DEPTH} deep"
    )
    work.findings.append(LIMIT_EXCEEDED.at(Location(min(new.values())), message))
    return surveys


def _places_of(op: Op, job: OpJob) -> Iterable[str]:
    """Where an op lies. A struct that it borrows counts only if that is at fault."""
    own_folder = op.folder if op.owns_folder else None
    yield op.source if own_folder is None else own_folder
    yield from job.entries
    for group in job.groups:
        for struct in group.registered.definitions.values():
            if struct.fault or (
                own_folder is None and folder_of(struct.location.path) == op.folder
            ):
                yield struct.location.path
        if group.registered.fault:
            yield group.registered.fault.path


def _overlapping(places: Sequence[str]) -> Callable[[str], bool]:
    """Tells whether a path lies inside one of `places`, or one of them inside it."""
    if not places:
        return lambda path: True
    lineages = list(map(_lineage, places))
    exactly = {lineage[-1] for lineage in lineages}
    above = {folder for lineage in lineages for folder in lineage}
    return lambda path: (own := _lineage(path))[-1] in above or not exactly.isdisjoint(own)


def _lineage(path: str) -> list[str]:
    """The root, each folder on the way, and the path itself."""
    parts = (f"{part}/" for part in path.split("/") if part not in ("", "."))
    return list(accumulate(parts, initial=""))
