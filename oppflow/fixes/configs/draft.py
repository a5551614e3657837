"""A binary config under repair. `fix` and `sync` run the same repairs on it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial
from typing import Any

from msgspec import Struct
from msgspec.json import decode, encode

from oppflow.binconfig.agreement import check_agreement
from oppflow.binconfig.consistency import check_consistency
from oppflow.binconfig.faults import JsonProblem, Keys
from oppflow.binconfig.keyini import read_key_ini
from oppflow.binconfig.keymode import UNKNOWN_MODE, KeyMode, cmake_mode
from oppflow.binconfig.layout import KEY_INI_SUFFIX, Place
from oppflow.binconfig.members import JsonObject
from oppflow.binconfig.reader import JSON_INVALID, read_config
from oppflow.core.edits import Edit
from oppflow.core.findings import Finding
from oppflow.core.jsonedits import json_edits
from oppflow.core.jsontext import JsonDocument
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc
from oppflow.fixes.base import FixContext, fixer
from oppflow.fixes.configs.combinations import Combinations
from oppflow.kernelplan.prediction import predicted_keys
from oppflow.kernels.keys import NoKey
from oppflow.opinfo.model import OpInfo
from oppflow.ops.layout import op_folder, parent_of

CHANGES_KEYS = "it changes the keys by which kernels are found"


class ConfigDraft:
    """Repairs change `top`. All else describes the file as it was read."""

    def __init__(self, text: str, path: str, op: OpInfo | None, mode: KeyMode) -> None:
        self.document = JsonDocument(text, path, JSON_INVALID)
        self.mode = mode
        self.config, self.problems = read_config(self.document)
        self.problems += check_consistency(self.config, mode)
        self.problems += check_agreement(self.config, op) if op else ()
        self._op = op
        self.is_paired = op is not None
        self.top: Any = None
        self.unwanted: set[int] = set()
        """The numbers of the entries to remove. They stay until the end, so that numbers hold."""
        self.drops_repeats = False

    @property
    def op(self) -> OpInfo:
        """Only if `is_paired`, as it is wherever config and definition disagree."""
        assert self._op
        return self._op

    @cached_property
    def combinations(self) -> Combinations:
        return Combinations(self.op)

    @property
    def has_written_keys(self) -> bool:
        return any(entry.simplified_key for entry in self.config.binaries)

    @property
    def needs_optional_in_keys(self) -> bool:
        """Whether some entries differ in optional tensors alone, which mode 0 keys leave out."""
        variants = defaultdict(set)
        for entry in self.config.binaries:
            tensors = [tensor for tensor in entry.inputs + entry.outputs if tensor]
            needed = tuple(tensor.identity for tensor in tensors if tensor.param_type != "optional")
            variants[needed].add(tuple(tensor.identity for tensor in tensors))
        return any(len(found) > 1 for found in variants.values())

    def at(self, keys: Keys) -> Any:
        value = self.top
        for key in keys:
            value = value[key]
        return value

    def entry(self, problem: JsonProblem) -> JsonObject:
        entry: JsonObject = self.at(problem.keys[:2])
        return entry

    def edits(self, repair: "Repair", problems: Iterable[JsonProblem]) -> list[Edit]:
        self.top = decode(encode(self.document.value))
        self.unwanted, self.drops_repeats = set(), False
        for problem in problems:
            repair(self, problem)
        if self.unwanted:
            entries = enumerate(self.top["op_list"])
            self.top["op_list"] = [entry for n, entry in entries if n not in self.unwanted]
        return json_edits(self.document, self.top, drop_repeats=self.drops_repeats)

    def keeps_keys(self) -> bool:
        """Whether each entry that had keys before the last repair has the same ones now."""
        before, after = self._keys(self.document.value), self._keys(self.top)
        return all(keys == after.get(number) for number, keys in before.items())

    def _keys(self, top: JsonObject) -> dict[int, tuple[str, ...]]:
        keys, mode = {}, self.mode.value
        for number in self.config.names:
            entry, input_mode = top["op_list"][number], top.get("optional_input_mode")
            try:
                keys[number] = predicted_keys("", entry, "high_performance", mode, input_mode)
            except NoKey:
                continue
        return keys


Repair = Callable[[ConfigDraft, JsonProblem], None]
"""Mends one occurrence of a fault, or does nothing where the intent is open."""


class ConfigRepair(Struct, frozen=True):
    rule: Rule
    repair: Repair


SYNC_REPAIRS: list[ConfigRepair] = []
"""Those that follow the definition, and undo no choice of the config's author."""


def repairs(
    rule: Rule, does: str, *, unsafe: str = "", may_rekey: bool = False, syncs: bool = False
) -> Callable[[Repair], Repair]:
    """With `may_rekey`, the repair is safe in just those files whose keys it leaves alone."""

    def register(repair: Repair) -> Repair:
        fixer(rule, does, unsafe=unsafe)(partial(_mend, repair, may_rekey))
        if may_rekey:
            fixer(rule, does, unsafe=CHANGES_KEYS)(partial(_mend, repair, False))
        if syncs:
            SYNC_REPAIRS.append(ConfigRepair(rule, repair))
        return repair

    return register


def key_mode(context: FixContext, config: str, op: str | None, soc: Soc | None) -> KeyMode:
    """The mode that the build gives the kernels of this config, which need not exist."""
    if mode := cmake_mode(context.index.sources.cmake_of(op_folder(config)), soc):
        return mode
    partner = Place.of(context.tree.root, config).partner(KEY_INI_SUFFIX)
    files = context.index.sources.files.get(op_folder(config) or "", ())
    others = (p for p in files if p.endswith(KEY_INI_SUFFIX) and parent_of(p) == parent_of(config))
    for path in filter(context.tree.has, (partner, *others)):
        ini = read_key_ini(context.tree.read(path), path)
        if ini.syntax_errors:
            return UNKNOWN_MODE
        if op in ini.sections:
            return ini.sections[op].default
    return KeyMode()


def draft_for(context: FixContext, finding: Finding) -> ConfigDraft:
    return _draft(context, finding.path, finding.op, finding.soc)


def _mend(repair: Repair, keep_keys: bool, context: FixContext, finding: Finding) -> list[Edit]:
    draft = draft_for(context, finding)
    problems = [
        problem
        for problem in draft.problems
        if problem.rule.name == finding.rule
        and (not problem.stands_alone or problem.subject == finding.subject)
    ]
    edits = draft.edits(repair, problems)
    return [] if edits and keep_keys and not draft.keeps_keys() else edits


# The findings of one file come one after another.
@lru_cache(maxsize=1)
def _draft(context: FixContext, path: str, op_type: str | None, soc: Soc | None) -> ConfigDraft:
    infos = [op.op_info[soc] for op in context.index.of_type(op_type or "") if soc in op.op_info]
    by_folder = {op_folder(info.location.path): info for info in reversed(infos)}
    info = by_folder.get(op_folder(path)) or by_folder.get(None)
    mode = key_mode(context, path, op_type, soc)
    return ConfigDraft(context.exact_text(path), path, info.op() if info else None, mode)
