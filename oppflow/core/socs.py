"""The SoCs: their names, their source folders, and how a path names one."""

import re
from collections.abc import Collection, Iterable
from typing import NewType

from msgspec import Struct

Soc = NewType("Soc", str)
"""The name of one real SoC, such as `ascend910b`. What is about no particular SoC has None."""


def soc_label(soc: Soc | None, *, is_cpu: bool = False) -> str:
    """The word for a record, a report or a folder, which need one even where there is no SoC."""
    return "cpu" if is_cpu else soc or "any"


def soc_from_label(label: str | None) -> Soc | None:
    return Soc(label) if label and label not in ("any", "cpu") else None


class Architecture(Struct, frozen=True):
    folder: str
    npu_arch: int
    core: str = ""
    """As in `__DAV_C220_VEC__`. Its number is `__CCE_AICORE__`."""


ARCHITECTURES: dict[str | None, Architecture] = {
    "ascend910": Architecture("arch22", 1001, "C100"),
    "ascend310p": Architecture("arch20", 2002, "M200"),
    "ascend910b": Architecture("arch22", 2201, "C220"),
    "ascend910_93": Architecture("arch22", 2201, "C220"),
    "ascend310b": Architecture("arch22", 3002, "M300"),
    "kirinx90": Architecture("arch22", 3003),
    "kirin9030": Architecture("arch22", 3113),
    "ascend950": Architecture("arch35", 3510, "C310"),
    "ascend910_95": Architecture("arch35", 3510, "C310"),
    "ascend350": Architecture("arch35", 3510, "C310"),
    "mc62": Architecture("arch35", 5102),
    "mc62cm12a": Architecture("arch35", 5102),
}

# From the list of SoCs that build.sh accepts in ops-nn: commits b927bff23, ad121f9f2 and 2f541bc3e.
SUCCESSORS = {"ascend910_95": "ascend950", "mc62cm12a": "mc62", "ascend910_55": None}
"""The names that CANN's operator repositories have given up, and the ones that took their place."""

_CHIPS = {
    "as31xm1": "as31xm1x",
    "ascend031": "ascend031",
    "ascend035": "ascend035[ab]",
    "ascend310": "ascend310",
    "ascend310b": "ascend310b[1-4]",
    "ascend310p": r"ascend310p[1357](?:vir\d\d)?",
    "ascend350": r"ascend350_35\w\w",
    "ascend610": "ascend610",
    "ascend610lite": "ascend610lite",
    "ascend910": "ascend910(?:a|pro[ab]|premiuma)",
    "ascend910b": "ascend910b(?:[1-4]|2c|4-1)",
    "ascend910_55": r"ascend910_55\d\d",
    "ascend910_93": r"ascend910_93\d\d",
    "ascend950": r"ascend950(?:dt|pr)_95\w\w",
    "bs9sx1a": "bs9sx1a[abc]",
    "bs9sx2a": "bs9sx2a[ab]",
    "hi3796cv300cs": "hi3796cv300cs",
    "hi3796cv300es": "hi3796cv300es",
    "mc61am21a": "mc61am21a[ab]",
    "mc62": "mc62cm12aa",
    "sd3403": "sd3403",
}
"""For each SoC, a pattern for the names of its chips, in lower case."""

KNOWN_SOCS = frozenset(Soc(name) for name in (*_CHIPS, *ARCHITECTURES) if name)

DEFAULT_CHIPS = {
    "ascend310b": "Ascend310B1",
    "ascend310p": "Ascend310P3",
    "ascend350": "Ascend350_355e",
    "ascend910": "Ascend910A",
    "ascend910b": "Ascend910B1",
    "ascend910_93": "Ascend910_9391",
    "ascend950": "Ascend950PR_9599",
    "kirin9030": "Kirin9030",
    "kirinx90": "KirinX90",
    "mc62": "MC62CM12AA",
}
"""The chip that a build names to the kernel compiler for each SoC."""

_EARLIER_NAMES = {"arch32": "arch22"}
_BORROWS_FROM: dict[str | None, str] = {"arch20": "arch22"}
"""Most ops have no folder for this chip, and list it among those of another."""

_ARCH_FOLDER = re.compile(r"(?:^|/)(arch\d+)/")
_SOC = re.compile(r"(?:ascend|kirin|hi|bs|as|mc|sd)x?\d[a-z0-9_]*")
_OP_INFO_NAME = re.compile(r"aic-(\w+)-ops-info(?:-\w+)?\.(?:ini|json)", re.ASCII | re.IGNORECASE)
# An installed vendor has tbe/config/ between ai_core/ and the SoC.
_SOC_FOLDER = re.compile(r"(?:^|/|op_info_cfg\.)ai_core/(?:tbe/config/)?(?!tbe/)([^/]+)(?=/)")

OWN, BORROWED, SHARED, FOREIGN = range(4)


def looks_like_soc(name: str) -> bool:
    """The set of SoCs is open, so a name is judged by its family: `ascend910_93`, `kirinx90`."""
    return _SOC.fullmatch(name) is not None


def is_obsolete(soc: Soc, supported: Collection[Soc]) -> bool:
    """Whether it is a known SoC that a build refuses. `supported` is the build's list, if any."""
    return soc in KNOWN_SOCS and soc not in supported if supported else soc in SUCCESSORS


def successor(soc: Soc, supported: Collection[Soc]) -> str | None:
    """The SoC's new name, if the build accepts that."""
    name = SUCCESSORS.get(soc)
    return name if name in supported or not supported else None


def soc_named(text: str) -> Soc:
    """The SoC that a user means by its own name or a chip's, such as `Ascend910B3`.

    Never for a folder's name. `Ascend910B`, spelt as a device spells it, is a chip of ascend910.
    """
    if text == "Ascend910B":
        return Soc("ascend910")
    name = text.lower()
    owners = (soc for soc, chips in _CHIPS.items() if re.fullmatch(chips, name))
    return Soc(next(owners, name if looks_like_soc(name) else text))


def soc_of(path: str, folders: Iterable[str] = ()) -> Soc | None:
    """The SoC of a file, whose content never names one.

    Whatever stands where a path should have the SoC counts. Failing that, the first of `folders`
    that looks like a SoC does.
    """
    if match := _OP_INFO_NAME.fullmatch(path.rpartition("/")[2]):
        return Soc(match[1].lower())
    placed: list[str] = _SOC_FOLDER.findall(path)
    name = placed[-1] if placed else next(filter(looks_like_soc, folders), None)
    return Soc(name) if name else None


def arch_of(path: str) -> str | None:
    """The arch folder that a file lies in, by its present name."""
    match = _ARCH_FOLDER.search(path)
    return _EARLIER_NAMES.get(match[1], match[1]) if match else None


def distance(path: str, arch: str | None) -> int:
    """Whether a file lies in this arch folder, in one that it borrows, in none, or in another."""
    if not (folder := arch_of(path)):
        return SHARED
    return {arch: OWN, _BORROWS_FROM.get(arch): BORROWED}.get(folder, FOREIGN)


def with_borrowed(arch: str | None) -> list[str]:
    return list(filter(None, (arch, _BORROWS_FROM.get(arch))))


def arch_folder(soc: Soc | None) -> str | None:
    return ARCHITECTURES[soc].folder if soc in ARCHITECTURES else None
