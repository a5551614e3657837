"""The text of a binary config that follows its definition."""

import json
from collections.abc import Iterator

from msgspec.structs import replace

from oppflow.binconfig.faults import JsonProblem, summarise
from oppflow.binconfig.keymode import KeyMode
from oppflow.binconfig.rows import DTYPE_UNCOVERED, DTYPE_UNDECLARED
from oppflow.core.edits import Edit, edited
from oppflow.core.findings import Finding
from oppflow.fixes.configs.draft import SYNC_REPAIRS, ConfigDraft, ConfigRepair
from oppflow.fixes.configs.entries import add_missing_entries, rows_of
from oppflow.kernelplan.derived import derived_entries
from oppflow.opinfo.model import OpInfo

_MAX_ROUNDS = 50
_KEY_ADVICE = "add the entries by hand: each needs a hand-written simplified_key"
_PRUNE_ADVICE = "declare the dtypes, or remove the entries with sync --prune"


def new_config(op: OpInfo, mode: KeyMode, *, fold: bool) -> str:
    """The kernels that a build derives while the op has no config. Raises `NoRows`."""
    entries = derived_entries(op, fold=fold)
    if mode.value != "0":
        # In the other modes, an entry with a number for an attribute gets no key.
        for attribute in (attribute for entry in entries for attribute in entry.get("attrs", ())):
            attribute["value"] = None
    return json.dumps({"op_type": op.name, "op_list": entries}, indent=2) + "\n"


def synced(draft: ConfigDraft, *, prune: bool) -> ConfigDraft:
    # Entries come last, because new ones are copies of the others.
    steps = [*SYNC_REPAIRS, ConfigRepair(DTYPE_UNCOVERED, add_missing_entries)]
    steps += [ConfigRepair(DTYPE_UNDECLARED, _prune)] if prune else []
    for _ in range(_MAX_ROUNDS):
        if not (edits := next(filter(None, (_edits(draft, step) for step in steps)), None)):
            break
        document = draft.document
        draft = ConfigDraft(edited(document.text, edits), document.path, draft.op, draft.mode)
    return draft


def undecided(draft: ConfigDraft) -> Iterator[Finding]:
    """What a check finds in the config."""
    advice = {DTYPE_UNCOVERED.name: _KEY_ADVICE} if draft.has_written_keys else {}
    problems = (
        replace(p, help=_PRUNE_ADVICE if _is_stray(draft, p) else advice.get(p.rule.name, p.help))
        for p in draft.problems
    )
    return summarise(problems, draft.document, draft.document.path, draft.op.name, draft.op.soc)


def _edits(draft: ConfigDraft, step: ConfigRepair) -> list[Edit]:
    problems = [problem for problem in draft.problems if problem.rule is step.rule]
    return draft.edits(step.repair, problems) if problems else []


def _prune(draft: ConfigDraft, problem: JsonProblem) -> None:
    if _is_stray(draft, problem):
        draft.unwanted.add(int(problem.keys[1]))


def _is_stray(draft: ConfigDraft, problem: JsonProblem) -> bool:
    """An entry that differs from a row only in optional tensors is still that row's kernel."""
    return problem.rule is DTYPE_UNDECLARED and not rows_of(draft, problem)
