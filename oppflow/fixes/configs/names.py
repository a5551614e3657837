"""Misspelt members and values, repeated members, and the names of binaries."""

import difflib
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import count

from msgspec.json import decode

from oppflow.binconfig.consistency import (
    BAD_BIN_FILENAME,
    BAD_CHARACTER,
    DUPLICATE_BIN_FILENAME,
    NAME_PREFIX,
)
from oppflow.binconfig.faults import JsonProblem, Keys
from oppflow.binconfig.members import BAD_ENUM, UNKNOWN_MEMBER
from oppflow.binconfig.operands import UNKNOWN_DTYPE, UNKNOWN_FORMAT, UNKNOWN_TENSOR_MEMBER
from oppflow.binconfig.reader import DUPLICATE_MEMBER
from oppflow.core.names import squashed
from oppflow.core.types import COMPILER_DTYPES, FORMAT_IDS, intended_type
from oppflow.fixes.configs.draft import ConfigDraft, repairs

_RENAMES_KERNELS = "it changes the file names of kernels, which other tools may rely on"
_CAMEL_CASE = re.compile(r"[A-Z]\w*[a-z]\w*")


def intended_word(word: str, known: Iterable[str]) -> str | None:
    """The one known word that `word` is a slip for. Stricter than a hint, since nobody is asked."""
    spellings = {squashed(name): name for name in known}
    if (bare := squashed(word[:100])) in spellings:
        return spellings[bare]
    close = difflib.get_close_matches(bare, spellings, n=2, cutoff=0.75)
    ratios = [difflib.SequenceMatcher(None, name, bare).ratio() for name in close]
    # A much longer or shorter word, such as `ori_dtype`, is another word.
    if not close or abs(len(close[0]) - len(bare)) > 2 or ratios[1:] == ratios[:1]:
        return None
    return spellings[close[0]]


def unused_name(draft: ConfigDraft, name: str) -> str:
    entries = (entry for entry in draft.top["op_list"] if isinstance(entry, dict))
    taken = {str(entry.get("bin_filename")) for entry in entries}
    return next(n for i in count(1) if (n := name if i == 1 else f"{name}_{i}") not in taken)


@repairs(UNKNOWN_MEMBER, "correct the member's name", may_rekey=True)
@repairs(UNKNOWN_TENSOR_MEMBER, "correct the member's name", may_rekey=True)
def _member_name(draft: ConfigDraft, problem: JsonProblem) -> None:
    members = draft.at(problem.keys[:-1])
    right = problem.misspelt and intended_word(*problem.misspelt)
    if right and right not in members:
        renamed = {right if name == problem.keys[-1] else name: v for name, v in members.items()}
        members.clear()
        members.update(renamed)


@repairs(BAD_ENUM, "correct the value's spelling", may_rekey=True)
def _enum_value(draft: ConfigDraft, problem: JsonProblem) -> None:
    if right := problem.misspelt and intended_word(*problem.misspelt):
        draft.at(problem.keys[:-1])[problem.keys[-1]] = right


@repairs(UNKNOWN_DTYPE, "use the kernel compiler's spelling", syncs=True)
@repairs(UNKNOWN_FORMAT, "use the kernel compiler's spelling", syncs=True)
def _type_name(draft: ConfigDraft, problem: JsonProblem) -> None:
    known = COMPILER_DTYPES if problem.rule is UNKNOWN_DTYPE else FORMAT_IDS
    if right := intended_type(problem.subject, known):
        draft.at(problem.keys[:-1])[problem.keys[-1]] = right


@repairs(DUPLICATE_MEMBER, "remove the copies that no parser reads")
def _repeated_member(draft: ConfigDraft, _: JsonProblem) -> None:
    draft.drops_repeats = _are_repeats_idle(draft)


@lru_cache(maxsize=1)
def _are_repeats_idle(draft: ConfigDraft) -> bool:
    """Other repeats may be a lost `}, {`, or hold the value that was meant."""
    document = draft.document

    def is_idle(keys: Keys) -> bool:
        *parent, name = keys
        copies = [c for c in document.children(document.find(*parent)) if c.key == name]
        values = [decode(document.text[copy.value : copy.end]) for copy in copies]
        return len(values) > 1 and (name == "bin_filename" or values[1:] == values[:-1])

    return all(map(is_idle, {p.keys for p in draft.problems if p.rule is DUPLICATE_MEMBER}))


@repairs(NAME_PREFIX, "start the name with the op type", unsafe=_RENAMES_KERNELS)
def _name_prefix(draft: ConfigDraft, problem: JsonProblem) -> None:
    entry, op_type = draft.entry(problem), draft.top["op_type"]
    if "_" in op_type or BAD_CHARACTER.search(op_type):
        return
    name = entry["bin_filename"]
    first, _, rest = name.partition("_")
    # The op type in any case, with or without underscores, and no longer type that starts like it.
    if spelt := re.match(f"(?i:{'_?'.join(op_type)})(?![a-z0-9]|V[0-9])_?", name):
        rest = name[spelt.end() :]
    elif not (rest and _CAMEL_CASE.fullmatch(first)):  # Else it is the type of another op.
        rest = name
    entry["bin_filename"] = unused_name(draft, f"{op_type}_{rest}".removesuffix("_"))


@repairs(BAD_BIN_FILENAME, "replace the characters with underscores", unsafe=_RENAMES_KERNELS)
@repairs(DUPLICATE_BIN_FILENAME, "add a number to the later name", unsafe=_RENAMES_KERNELS)
def _usable_name(draft: ConfigDraft, problem: JsonProblem) -> None:
    entry = draft.entry(problem)
    entry["bin_filename"] = unused_name(
        draft, BAD_CHARACTER.sub("_", entry["bin_filename"].strip())
    )
