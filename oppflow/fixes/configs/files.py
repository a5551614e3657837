"""Configs and key inis go where the build looks for them, and get the op type it looks for."""

import re
from collections.abc import Sequence

from oppflow.binconfig.layout import (
    CONFIG_SUFFIX,
    KEY_INI_SUFFIX,
    MISPLACED,
    MISSING_SUFFIX,
    NAME_MISMATCH,
    Place,
)
from oppflow.binconfig.project import NO_DEFINITION
from oppflow.binconfig.reader import JSON_INVALID
from oppflow.binconfig.socs import OBSOLETE_SOC
from oppflow.core.edits import Edit, Rename
from oppflow.core.findings import Finding
from oppflow.core.jsonedits import json_edits
from oppflow.core.jsontext import JsonDocument
from oppflow.core.names import squashed
from oppflow.core.socs import SUCCESSORS, Soc
from oppflow.fixes.base import FixContext, fixer
from oppflow.fixes.configs.names import intended_word
from oppflow.ops.index import Op
from oppflow.ops.layout import config_path, config_place, op_folder, parent_of

STARTS_TO_COUNT = "the build starts to read what it has ignored so far"


@fixer(MISPLACED, "move the file to where the build looks", unsafe=STARTS_TO_COUNT)
@fixer(MISSING_SUFFIX, "rename the file after the op's folder", unsafe=STARTS_TO_COUNT)
@fixer(NAME_MISMATCH, "rename the file after the op's folder", unsafe=STARTS_TO_COUNT)
def _place(context: FixContext, finding: Finding) -> list[Rename]:
    op, soc, path = _owner(context, finding), finding.soc, finding.path
    # At the root, the name of the op's folder is not known.
    if not (op and op.folder and soc):
        return []
    if not config_place(path) and soc not in op.op_info:
        return []
    suffix = KEY_INI_SUFFIX if path.lower().endswith(".ini") else CONFIG_SUFFIX
    moves = [Rename(path, config_path(op.folder, soc, suffix))]
    if context.tree.has(moves[0].to):
        return []
    ini = Place.of(context.tree.root, path).partner(KEY_INI_SUFFIX)
    ini_to = config_path(op.folder, soc, KEY_INI_SUFFIX)
    # No rule reports the name of a key ini, so it moves with its config. It moves first, since
    # after a kill only the config's finding would lead here again.
    follows = suffix == CONFIG_SUFFIX and config_place(path) and context.tree.has(ini)
    return [Rename(ini, ini_to), *moves] if follows and not context.tree.has(ini_to) else moves


@fixer(OBSOLETE_SOC, "move the folder's files to the SoC's new name", unsafe=STARTS_TO_COUNT)
def _soc_folder(context: FixContext, finding: Finding) -> list[Rename]:
    op, new = _owner(context, finding), SUCCESSORS.get(finding.soc or "")
    if finding.line or not (op and new in op.op_info and config_place(f"./{finding.path}")):
        return []
    folder = parent_of(finding.path)
    target = f"{parent_of(folder)}{new}/"
    files = context.index.sources.files.get(op.folder or "", ())
    moves = [Rename(p, target + p.removeprefix(folder)) for p in files if parent_of(p) == folder]
    # Half of an old folder must not join the files of a newer one.
    return [] if any(context.tree.has(move.to) for move in moves) else moves


@fixer(OBSOLETE_SOC, "use the SoC's new name in the definition", unsafe=STARTS_TO_COUNT)
def _soc_in_definition(context: FixContext, finding: Finding) -> list[Edit]:
    new = SUCCESSORS.get(finding.soc or "")
    ops = [op for op in context.index.at(finding.path) if op.source == finding.path]
    if not (new and ops) or any(Soc(new) in op.op_info or not op.is_defined for op in ops):
        return []
    uses = re.finditer(rf'\bAddConfig\s*\(\s*"({finding.soc})"', context.exact_text(finding.path))
    return [Edit(finding.path, *use.span(1), new) for use in uses]


@fixer(NO_DEFINITION, "use the op type of the definition", unsafe=STARTS_TO_COUNT)
def _op_type(context: FixContext, finding: Finding) -> Sequence[Edit]:
    """Any other type suggests that the whole file was copied from another op."""
    residents = context.index.residents(op_folder(finding.path))
    types = [op.type for op in residents if finding.soc in op.op_info]
    right = intended_word(finding.op or "", types)
    # Digits tell versions of an op apart.
    if not right or re.sub(r"\D", "", right) != re.sub(r"\D", "", finding.op or ""):
        return []
    document = JsonDocument(context.exact_text(finding.path), finding.path, JSON_INVALID)
    return json_edits(document, document.value | {"op_type": right})


def _owner(context: FixContext, finding: Finding) -> Op | None:
    """The op of the file's folder, unless the file is for another."""
    residents = context.index.residents(op_folder(finding.path))
    owners = (op for op in residents if op.owns_folder)
    return next((op for op in owners if squashed(op.type) == squashed(finding.op or op.type)), None)
