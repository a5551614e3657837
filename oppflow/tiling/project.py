"""The tiling headers of a whole project, from its sources."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Location
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.core.types import snake_case
from oppflow.core.work import Work
from oppflow.tiling.entries import stem
from oppflow.tiling.generate import Group, OpJob, make_headers
from oppflow.tiling.registry import Registry
from oppflow.tiling.search import is_source_file
from oppflow.tiling.survey import Search, Survey, survey_folder
from oppflow.tiling.targets import Headers, Names, Summary, Target

__all__ = ["Headers", "Project", "Summary", "Target", "headers_from_sources"]

MAX_MACRO_FILES = 8
"""How many files deep the project's macros may wrap those that define and register structs."""

_OP_PART = re.compile(r"(?:^|(?<=/))op_(?:host|kernel)/")
_WITHOUT_TILING = re.compile(r"(?:^|/)(?:op_api|op_graph|op_kernel_aicpu|cpukernel)/")
_ENTRY_SUFFIX = re.compile(r"_(?:apt|arch\d+)$")


def headers_from_sources(
    work: Work, paths: Sequence[str], targets: Sequence[Target], within: Sequence[str] = ()
) -> Headers:
    """`paths` are all the project's C++ files. Ops that no target names come under "any".

    `within` narrows the ops to those of some folders or files.
    """
    if within:
        start = len(work.findings)
        nearby = [path for path in paths if _overlap(_folder_of(path), within)]
        headers = Project(work, nearby, targets).headers(within)
        if len(work.findings) == start or len(nearby) == len(paths):
            return headers
        # What is missing here may be registered or defined in another op's folder.
        del work.findings[start:]
    return Project(work, paths, targets).headers(within)


class Op(Struct):
    type: str
    folder: str | None
    """Where its kernel would be: "" for the root, else ending in "/"."""
    source: str
    """The file that defines it, or else one that declares or registers it."""
    kernel_files: dict[str | None, str | None]
    """`opFile` by SoC."""
    is_defined: bool = True


