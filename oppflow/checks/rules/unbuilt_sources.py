"""Files of an op that match none of the patterns by which its build collects sources."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from oppflow.checks.base import CheckedOp, NotChecked, check
from oppflow.checks.registrations import read_registrations
from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.rules import Rule
from oppflow.core.socs import SUCCESSORS, Soc, arch_folder
from oppflow.cpp.preprocess.includes import include_graph
from oppflow.ops.build_functions import build_function
from oppflow.ops.cmake import GRAPH_SOURCES, MODULE_SOURCES, TARGET_SOURCES
from oppflow.ops.layout import CMAKE_FILE, Role, folder_name, is_source_file, role_of

SOURCE_NOT_BUILT = Rule(
    "source-not-built",
    Severity.WARNING,
    finds="A definition, a tiling or inference registration, or an `op_graph/` folder that the "
    "op's CMake files do not collect.",
    why="The build collects sources by pattern, and passes over the rest in silence.",
    fix="rename or move the file, or correct the op's CMakeLists.txt",
)

GRAPH = "op_graph"
_HOST_PATTERN = re.compile(r"\$\{\w*source_dir\}/(?:op_host/)?(.*\.cpp)", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class _Collected:
    """The files of `op_host/` that a build takes."""

    def __init__(self, op: CheckedOp) -> None:
        self._op, self._folder = op, op.facts.op.folder or ""
        self.calls = op.facts.cmake.called(*MODULE_SOURCES)
        # `add_all_modules_sources` takes the folder's name if it is given none.
        self.op_types = self.values("OPTYPE") or [folder_name(self._folder)]
        self._pairs = list(
            zip(self.values("COMPUTE_UNIT"), self.values("TILING_DIR"), strict=False)
        )

    def values(self, keyword: str) -> list[str]:
        return [value for call in self.calls for value in call.values(keyword)]

    def tiling_folders(self, soc: str) -> list[str]:
        return [folder for name, folder in self._pairs if name == soc]

    def has(self, paths: list[str], tiling_folders: list[str]) -> bool:
        """Whether any of the files is compiled, if only because another includes it."""
        patterns = [
            ("*_infershape*.cpp", False),
            ("*_tiling*.cpp", False),
            ("op_tiling/*.cpp", True),
            *((posixpath.normpath(f"{each}/*_tiling*.cpp"), False) for each in tiling_folders),
            *((f"{each}_def*.cpp", False) for each in self.op_types),
        ]
        if any(self._matches(path, patterns) for path in paths):
            return True
        values = {"tiling_dir": tiling_folders, "optype": self.op_types}
        patterns += [each for pattern in self._own_patterns() for each in _filled(*pattern, values)]
        op = self._op
        compiled = [path for path in op.files(Role.HOST) if self._matches(path, patterns)]
        compiled += filter(is_source_file, [*op.files(Role.PROTO), *op.files(Role.API)])
        return any(include_graph(op.tree, path).keys() & paths for path in compiled)

    def _own_patterns(self) -> Iterator[tuple[str, bool]]:
        for call in self.calls:
            function = build_function(self._op.tree, self._folder, call.name)
            for pattern, is_recursive in function.patterns() if function else ():
                match = _HOST_PATTERN.fullmatch(pattern)
                # The builds look for definitions of any name only if OPTYPE is not given.
                if match and not (match[1] == "*_def*.cpp" and call.values("OPTYPE")):
                    yield match[1], is_recursive

    def _matches(self, path: str, patterns: list[tuple[str, bool]]) -> bool:
        name = path.removeprefix(f"{self._folder}op_host/")
        return any(_fits(name, *pattern) for pattern in patterns)


def _fits(path: str, pattern: str, is_recursive: bool) -> bool:
    # The start holds the op's name. Comparing it as text saves compiling a pattern for each op.
    start, star, rest = pattern.partition("*")
    return (
        path.startswith(start)
        and (is_recursive or path.count("/") == pattern.count("/"))
        and fnmatchcase(path.removeprefix(start), star + rest)
    )


def _filled(
    pattern: str, is_recursive: bool, values: dict[str, list[str]]
) -> list[tuple[str, bool]]:
    """A pattern for each value of its first variable. An unknown variable matches anything."""
    variable = _VARIABLE.search(pattern)
    options = values.get(variable[1].lower(), ["*"]) if variable else [""]
    filled = [pattern.replace(variable[0], each) if variable else pattern for each in options]
    return [(posixpath.normpath(_VARIABLE.sub("*", each)), is_recursive) for each in filled]


@check
def unbuilt_sources(op: CheckedOp) -> Iterator[Finding | NotChecked]:
    cmake, collected = op.facts.cmake, _Collected(op)
    if not collected.calls:
        return
    words = [
        word for key in ("OPTYPE", "COMPUTE_UNIT", "TILING_DIR") for word in collected.values(key)
    ]
    if cmake.called(TARGET_SOURCES):
        yield NotChecked(SOURCE_NOT_BUILT.name, f"its CMake files call {TARGET_SOURCES}")
    elif cmake.fault or any("$" in word for word in words):
        yield NotChecked(SOURCE_NOT_BUILT.name, "not all of its CMake settings can be read")
    else:
        yield from _definition(op, collected)
        yield from _tiling(op, collected)
        if op.facts.leads_folder:
            yield from _inference(op, collected)
            yield from _graph(op, collected)


def _definition(op: CheckedOp, collected: _Collected) -> Iterator[Finding]:
    source = op.facts.op.source
    is_in_host = op.facts.op.is_defined and role_of(source) is Role.HOST
    if is_in_host and not collected.has([source], collected.values("TILING_DIR")):
        patterns = " or ".join(quoted(f"op_host/{name}_def*.cpp") for name in collected.op_types)
        yield SOURCE_NOT_BUILT.at(
            Location(source),
            f"the definition is not compiled: by its OPTYPE, the build takes only {patterns}",
            subject="OPTYPE",
            see=collected.calls[0].locate("OPTYPE"),
            help="name the file after OPTYPE, or correct OPTYPE",
        )


def _tiling(op: CheckedOp, collected: _Collected) -> Iterator[Finding]:
    registrations = op.read(read_registrations)
    places = [each.location for each in registrations if each.is_tiling and each.op == op.type]
    lacking: dict[Soc, Location] = {}
    for soc in op.op_info:
        if not places or not _is_accepted(soc, op.facts.project_socs):
            continue
        if not collected.has([place.path for place in places], collected.tiling_folders(soc)):
            lacking[soc] = places[0]
        elif paths := _forgotten_tiling(op, collected, soc):
            lacking[soc] = Location(paths[0])
    if lacking:
        first = next(iter(lacking.values()))
        name = first.path.removeprefix(op.facts.op.folder or "")
        yield SOURCE_NOT_BUILT.at(
            collected.calls[0].locate("COMPUTE_UNIT"),
            f"the tiling in {quoted(name)} is not compiled for {', '.join(lacking)}",
            subject="tiling",
            parts=lacking,
            see=first,
            help="name the file *_tiling*.cpp, and if it lies in a subfolder of op_host/, list "
            "each SoC in COMPUTE_UNIT and that subfolder in TILING_DIR",
        )


def _forgotten_tiling(op: CheckedOp, collected: _Collected, soc: Soc) -> list[str]:
    """The files in the SoC's arch folder, if CMake lists that folder for other SoCs only."""
    arch = arch_folder(soc)
    if collected.tiling_folders(soc) or arch not in collected.values("TILING_DIR"):
        return []
    pattern = f"{op.facts.op.folder}op_host/{arch}/*_tiling*.cpp"
    paths = [path for path in op.files(Role.HOST) if _fits(path, pattern, False)]
    return [] if not paths or collected.has(paths, []) else paths


