"""From faults to findings.

Entries are written by copying one another, so one mistake is usually there dozens of times. Checks
yield every occurrence, by its path in the JSON; here they become one located finding per cause.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, did_you_mean, subject_of
from oppflow.core.jsontext import JsonDocument, Key
from oppflow.core.rules import LIMIT_EXCEEDED, Rule
from oppflow.core.socs import Soc
from oppflow.core.wording import with_count

MAX_FINDINGS = 200
"""In one file. Each costs a pass over the text, to find its line."""

_SHOWN = 3

Keys = tuple[Key, ...]


class JsonProblem(Struct, frozen=True):
    rule: Rule
    keys: Keys
    message: str
    help: str = ""
    see: Location | Keys | None = None
    """The other place. Keys, and a location without a path, are in this file."""
    misspelt: tuple[str, Iterable[str]] | None = None
    """A word and the known ones. Guessing is slow, so it waits until the fault is reported."""
    severity: Severity | None = None
    subject: str = ""
    """As for a finding. It is never an entry's number, since entries move."""
    parts: Sequence[str] = ()
    """In place of `subject`, if the message lists several things."""

    @property
    def is_error(self) -> bool:
        return self.rule.severity is Severity.ERROR

    @property
    def stands_alone(self) -> bool:
        """Whether it is reported apart from the other faults of its rule."""
        return self.is_error or self.misspelt is not None

    def about(self, owner: str) -> "JsonProblem":
        """The same fault, with the tensor or attribute that it is in as part of its subject."""
        return replace(self, subject=subject_of(owner, self.subject))

    def under(self, *keys: Key) -> "JsonProblem":
        """The same fault, seen from further up the document."""
        return replace(self, keys=keys + self.keys)


def summarise(
    faults: Iterable[JsonProblem],
    document: JsonDocument,
    path: str,
    op: str | None,
    soc: Soc | None,
) -> Iterator[Finding]:
    """One finding for each distinct error or misspelling, and one for each other rule."""

    def locate(place: Location | Keys) -> Location:
        found = document.locate(*place) if isinstance(place, tuple) else place
        return Location(found.path or path, found.line)

    causes: dict[tuple[str, str], list[JsonProblem]] = {}
    for fault in faults:
        cause = fault.rule.name, fault.message if fault.stands_alone else ""
        if cause not in causes and len(causes) == MAX_FINDINGS:
            message = f"more faults than the limit of {MAX_FINDINGS}; the rest are not shown"
            yield LIMIT_EXCEEDED.at(
                Location(path), message, op=op, soc=soc, help="fix those shown first"
            )
            break
        causes.setdefault(cause, []).append(fault)
    for group in causes.values():
        # The first fault gives the finding its severity, so notes go last.
        group.sort(key=lambda fault: (fault.severity or fault.rule.severity) is Severity.INFO)
        first = group[0]
        parts = (part for fault in group for part in (fault.subject, *fault.parts))
        yield first.rule.at(
            locate(first.keys),
            _message(group),
            op=op,
            soc=soc,
            subject=first.subject if first.stands_alone else "",
            parts=() if first.stands_alone else parts,
            see=locate(first.see) if first.see else None,
            help=first.help or (did_you_mean(*first.misspelt) if first.misspelt else ""),
            severity=first.severity,
        )


def abridged(items: Sequence[str], separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    more = [f"and {len(items) - _SHOWN} more"] if len(items) > _SHOWN + 1 else items[_SHOWN:]
    return separator.join([*items[:_SHOWN], *more])


def _message(group: list[JsonProblem]) -> str:
    counts = Counter(fault.message for fault in group)
    return abridged([with_count(text, n) for text, n in counts.items()], "; ")
