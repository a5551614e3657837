"""Choosing the fix for a finding."""

import importlib
import pkgutil
from collections import Counter
from collections.abc import Iterable
from functools import cache

from msgspec import Struct

from oppflow import fixes
from oppflow.core.edits import Edit, Rename
from oppflow.core.findings import Finding, InputError
from oppflow.fixes.base import FIXERS, FixContext, Fixer

MAX_FIXES = 200
"""In one file. Each costs a pass over the file."""


class OfferedFix(Struct, frozen=True):
    fixer: Fixer
    edits: list[Edit]
    renames: list[Rename]


@cache
def all_fixers() -> dict[str, list[Fixer]]:
    """By rule, the safe ones first."""
    for module in pkgutil.iter_modules(fixes.__path__):
        importlib.import_module(f"{fixes.__name__}.{module.name}")
    return {rule: sorted(found, key=lambda f: bool(f.unsafe)) for rule, found in FIXERS.items()}


def past_the_limit(findings: Iterable[Finding]) -> set[str]:
    """The files that have too many findings to fix."""
    counts = Counter(finding.path for finding in findings if finding.rule in all_fixers())
    return {path for path, count in counts.items() if count > MAX_FIXES}


def offer_for(context: FixContext, finding: Finding, *, unsafe: bool) -> OfferedFix | None:
    for fixer in all_fixers().get(finding.rule, ()):
        if fixer.unsafe and not unsafe:
            break
        try:
            steps = fixer.mend(context, finding)
        except InputError:  # The file that cannot be read has a finding of its own.
            continue
        edits = [
            step
            for step in steps
            if isinstance(step, Edit)
            and context.exact_text(step.path)[step.start : step.end] != step.text
        ]
        moves = (step for step in steps if isinstance(step, Rename))
        renames = [Rename(move.path.rstrip("/"), move.to.rstrip("/")) for move in moves]
        if edits or renames:
            return OfferedFix(fixer, edits, renames)
    return None