def _is_accepted(soc: Soc, supported: list[Soc]) -> bool:
    """Other rules report a SoC that the project cannot build for."""
    return soc in supported if supported else soc not in SUCCESSORS


def _inference(op: CheckedOp, collected: _Collected) -> Iterator[Finding]:
    places = {
        each.location.path: each.location
        for each in reversed(op.read(read_registrations))
        if each.is_inference and each.macro and role_of(each.location.path) is Role.HOST
    }
    for path, where in sorted(places.items()):
        if not collected.has([path], collected.values("TILING_DIR")):
            yield SOURCE_NOT_BUILT.at(
                where,
                "the inference is registered in a file that matches no pattern of the build",
                subject="inference",
                see=collected.calls[0].location,
                help="move the registration to a file op_host/*_infershape*.cpp",
            )


def _graph(op: CheckedOp, collected: _Collected) -> Iterator[Finding]:
    folder = op.facts.op.folder or ""
    paths = [p for p in op.files(Role.PROTO) if p.endswith(".cpp") or fnmatchcase(p, "*_proto*.h")]
    if (
        not paths
        or op.tree.has(f"{folder}{GRAPH}/{CMAKE_FILE}")
        or op.facts.cmake.called(GRAPH_SOURCES)
    ):
        return
    functions = [build_function(op.tree, folder, call.name) for call in collected.calls]
    if all(function and not function.mentions(GRAPH) for function in functions):
        call = collected.calls[0]
        yield SOURCE_NOT_BUILT.at(
            call.location,
            f"{GRAPH}/ is not built: it has no {CMAKE_FILE}, and {call.name} does not collect it",
            subject=GRAPH,
            see=Location(min(paths, key=lambda path: (is_source_file(path), path))),
            help=f"add {GRAPH}/{CMAKE_FILE}, and call {GRAPH_SOURCES}() in it",
        )
