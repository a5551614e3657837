"""From faults to findings.

Entries are written by copying one another, so one slip is usually there dozens of times. Checks
yield every occurrence, by its path in the JSON; here they become one located finding per cause.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, Severity, did_you_mean
from oppflow.core.jsontext import JsonDocument, Key
from oppflow.core.rules import LIMIT_EXCEEDED, Rule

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

    @property
    def is_error(self) -> bool:
        return self.rule.severity is Severity.ERROR

    def under(self, *keys: Key) -> "JsonProblem":
        """The same fault, seen from further up the document."""
        return replace(self, keys=keys + self.keys)


def summarise(
    faults: Iterable[JsonProblem],
    document: JsonDocument,
    path: str,
    op: str | None,
    soc: str | None,
) -> Iterator[Finding]:
    """One finding for each distinct error or misspelling, and one for each other rule."""

    def locate(place: Location | Keys) -> Location:
        found = document.locate(*place) if isinstance(place, tuple) else place
        return Location(found.path or path, found.line)

    causes: dict[tuple[str, str], list[JsonProblem]] = {}
    for fault in faults:
        cause = fault.rule.name, fault.message if fault.is_error or fault.misspelt else ""
        if cause not in causes and len(causes) == MAX_FINDINGS:
            message = f"more faults than the limit of {MAX_FINDINGS}; the rest are not shown"
            yield LIMIT_EXCEEDED.at(
                Location(path), message, op=op, soc=soc, help="fix those shown first"
            )
            break
        causes.setdefault(cause, []).append(fault)
    for group in causes.values():
        first = group[0]
        yield first.rule.at(
            locate(first.keys),
            _message(group),
            op=op,
            soc=soc,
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
    return abridged([f"{text} ({n} times)" if n > 1 else text for text, n in counts.items()], "; ")
