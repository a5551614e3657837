"""The units of work: one folder of binary configs and key inis, and one config against one op."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from msgspec import Struct, msgpack
from msgspec.structs import replace

from oppflow.binconfig.agreement import check_agreement
from oppflow.binconfig.consistency import check_consistency
from oppflow.binconfig.faults import JsonProblem, summarise
from oppflow.binconfig.keyini import KeyIni, check_key_ini, read_key_ini
from oppflow.binconfig.keymode import UNKNOWN_MODE, KeyMode
from oppflow.binconfig.layout import CONFIG_SUFFIX, KEY_INI_SUFFIX, ORPHAN, Place, check_place
from oppflow.binconfig.model import BinaryConfig
from oppflow.binconfig.reader import op_type_line, parse, read_config
from oppflow.binconfig.socs import check_soc
from oppflow.core.findings import Finding, InputError, Location
from oppflow.core.jsontext import JsonDocument
from oppflow.core.socs import Soc
from oppflow.core.tree import Tree
from oppflow.kernels.listed import ListedKernel
from oppflow.opinfo.model import RenderedOpInfo


class ConfigFolder(Struct, array_like=True):
    """The files of one `config/<soc>/`, and what they are compared with."""

    soc: Soc | None
    supported: list[Soc]
    """The SoCs that the project's build lists, if it does."""
    configs: list[Place] = []
    key_inis: list[Place] = []
    entries: list[RenderedOpInfo] = []
    """The ops on this SoC that the configs are likely to be for."""
    mode: KeyMode | None = None
    """As the op's CMake files set it."""
    unasked: list[str] = []
    """Files that are read only for the check of their partner. They get no findings."""

    @property
    def sole_op(self) -> str | None:
        """The op to blame for a file that does not say which it is for."""
        return self.entries[0].name if len(self.entries) == 1 else None

    def finding_for(self, place: Place, error: InputError) -> Finding:
        return replace(error.finding, path=place.path, op=self.sole_op, soc=self.soc)


class ConfiguredOp(Struct, frozen=True, array_like=True):
    """The op that a binary config is for, and the place that says so."""

    op_type: str
    location: Location
    is_paired: bool
    """The config has been compared with that op's definition."""
    listed: list[ListedKernel]


class Pair(Struct, frozen=True, array_like=True):
    path: str
    entry: RenderedOpInfo


def check_folder(tree: Tree, folder: ConfigFolder) -> tuple[list[ConfiguredOp], list[Finding]]:
    findings: list[Finding] = []
    inis: dict[Place, KeyIni] = {}
    for place in folder.key_inis:
        try:
            inis[place] = read_key_ini(tree.read(place.path), place.path)
        except InputError as error:
            findings.append(folder.finding_for(place, error))

    subjects: dict[Place, ConfiguredOp] = {}
    for place in folder.configs:
        try:
            subject, found = _check_config(tree, place, folder, inis)
        except InputError as error:
            subject, found = None, [folder.finding_for(place, error)]
        findings += found
        op = subject.op_type if subject else None
        findings += check_place(place, CONFIG_SUFFIX, op)
        findings += check_soc(place.soc, folder.supported, Location(place.path), op)
        if subject:
            subjects[place] = subject

    by_stem = {place.stem: subject for place, subject in subjects.items()}
    has_config = any(place.name.lower().endswith(CONFIG_SUFFIX) for place in folder.configs)
    for place, ini in inis.items():
        op, named_at = _op_of(place, folder, by_stem)
        findings += check_place(place, KEY_INI_SUFFIX, op)
        findings += _socs_of_ini(place, ini, folder, op)
        findings += check_key_ini(ini, op, named_at, folder.soc)
        if not has_config:
            message = "there is no *_binary.json beside it"
            findings.append(ORPHAN.at(Location(place.path), message, op=op, soc=folder.soc))
    return (
        [subject for place, subject in subjects.items() if place.path not in folder.unasked],
        [finding for finding in findings if finding.path not in folder.unasked],
    )


def check_pair(tree: Tree, pair: Pair) -> tuple[None, list[Finding]]:
    """Only the agreement: `check_folder` has reported the rest."""
    path, entry = pair.path, pair.entry
    try:
        document, config, _ = _read(tree.text(path))
        faults = list(check_agreement(config, entry.op()))
    except InputError as error:
        return None, [replace(error.finding, path=path, op=entry.name, soc=entry.soc)]
    return None, list(summarise(faults, document, path, entry.name, entry.soc))


def _check_config(
    tree: Tree, place: Place, folder: ConfigFolder, inis: Mapping[Place, KeyIni]
) -> tuple[ConfiguredOp | None, list[Finding]]:
    text = tree.text(place.path)
    document, config, own_faults = _read(text)
    op_type = config.op_type
    mode = folder.mode or _ini_mode(op_type, folder, inis)
    faults = [*own_faults, *check_consistency(config, mode)]
    entry = next((entry for entry in folder.entries if entry.name == op_type), None)
    if entry:
        faults += _disagreements(text, msgpack.encode(replace(entry, soc=None)))
    findings = list(summarise(faults, document, place.path, op_type or folder.sole_op, folder.soc))
    if op_type is None:
        return None, findings
    keys = {binary.number: binary.simplified_key for binary in config.binaries}
    listed = [
        ListedKernel(folder.soc, name, op_type, keys.get(n)) for n, name in config.names.items()
    ]
    where = Location(place.path, op_type_line(text))
    return ConfiguredOp(op_type, where, entry is not None, listed), findings


# An op's configs for related SoCs are usually copies, and come one after another. Hence these two
# know nothing of path and SoC, and remember their last answer.
@lru_cache(maxsize=1)
def _read(text: str) -> tuple[JsonDocument, BinaryConfig, list[JsonProblem]]:
    document = parse(text)
    return document, *read_config(document)


@lru_cache(maxsize=1)
def _disagreements(text: str, entry: bytes) -> list[JsonProblem]:
    return list(check_agreement(_read(text)[1], msgpack.decode(entry, type=RenderedOpInfo).op()))


def _socs_of_ini(
    place: Place, ini: KeyIni, folder: ConfigFolder, op: str | None
) -> Iterator[Finding]:
    yield from check_soc(place.soc, folder.supported, Location(place.path), op)
    for section in ini.sections.values():
        for key, mode in section.modes.items():
            yield from check_soc(Soc(key), folder.supported, mode.location or section.location, op)


def _ini_mode(op_type: str | None, folder: ConfigFolder, inis: Mapping[Place, KeyIni]) -> KeyMode:
    if len(inis) < len(folder.key_inis) or any(ini.syntax_errors for ini in inis.values()):
        return UNKNOWN_MODE
    sections = (ini.sections[op_type] for ini in inis.values() if op_type in ini.sections)
    return next((section.default for section in sections), KeyMode())


def _op_of(
    place: Place, folder: ConfigFolder, by_stem: Mapping[str, ConfiguredOp]
) -> tuple[str, Location] | tuple[None, None]:
    """The op that a key ini is meant for, and the place that names it."""
    if subject := by_stem.get(place.stem):
        return subject.op_type, subject.location
    # Without its own config, only a folder with one op leaves no doubt.
    ops = {subject.op_type: subject.location for subject in by_stem.values()}
    if not folder.configs:
        ops = {entry.name: entry.location for entry in folder.entries}
    return ops.popitem() if len(ops) == 1 else (None, None)
