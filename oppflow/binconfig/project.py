"""All the binary configs and key inis of a project, each with the definition it belongs to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from oppflow.binconfig.faults import abridged
from oppflow.binconfig.folder import ConfigFolder, ConfiguredOp, Pair, check_folder, check_pair
from oppflow.binconfig.keymode import cmake_mode
from oppflow.binconfig.layout import CONFIG_SUFFIX, KEY_INI_SUFFIX, Place
from oppflow.binconfig.socs import check_soc
from oppflow.core.findings import Finding, Severity, did_you_mean, quoted
from oppflow.core.names import squashed
from oppflow.core.omissions import Omission
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc, is_obsolete
from oppflow.core.tree import Tree
from oppflow.core.work import Work
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.ops.index import Op, OpIndex
from oppflow.ops.layout import op_folder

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
    work: Work,
    configs: Sequence[str],
    key_inis: Sequence[str],
    index: OpIndex,
    supported: Sequence[Soc] = (),
) -> list[ConfiguredOp]:
    """Check the files, and the SoC names of the vendor's op-info against its build's list.

    Call this after the definitions have been read: an op that `work` has errors for may have no
    op-info, which is then not reported as a fault of its configs.
    """
    errors = [finding for finding in work.findings if finding.severity is Severity.ERROR]
    broken_ops, broken_folders = {e.op for e in errors}, {op_folder(e.path) for e in errors}
    folders = _folders(work.tree, configs, key_inis, index, list(supported))
    configured, pairs = [], {}
    for name, found in work.map(check_folder, folders).items():
        configured += found
        for op in found:
            soc, path = folders[name].soc, op.location.path
            if op.is_paired or soc is None:
                continue
            declared = _declared(index.of_type(op.op_type))
            if info := next((info for info in declared if info.soc == soc), None):
                pairs[path] = Pair(path, info)
            elif not (
                is_obsolete(soc, supported)
                or op.op_type in broken_ops
                or op_folder(path) in broken_folders
            ):
                work.findings += _absence(index, op, soc)
    work.map(check_pair, pairs)
    work.findings += _obsolete_socs(index.op_info, supported)
    return configured


def misnamed_ops(findings: Iterable[Finding]) -> Iterator[Omission]:
    """The op types that exist only as a mistake in a binary config."""
    for finding in findings:
        if finding.rule == NO_DEFINITION.name and finding.op:
            reason = "only a binary config names it, in the folder of another op"
            yield Omission(finding.op, reason, finding.path, finding.line)


def _defined(index: OpIndex, config: str) -> list[RenderedOpInfo]:
    """What the config's own op folder defines. Other trees reuse its ops' names."""
    folder = op_folder(config)
    infos = (info for op in index.residents(folder) for info in op.op_info.values())
    return [info for info in infos if info.soc and op_folder(info.location.path) == folder]


def _declared(ops: Iterable[Op]) -> list[RenderedOpInfo]:
    """The op-info that lies in no op's folder, whose configs may therefore lie anywhere."""
    infos = (info for op in ops for info in op.op_info.values())
    return [info for info in infos if info.soc and op_folder(info.location.path) is None]


def _absence(index: OpIndex, config: ConfiguredOp, soc: Soc) -> Iterator[Finding]:
    """Nothing where the folder defines no op, since op-info files often cover one SoC only."""
    op, where = config.op_type, config.location
    near = _defined(index, where.path)
    if same := [info for info in near if info.name == op]:
        socs = sorted(quoted(info.soc) for info in same)
        message = f"the definition does not configure {quoted(soc)}, only {abridged(socs)}"
        yield SOC_UNDECLARED.at(where, message, op=op, soc=soc, see=same[0].location)
    elif near and not _declared(index.called(op)):
        names = list(dict.fromkeys(info.name for info in near))
        defined = abridged([quoted(name) for name in names])
        message = f"the op type is {quoted(op)}, but this folder defines {defined}"
        advice = did_you_mean(op, names)
        yield NO_DEFINITION.at(where, message, op=op, soc=soc, see=near[0].location, help=advice)


def _folders(
    tree: Tree,
    configs: Sequence[str],
    key_inis: Sequence[str],
    index: OpIndex,
    supported: list[Soc],
) -> dict[str, ConfigFolder]:
    folders: dict[str, ConfigFolder] = {}
    asked = {*configs, *key_inis}

    def add(path: str, suffix: str) -> Place:
        place = Place.of(tree.root, path)
        folder = folders.setdefault(place.folder[:-1] or ".", ConfigFolder(place.soc, supported))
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

    for folder in folders.values():
        places = folder.configs + folder.key_inis
        # Guessing the ops from the paths spares nearly every config a second reading.
        stems = dict.fromkeys(squashed(place.stem) for place in places)
        likely = _defined(index, places[0].path) + _declared(chain(*map(index.called, stems)))
        folder.entries = [info for info in likely if info.soc == folder.soc]
        folder.mode = cmake_mode(index.sources.cmake_of(op_folder(places[0].path)), folder.soc)
    return folders


def _obsolete_socs(
    entries: Sequence[RenderedOpInfo], supported: Sequence[Soc]
) -> Iterator[Finding]:
    """One finding per file and SoC: an op-info file has hundreds of ops."""
    groups = defaultdict(list)
    for entry in entries:
        if entry.soc and is_obsolete(entry.soc, supported):
            groups[entry.location.path, entry.soc].append(entry)
    for first, *others in groups.values():
        yield from check_soc(first.soc, supported, first.location, None if others else first.name)
