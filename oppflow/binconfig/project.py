"""All the binary configs and key inis of a project, each with the definition it belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from oppflow.binconfig.faults import abridged
from oppflow.binconfig.folder import ConfigFolder, ConfiguredOp, Pair, check_folder, check_pair
from oppflow.binconfig.keymode import CMAKE_FILES
from oppflow.binconfig.layout import CONFIG_SUFFIX, KEY_INI_SUFFIX, Place, op_folder
from oppflow.binconfig.socs import check_soc
from oppflow.core.findings import Finding, Severity, did_you_mean, quoted
from oppflow.core.names import squashed
from oppflow.core.rules import Rule
from oppflow.core.socs import SUCCESSORS
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.kernels.listed import ListedKernel
from oppflow.opinfo.model import RenderedOpInfo

NO_DEFINITION = Rule(
    "binary-no-definition",
    Severity.WARNING,
    finds="A binary config whose `op_type` is not an op that its folder defines.",
    why="The build takes the op type from this file, and then finds no such op to compile.",
    fix="use the op type given to OP_ADD, case included",
)
SOC_UNDECLARED = Rule(
    "binary-soc-undeclared",
    Severity.WARNING,
    finds="A binary config for a SoC that the op's definition does not configure.",
    why="The op is not offered on that SoC, so these kernels are never used.",
    fix="add the SoC with AICore().AddConfig, or delete its config folder",
)


def check_configs(
    work: Work, configs: Sequence[str], key_inis: Sequence[str], entries: Sequence[RenderedOpInfo]
) -> list[ListedKernel]:
    """Check the files, and the SoC names of `entries`, which are all the vendor's ops.

    Call this after the definitions have been read: an op that `work` has errors for may be missing
    from `entries`, which is then not held against its configs.
    """
    definitions = _Definitions(entries, work.findings)
    folders = _folders(work.tree, configs, key_inis, definitions)
    listed: list[ListedKernel] = []
    pairs = {}
    for name, subjects in work.map(check_folder, folders).items():
        soc = folders[name].soc
        for subject in subjects:
            listed += subject.listed
            if subject.is_paired or soc is None:
                continue
            path = subject.location.path
            if entry := definitions.declared_elsewhere(subject.op_type, soc):
                pairs[path] = Pair(path, entry)
            elif soc not in SUCCESSORS:
                work.findings += definitions.explain_absence(subject, soc)
    work.map(check_pair, pairs)
    work.findings += _obsolete_socs(entries)
    return listed


class _Definitions:
    """A vendor's ops, by where their configs would be.

    An op defined in an `op_host` belongs to that folder alone, because other trees reuse its name.
    One that comes from an op-info file may have its configs anywhere.
    """

    def __init__(self, entries: Sequence[RenderedOpInfo], findings: Sequence[Finding]) -> None:
        self._by_folder: dict[str, list[RenderedOpInfo]] = defaultdict(list)
        self._elsewhere: dict[str, list[RenderedOpInfo]] = defaultdict(list)
        for entry in entries:
            if entry.is_cpu or entry.soc is None:
                continue
            if (home := op_folder(entry.location.path)) is None:
                self._elsewhere[squashed(entry.name)].append(entry)
            else:
                self._by_folder[home].append(entry)
        errors = [finding for finding in findings if finding.severity is Severity.ERROR]
        self._broken_ops = {error.op for error in errors}
        self._broken_folders = {op_folder(error.path) for error in errors} - {None}

    def likely(self, places: Sequence[Place]) -> list[RenderedOpInfo]:
        """A guess from one folder's paths, which spares nearly every config a second reading."""
        stems = dict.fromkeys(squashed(place.stem) for place in places)
        named = [entry for stem in stems for entry in self._elsewhere.get(stem, [])]
        return [e for e in self._at_home(places[0].path) + named if e.soc == places[0].soc]

    def declared_elsewhere(self, op_type: str, soc: str) -> RenderedOpInfo | None:
        entries = self._elsewhere.get(squashed(op_type), [])
        return next((e for e in entries if (e.name, e.soc) == (op_type, soc)), None)

    def explain_absence(self, subject: ConfiguredOp, soc: str) -> Iterator[Finding]:
        """Nothing where the definition may exist unread; op-info files often cover one SoC only."""
        op, where = subject.op_type, subject.location
        near = self._at_home(where.path)
        if not near or op in self._broken_ops or op_folder(where.path) in self._broken_folders:
            return
        if same := [entry for entry in near if entry.name == op]:
            socs = sorted(quoted(entry.soc) for entry in same)
            message = f"the definition does not configure {quoted(soc)}, only {abridged(socs)}"
            yield SOC_UNDECLARED.at(where, message, op=op, soc=soc, see=same[0].location)
        elif squashed(op) not in self._elsewhere:
            names = list(dict.fromkeys(entry.name for entry in near))
            defined = abridged([quoted(name) for name in names])
            message = f"the op type is {quoted(op)}, but this folder defines {defined}"
            advice = did_you_mean(op, names)
            yield NO_DEFINITION.at(
                where, message, op=op, soc=soc, see=near[0].location, help=advice
            )

    def _at_home(self, path: str) -> list[RenderedOpInfo]:
        home = op_folder(path)
        return [] if home is None else self._by_folder.get(home, [])


def _folders(
    tree: Tree, configs: Sequence[str], key_inis: Sequence[str], definitions: _Definitions
) -> dict[str, ConfigFolder]:
    folders: dict[str, ConfigFolder] = {}
    asked = {*configs, *key_inis}

    def add(path: str, suffix: str) -> Place:
        place = Place.of(tree.root, path)
        folder = folders.setdefault(place.folder[:-1] or ".", ConfigFolder(place.soc))
        (folder.configs if suffix == CONFIG_SUFFIX else folder.key_inis).append(place)
        if path not in asked:
            folder.unasked.append(path)
        return place

    partners = {
        add(path, CONFIG_SUFFIX).partner(KEY_INI_SUFFIX): KEY_INI_SUFFIX for path in configs
    }
    partners |= {
        add(path, KEY_INI_SUFFIX).partner(CONFIG_SUFFIX): CONFIG_SUFFIX for path in key_inis
    }
    for path, suffix in partners.items():
        if path not in asked and tree.has(path):
            add(path, suffix)

    cmake_files = set(tree.named("CMakeLists.txt"))
    for folder in folders.values():
        places = folder.configs + folder.key_inis
        folder.entries = definitions.likely(places)
        if (home := op_folder(places[0].path)) is not None:
            folder.cmake_files = [home + name for name in CMAKE_FILES if home + name in cmake_files]
    return folders


def _obsolete_socs(entries: Sequence[RenderedOpInfo]) -> Iterator[Finding]:
    """One finding per file and SoC: an op-info file has hundreds of ops."""
    groups = defaultdict(list)
    for entry in entries:
        if entry.soc in SUCCESSORS:
            groups[entry.location.path, entry.soc].append(entry)
    for first, *others in groups.values():
        yield from check_soc(first.soc, first.location, None if others else first.name)
