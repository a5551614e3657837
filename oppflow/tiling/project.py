"""The tiling headers of a whole project, from its sources."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from oppflow.core.findings import Finding, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc, arch_folder
from oppflow.core.work import Work
from oppflow.ops.index import Op, OpIndex
from oppflow.ops.kernel_entry import kernel_entry
from oppflow.ops.layout import Role
from oppflow.tiling.choose import OpJob, SocGroup, make_headers
from oppflow.tiling.header import Headers
from oppflow.tiling.host.registrations import Registrations
from oppflow.tiling.host.survey import Survey, survey_project

UNUSED_INVALID = Rule(
    "tiling-unused-struct-invalid",
    Severity.WARNING,
    finds="A tiling struct that cannot be read, and that no header needs.",
    why="It becomes an error as soon as an op registers or nests it.",
    fix="correct the struct, or delete it",
)


class Project:
    """Surveys every folder, because an op's structs may be defined and registered in any."""

    def __init__(self, work: Work, index: OpIndex) -> None:
        self._work = work
        sources = index.sources
        self._surveys = survey_project(work, sources.cpp, sources.includers, sources.tiling_files)
        self._registrations = Registrations(self._surveys.values(), {op.type for op in index.ops})
        self.registered = self._registrations.places()
        """By op type, a place that registers its tiling data."""
        self.index = index.with_registrations({op: at.path for op, at in self.registered.items()})
        self.users: dict[str, set[str]] = {
            struct.location.path: set()
            for survey in self._surveys.values()
            for declared in survey.declared
            for struct in declared.parts()
        }
        """For each file that declares tiling data, the op types whose `job` has needed it."""

    def headers(self, is_wanted: Callable[[str], bool] | None = None) -> Headers:
        """The headers of the ops that have a wanted file. An op without op-info has no SoC."""
        jobs = {}
        needed: set[Finding] = set()
        for op in self.index.ops:
            if op.is_ai_core:
                job = self.job(op, op.op_info or [None])
                needed.update(fault for group in job.groups for fault in group.registered.faults())
                if not is_wanted or any(map(is_wanted, self._files_of(op))):
                    jobs[f"{op.source}#{op.type}"] = job
        faults = (*self.faults(), *self._unused_faults(needed))
        self._work.findings += [f for f in faults if not is_wanted or is_wanted(f.path)]
        made = self._work.map(make_headers, jobs).values()
        return Headers(
            [output for headers in made for output in headers.outputs],
            [layout for headers in made for layout in headers.layouts],
        )

    def job(self, op: Op, socs: Iterable[Soc | None]) -> OpJob:
        by_arch: dict[str | None, list[tuple[Soc | None, str | None]]] = defaultdict(list)
        for soc in socs:
            by_arch[arch_folder(soc)].append((soc, kernel_entry(self.index, op, soc)))
        groups: list[SocGroup] = []
        for arch, entries in by_arch.items():
            registered = self._registrations.structs_of(op.type, arch)
            if same := next((group for group in groups if group.registered == registered), None):
                same.entries.extend(entries)
            else:
                groups.append(SocGroup(registered, entries))
        structs = (struct for group in groups for struct in group.registered.definitions.values())
        for path in self._registrations.files_of(op.type) | {s.location.path for s in structs}:
            self.users.setdefault(path, set()).add(op.type)
        survey = self._surveys.get(op.folder or ".", Survey())
        return OpJob(op.type, op.name, survey.headers_choose, groups)

    def faults(self) -> Iterable[Finding]:
        """The faults that no registration leads to. Each is given to the op of its folder."""
        return (
            self.index.attributed(f) for survey in self._surveys.values() for f in survey.faults
        )

    def _files_of(self, op: Op) -> list[str]:
        files = self.index.files(op)
        return [op.source, *files.get(Role.HOST, ()), *self.index.kernel_sources(op)]

    def _unused_faults(self, needed: set[Finding]) -> Iterable[Finding]:
        files = (declared for survey in self._surveys.values() for declared in survey.declared)
        broken = {s.fault: s.name for file in files for s in file.definitions if s.fault}
        for fault, name in broken.items():
            if fault not in needed:
                message = f"{quoted(name)} cannot be read: {fault.message}"
                yield UNUSED_INVALID.at(fault.location, message, subject=name)
