"""Telling which findings were already known, to a baseline or to the previous run."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

from msgspec import Struct

from oppflow.core.findings import SUBJECT_SEPARATOR, Finding
from oppflow.core.socs import soc_label

# How the messages that were stored without subjects end a long list.
_CUT_OFF = re.compile(r"[,;] and ([0-9]{1,9}) more")


class KnownFinding(Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """What it takes to recognise a finding. It has no line, so that it survives edits around it."""

    path: str
    rule: str
    op: str = ""
    soc: str = ""
    subject: str | None = None
    """None if it was stored before findings had subjects."""
    parts: tuple[str, ...] = ()
    message: str

    @staticmethod
    def of(finding: Finding) -> "KnownFinding":
        return KnownFinding(
            path=finding.identity[0],
            rule=finding.rule,
            op=finding.op or "",
            soc=finding.soc or "",
            subject=None if finding.predates_subjects else finding.subject,
            parts=finding.parts,
            message=finding.message,
        )


def counterparts(findings: Sequence[Finding], known: Sequence[KnownFinding]) -> dict[int, int]:
    """For the index of each finding that is known, its index in `known`. None is used twice."""
    pairs: dict[int, int] = {}

    def pair_up(
        key_of_finding: Callable[[Finding], Hashable],
        key_of_known: Callable[[KnownFinding], Hashable],
        fits: Callable[[Finding, KnownFinding], bool],
    ) -> None:
        used = set(pairs.values())
        free: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, entry in enumerate(known):
            if number not in used:
                # Version 1 said "any" for a kernel of no known SoC.
                soc = entry.soc or soc_label(None)
                free[entry.path, entry.rule, entry.op, soc, key_of_known(entry)].append(number)
        for index, f in enumerate(findings):
            if index in pairs:
                continue
            rest = f.rule, f.op or "", soc_label(f.soc), key_of_finding(f)
            candidates = free[f.identity[0], *rest] or free[f.path, *rest]
            if (match := next((n for n in candidates if fits(f, known[n])), None)) is not None:
                candidates.remove(match)
                pairs[index] = match

    # Several findings can share an identity. Pairing equal messages first leaves the new one over.
    pair_up(lambda f: (f.subject, f.message), lambda k: (k.subject, k.message), _has_no_new_part)
    pair_up(lambda f: f.subject, lambda k: k.subject, _has_no_new_part)
    if any(entry.subject is None for entry in known):
        # The surest match goes first, so that a guess does not take another finding's entry.
        pair_up(lambda f: (None, f.message), lambda k: (k.subject, k.message), lambda f, k: True)
        pair_up(lambda f: None, lambda k: k.subject, _is_named_in_message)
        pair_up(lambda f: None, lambda k: k.subject, lambda f, k: not f.subject and not f.parts)
    return pairs


def _has_no_new_part(finding: Finding, entry: KnownFinding) -> bool:
    return set(finding.parts).issubset(entry.parts)


def _is_named_in_message(finding: Finding, entry: KnownFinding) -> bool:
    """Whether the old message names the subject and all parts, apart from its "and N more"."""
    if not (finding.subject or finding.parts) or not _names(entry.message, finding.subject):
        return False
    cut_off = sum(map(int, _CUT_OFF.findall(entry.message)))
    return sum(not _names(entry.message, part) for part in finding.parts) <= cut_off


def _names(message: str, subject: str) -> bool:
    return all(
        name in message and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", message)
        for name in subject.split(SUBJECT_SEPARATOR)
        if name
    )
