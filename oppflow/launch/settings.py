"""A vendor's `launch` settings, and the notation for the extents that a sweep gives a symbol."""

import re
from collections.abc import Iterable

from msgspec import Struct

from oppflow.core.findings import quoted

MAX_EXTENT = 2**63 - 1

Extents = int | str | list[int | str]
"""`768`, `1..4096`, `32..4096+32`, `1..65536x2`, or several: in a list, or joined by commas."""

_TERM = re.compile(r"([0-9]{1,19})(?:\s*\.\.\s*([0-9]{1,19})(?:\s*([+x])\s*([0-9]{1,19}))?)?")


class LaunchSettings(Struct, frozen=True, forbid_unknown_fields=True):
    sweeps: dict[str, dict[str, Extents]] = {}
    """By kernel name, then by symbol."""

    def __post_init__(self) -> None:
        for kernel, symbols in self.sweeps.items():
            for symbol, extents in symbols.items():
                try:
                    parse_extents(extents)
                except ValueError as error:
                    raise ValueError(f"{quoted(symbol)} of {quoted(kernel)}: {error}") from None


def parse_extents(extents: int | str | Iterable[int | str]) -> list[range]:
    """The extents as ascending ranges, so that their number is known before any is listed.

    Raises `ValueError`.
    """
    if isinstance(extents, range) and extents:
        first, last = sorted((extents[0], extents[-1]))
        return _runs(f"{first}..{last}+{abs(extents.step)}")
    items = [extents] if isinstance(extents, str) or not isinstance(extents, Iterable) else extents
    runs = [run for item in items for term in str(item).split(",") for run in _runs(term.strip())]
    if not runs:
        raise ValueError("the list of extents is empty")
    return runs


def _runs(term: str) -> list[range]:
    match = _TERM.fullmatch(term)
    if not match:
        raise ValueError(f"{quoted(term)} is not like 768, 1..4096, 32..4096+32 or 1..65536x2")
    first, last, step = int(match[1]), int(match[2] or match[1]), int(match[4] or 1)
    if not 1 <= first <= last <= MAX_EXTENT:
        raise ValueError(f"{quoted(term)} must start at 1 or more, ascend, and fit in 64 bits")
    if step < (2 if match[3] == "x" else 1):
        raise ValueError(f"the step of {quoted(term)} does not advance")
    if match[3] != "x":
        return [range(first, last + 1, step)]
    powers = (first * step**exponent for exponent in range(MAX_EXTENT.bit_length()))
    return [range(extent, extent + 1) for extent in powers if extent <= last]
