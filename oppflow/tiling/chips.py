"""What a SoC means for sources: its folder, and the macros that its compiler defines."""

import re
from functools import lru_cache

from msgspec import Struct

from oppflow.core.findings import InputError, Location
from oppflow.cpp.lexer import split
from oppflow.cpp.preprocess.conditions import DEFINED, holds


class _Chip(Struct, frozen=True):
    folder: str
    npu_arch: int
    core: str = ""
    """As in `__DAV_C220_VEC__`. Its number is `__CCE_AICORE__`."""


_CHIPS: dict[str | None, _Chip] = {
    "ascend910": _Chip("arch22", 1001, "C100"),
    "ascend310p": _Chip("arch20", 2002, "M200"),
    "ascend910b": _Chip("arch22", 2201, "C220"),
    "ascend910_93": _Chip("arch22", 2201, "C220"),
    "ascend310b": _Chip("arch22", 3002, "M300"),
    "kirinx90": _Chip("arch22", 3003),
    "kirin9030": _Chip("arch22", 3113),
    "ascend950": _Chip("arch35", 3510, "C310"),
    "ascend910_95": _Chip("arch35", 3510, "C310"),
    "ascend350": _Chip("arch35", 3510, "C310"),
    "mc62": _Chip("arch35", 5102),
    "mc62cm12a": _Chip("arch35", 5102),
}
_EARLIER_NAMES = {"arch32": "arch22"}
_BORROWS_FROM: dict[str | None, str] = {"arch20": "arch22"}
"""Most ops have no folder for this chip, and list it among those of another."""

_ARCH_FOLDER = re.compile(r"(?:^|/)(arch\d+)/")
_CORE_MACRO = re.compile(r"__DAV_([CM]\d{3})_\w*_")

OWN, BORROWED, SHARED, FOREIGN = range(4)


def distance(path: str, arch: str | None) -> int:
    """Whether a file lies in this arch folder, in one that it borrows, in none, or in another."""
    match = _ARCH_FOLDER.search(path)
    if not match:
        return SHARED
    folder = _EARLIER_NAMES.get(match[1], match[1])
    return {arch: OWN, _BORROWS_FROM.get(arch): BORROWED}.get(folder, FOREIGN)


def with_borrowed(arch: str | None) -> list[str]:
    return list(filter(None, (arch, _BORROWS_FROM.get(arch))))


def arch_folder(soc: str | None) -> str | None:
    return _CHIPS[soc].folder if soc in _CHIPS else None


@lru_cache(maxsize=4096)
def decide(condition: str, soc: str | None) -> bool | None:
    """The value of a kernel's `#if`; None unless the SoC alone settles it."""
    known, core = _macros(soc), _CHIPS[soc].core if soc in _CHIPS else ""

    def answer(defined: re.Match[str]) -> str:
        name = defined[1] or defined[2]
        if core and (macro := _CORE_MACRO.fullmatch(name)) and macro[1] != core:
            return " 0 "
        return " 1 " if name in known else f" {name} "

    texts = [known.get(text, text) for text in split(DEFINED.sub(answer, condition), 0)[0]]
    try:
        value, unknown = holds(texts, Location(""))
    except InputError:
        return None
    return None if unknown else value


def _macros(soc: str | None) -> dict[str, str]:
    if not (chip := _CHIPS.get(soc)):
        return {}
    macros = {"__NPU_ARCH__": str(chip.npu_arch), "__CCE_AICORE__": chip.core[1:]}
    if chip.core == "C310":
        macros["__DAV_C310__"] = "1"
    return {name: value for name, value in macros.items() if value}
