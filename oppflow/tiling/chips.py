"""What a SoC means for sources: its folder, and the macros that its compiler defines."""

import re
from functools import lru_cache

from msgspec import Struct

from oppflow.core.findings import InputError, Location
from oppflow.cpp.conditions import holds
from oppflow.cpp.lexer import split


class _Chip(Struct, frozen=True):
    folder: str
    npu_arch: int
    cce_aicore: int | None = None


_CHIPS: dict[str | None, _Chip] = {
    "ascend910": _Chip("arch22", 1001, 100),
    "ascend310p": _Chip("arch22", 2002, 200),
    "ascend910b": _Chip("arch22", 2201, 220),
    "ascend910_93": _Chip("arch22", 2201, 220),
    "ascend310b": _Chip("arch22", 3002, 300),
    "kirinx90": _Chip("arch22", 3003),
    "kirin9030": _Chip("arch22", 3113),
    "ascend950": _Chip("arch35", 3510, 310),
    "ascend910_95": _Chip("arch35", 3510, 310),
    "ascend350": _Chip("arch35", 3510, 310),
    "mc62": _Chip("arch35", 5102),
    "mc62cm12a": _Chip("arch35", 5102),
}
_EARLIER_NAMES = {"arch32": "arch22"}

_ARCH_FOLDER = re.compile(r"(?:^|/)(arch\d+)/")
_DEFINED = re.compile(r"\bdefined\b\s*+(?:\(\s*+(\w+)\s*+\)|(\w+))")

OWN, SHARED, FOREIGN = range(3)


def distance(path: str, arch: str | None) -> int:
    """Whether a file lies in this arch folder, in none, or in another."""
    match = _ARCH_FOLDER.search(path)
    if not match:
        return SHARED
    return OWN if _EARLIER_NAMES.get(match[1], match[1]) == arch else FOREIGN


def arch_folder(soc: str | None) -> str | None:
    return _CHIPS[soc].folder if soc in _CHIPS else None


@lru_cache(maxsize=4096)
def decide(condition: str, soc: str | None) -> bool | None:
    """The value of a kernel's `#if`; None unless the SoC alone settles it."""
    known = _macros(soc)

    def answer(defined: re.Match[str]) -> str:
        name = defined[1] or defined[2]
        return " 1 " if name in known else f" {name} "

    texts = [known.get(text, text) for text in split(_DEFINED.sub(answer, condition), 0)[0]]
    try:
        value, unknown = holds(texts, Location(""))
    except InputError:
        return None
    return None if unknown else value


def _macros(soc: str | None) -> dict[str, str]:
    chip = _CHIPS.get(soc)
    values = {"__NPU_ARCH__": chip.npu_arch, "__CCE_AICORE__": chip.cce_aicore} if chip else {}
    return {name: str(value) for name, value in values.items() if value}