class Project:
    """Where each op lives, and what is registered for it."""

    def __init__(self, work: Work, paths: Iterable[str], targets: Sequence[Target]) -> None:
        self._work = work
        self._files: dict[str, list[str]] = defaultdict(list)
        self._entries: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            if not _WITHOUT_TILING.search(path):
                self._files[_folder_of(path)].append(path)
                if is_source_file(path) and "op_host/" not in path:
                    self._entries[_ENTRY_SUFFIX.sub("", stem(path))].append(path)
        self._surveys = self._survey()
        self._added = {
            op: where.path for s in self._surveys.values() for op, where in s.ops.items()
        }
        self.registry = Registry(
            self._surveys.values(), {*self._added, *(t.op_type for t in targets)}
        )
        self._by_name = {_squashed(_base(f)): f for f in reversed(self._files) if self._is_op(f)}
        self.ops = self._find_ops(targets)
        self._residents: dict[str | None, list[Op]] = defaultdict(list)
        for op in self.ops:
            self._residents[op.folder].append(op)

    def headers(self, within: Sequence[str] = ()) -> Headers:
        names, jobs = Names(), {}
        for op in self.ops:
            job = self.job(op, names.claim(self._name(op), snake_case(op.type)))
            if not within or self._lies_within(op, job, within):
                jobs[f"{op.source}#{op.type}"] = job
        self.report_faults(within)
        made = self._work.map(make_headers, jobs).values()
        return Headers(
            [output for headers in made for output in headers.outputs],
            [layout for headers in made for layout in headers.layouts],
        )

    def job(self, op: Op, name: str) -> OpJob:
        groups: list[Group] = []
        for soc, kernel_file in op.kernel_files.items():
            registered = self.registry.structs_of(op.type, soc)
            group = next((group for group in groups if group.registered == registered), None)
            if group is None:
                groups.append(group := Group(registered, []))
            group.kernel_files.append((soc, kernel_file))
        survey = self._surveys.get(op.folder or ".", Survey())
        choosers = [path for path in survey.choosers if not is_source_file(path) or self._owns(op)]
        return OpJob(op.type, name, op.folder or "", self._entries_of(op), choosers, groups)

    def report_faults(self, within: Sequence[str]) -> None:
        """Those that no registration leads to. They count against the op whose folder it is."""
        for survey in self._surveys.values():
            for fault in survey.faults:
                if not within or _overlap(fault.path, within):
                    residents = self._residents.get(_folder_of(fault.path), [])
                    op = residents[0].type if len(residents) == 1 else None
                    self._work.findings.append(replace(fault, op=op))

    def _survey(self) -> dict[str, Survey]:
        macros: list[str] = []
        for _ in range(MAX_MACRO_FILES):
            jobs = {folder or ".": Search(paths, macros) for folder, paths in self._files.items()}
            surveys = self._work.map(survey_folder, jobs)
            new = {macro: folder for folder, s in surveys.items() for macro in s.macros}
            if not new:
                return surveys
            macros = sorted({*macros, *new})
        message = f"macros that declare tiling data nest more than {MAX_MACRO_FILES} deep"
        self._work.findings.append(LIMIT_EXCEEDED.at(Location(min(new.values())), message))
        return surveys

    def _find_ops(self, targets: Sequence[Target]) -> list[Op]:
        """Defined ops come first, so that they have the first pick of names."""
        ops: dict[tuple[str, str | None], Op] = {}
        for target in targets:
            op = self._locate(target.op_type, target.defined_in)
            op = ops.setdefault((op.type, op.folder), op)
            op.kernel_files.setdefault(target.soc, target.kernel_file)
        known = {op.type for op in ops.values()}
        for op_type in dict.fromkeys([*self._added, *self.registry.by_op]):
            if op_type not in known:
                op = self._locate(op_type, "")
                op.kernel_files[None] = None
                ops[op.type, op.folder] = op
        return sorted(ops.values(), key=lambda op: (not op.is_defined, op.type, op.source))

    def _locate(self, op_type: str, declared_in: str) -> Op:
        definition = declared_in if is_source_file(declared_in) else self._added.get(op_type)
        if definition:
            return Op(op_type, _folder_of(definition), definition, {})
        by_key = self.registry.by_op.get(op_type, {})
        registration = next((r.location.path for each in by_key.values() for r in each), "")
        namesakes = [self._by_name.get(_squashed(op_type))]
        namesakes += map(_folder_of, self._entries.get(snake_case(op_type), ()))
        namesakes += [_folder_of(registration)] if registration else []
        folder = next((folder for folder in namesakes if folder is not None), None)
        return Op(op_type, folder, registration or declared_in, {}, is_defined=False)

    def _is_op(self, folder: str) -> bool:
        """Whether it is one op's own, and not a flat project: its files then repeat its name."""
        name = _base(folder)
        own = (path for path in self._files.get(folder, ()) if _OP_PART.search(path))
        return bool(name) and any(_base(path).startswith(name) for path in own)

    def _owns(self, op: Op) -> bool:
        """Whether all of its folder is about this op."""
        if op.folder is None:
            return False
        residents = self._residents[op.folder]
        if len(residents) == 1 or _squashed(_base(op.folder)) == _squashed(op.type):
            return True
        return [resident for resident in residents if resident.is_defined] == [op]

    def _name(self, op: Op) -> str:
        if op.folder and self._owns(op) and self._is_op(op.folder):
            return _base(op.folder)
        name = stem(op.source).removesuffix("_def")
        return name if _squashed(name) == _squashed(op.type) else snake_case(op.type)

    def _entries_of(self, op: Op) -> list[str]:
        names = {self._name(op), snake_case(op.type), *filter(None, op.kernel_files.values())}
        stems = sorted({_ENTRY_SUFFIX.sub("", name) for name in names})
        named = [path for name in stems for path in self._entries.get(name, ())]
        if op.folder is not None and self._owns(op):
            files = self._files.get(op.folder, ())
            if own := [path for path in files if "op_kernel/" in path and is_source_file(path)]:
                return own
        nearby = [path for path in named if _folder_of(path) == op.folder]
        return nearby or [path for path in named if "op_kernel/" in path]

    def _lies_within(self, op: Op, job: OpJob, within: Sequence[str]) -> bool:
        if op.folder and self._owns(op):
            return _overlap(op.folder, within) or _overlap(op.source, within)
        structs = [s for group in job.groups for s in group.registered.definitions.values()]
        faults = [finding for group in job.groups for finding in group.registered.findings]
        paths = [op.source, *job.entries, *(each.location.path for each in structs + faults)]
        return any(_overlap(path, within) for path in paths)


def _folder_of(path: str) -> str:
    """The folder that holds the `op_host` or `op_kernel` around a file, else the file's own."""
    part = _OP_PART.search(path)
    return path[: part.start() if part else path.rfind("/") + 1]


def _base(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _squashed(name: str) -> str:
    """What `Conv3DV2` and `conv3d_v2` have in common."""
    return name.replace("_", "").lower()


def _overlap(path: str, places: Sequence[str]) -> bool:
    """Whether it lies inside one of `places`, or one of them inside it."""
    path = _as_prefix(path)
    return any(path.startswith(p) or p.startswith(path) for p in map(_as_prefix, places))


def _as_prefix(path: str) -> str:
    return "" if path in ("", ".") else path.rstrip("/") + "/"
