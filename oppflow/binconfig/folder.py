"""The units of work: one folder of binary configs and key inis, and one config against one op."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from oppflow.binconfig.agreement import check_agreement
from oppflow.binconfig.consistency import check_consistency
from oppflow.binconfig.faults import summarise
from oppflow.binconfig.keyini import KeyIni, check_key_ini, read_key_ini
from oppflow.binconfig.keymode import UNKNOWN_MODE, KeyMode, cmake_mode
from oppflow.binconfig.layout import CONFIG_SUFFIX, KEY_INI_SUFFIX, ORPHAN, Place, check_place
from oppflow.binconfig.reader import parse, read_config
from oppflow.core.findings import Finding, InputError, Location
from oppflow.core.tree import Tree
from oppflow.kernels.listed import Listed
from oppflow.opinfo.model import Entry


class Folder(Struct, array_like=True):
    """The files of one `config/<soc>/`, and what they are to be set against."""

    soc: str | None
    configs: list[Place] = []
    key_inis: list[Place] = []
    entries: list[Entry] = []
    """The ops on this SoC that the configs are likely to be for."""
    cmake_files: list[str] = []
    unasked: list[str] = []
    """Partners of files that are checked alone: they are read, but get no findings."""


class Subject(Struct, frozen=True, array_like=True):
    """The op that a binary config is for, and the place that says so."""

    op_type: str
    location: Location
    is_paired: bool
    """The config has been set against that op's definition."""
    listed: list[Listed]


class Pair(Struct, frozen=True, array_like=True):
    path: str
    entry: Entry


def check_folder(tree: Tree, folder: Folder) -> tuple[list[Subject], list[Finding]]:
    findings: list[Finding] = []
    inis: dict[Place, KeyIni] = {}
    for place in folder.key_inis:
        try:
            inis[place] = read_key_ini(tree.read(place.path), place.path)
        except InputError as error:
            findings.append(replace(error.finding, soc=folder.soc))

    subjects: dict[Place, Subject] = {}
    for place in folder.configs:
        try:
            subject, found = _check_config(tree, place, folder, inis)
        except InputError as error:
            subject, found = None, [replace(error.finding, soc=folder.soc)]
        findings += found
        findings += check_place(place, CONFIG_SUFFIX, subject.op_type if subject else None)
        if subject:
            subjects[place] = subject

    for place, ini in inis.items():
        findings += _check_key_ini(place, ini, folder, subjects)
    return (
        [subject for place, subject in subjects.items() if place.path not in folder.unasked],
        [finding for finding in findings if finding.path not in folder.unasked],
    )


def check_pair(tree: Tree, pair: Pair) -> tuple[None, list[Finding]]:
    """Only the agreement: `check_folder` has reported the rest."""
    document = parse(tree.text(pair.path), pair.path)
    faults = check_agreement(read_config(document)[0], pair.entry.op())
    return None, list(summarise(faults, document, pair.entry.name, pair.entry.soc))


def _check_config(
    tree: Tree, place: Place, folder: Folder, inis: Mapping[Place, KeyIni]
) -> tuple[Subject | None, list[Finding]]:
    document = parse(tree.text(place.path), place.path)
    config, faults = read_config(document)
    op_type = config.op_type
    mode = cmake_mode(tree, folder.cmake_files, folder.soc) or _ini_mode(op_type, folder, inis)
    faults += check_consistency(config, mode)
    entry = next((entry for entry in folder.entries if entry.name == op_type), None)
    if entry:
        faults += check_agreement(config, entry.op())
    findings = list(summarise(faults, document, op_type, folder.soc))
    if op_type is None:
        return None, findings
    listed = [Listed(folder.soc, b.name, op_type, b.simplified_key) for b in config.binaries]
    return Subject(op_type, document.locate("op_type"), entry is not None, listed), findings


def _ini_mode(op_type: str | None, folder: Folder, inis: Mapping[Place, KeyIni]) -> KeyMode:
    if len(inis) < len(folder.key_inis) or any(ini.syntax_errors for ini in inis.values()):
        return UNKNOWN_MODE
    sections = (ini.sections[op_type] for ini in inis.values() if op_type in ini.sections)
    return next((section.default for section in sections), KeyMode())


def _check_key_ini(
    place: Place, ini: KeyIni, folder: Folder, subjects: Mapping[Place, Subject]
) -> Iterator[Finding]:
    partners = [config for config in folder.configs if config.stem == place.stem] or folder.configs
    op_types = {subjects[p].op_type: subjects[p].location for p in partners if p in subjects}
    if not partners:
        op_types = {entry.name: entry.location for entry in folder.entries}
    op = next((name for name in ini.sections if name in op_types), next(iter(op_types), None))
    yield from check_place(place, KEY_INI_SUFFIX, op)
    yield from check_key_ini(ini, op, op_types.get(op or ""), folder.soc)
    if not any(config.name.lower().endswith(CONFIG_SUFFIX) for config in folder.configs):
        message = "there is no *_binary.json beside it"
        yield ORPHAN.at(Location(place.path), message, op=op, soc=folder.soc)
