"""The toolkit's enums, and how op-info files spell their members."""

from collections.abc import Iterable, Mapping
from itertools import repeat

from oppflow.core.types import DTYPE_ALIASES, DTYPE_ENUM, FORMAT_IDS
from oppflow.cpp.runtime.calls import Library
from oppflow.cpp.runtime.numbers import INT, UINT32, EnumType
from oppflow.cpp.runtime.standard import GLOBALS
from oppflow.cpp.runtime.strings import STRING

GE, OPS = Library(), Library()
TOOLKIT = Library(GLOBALS, GE, OPS)
"""All that a definition sees without declaring it."""
TOOLKIT.add(ge=GE, ops=OPS)
GE.add(AscendString=STRING, graphStatus=UINT32, GRAPH_SUCCESS=UINT32.cast(0))


def _enum(
    home: Library, name: str, numbers: Mapping[str, int], is_scoped: bool = False
) -> EnumType:
    members = Library()
    type = EnumType(name, INT, members)
    values = {member: type.cast(number) for member, number in numbers.items()}
    members.add(**values)
    home.add(**{name.removeprefix("ge::"): type}, **({} if is_scoped else values))
    return type


def _counted(name: str, members: Iterable[str], is_scoped: bool = True) -> EnumType:
    return _enum(OPS, name, {member: n for n, member in enumerate(members)}, is_scoped)


OPTIONS = ("IGNORE", "OPTIONAL", "REQUIRED", "DYNAMIC", "VIRTUAL")
FOLLOW_KINDS = ("ALL", "DTYPE", "FORMAT", "SHAPE")
SCALAR_TYPES = (
    *(f"{sign}INT{bits}" for bits in (64, 32, 16, 8) for sign in ("U", "")),
    *("FLOAT32", "FLOAT16"),
)

_DTYPES = DTYPE_ENUM | {"max": max(DTYPE_ENUM.values()) + 1}
_FORMATS = FORMAT_IDS | {"END": max(FORMAT_IDS.values()) + 1, "MAX": 0xFF}

DATA_TYPE = _enum(GE, "ge::DataType", {f"DT_{name.upper()}": n for name, n in _DTYPES.items()})
FORMAT = _enum(GE, "ge::Format", {f"FORMAT_{name}": n for name, n in _FORMATS.items()})
OPTION = _counted("Option", OPTIONS, is_scoped=False)
FOLLOW_TYPE = _counted("FollowType", FOLLOW_KINDS)
SCALAR_TYPE = _counted("ScalarType", SCALAR_TYPES)
DEPEND_SCOPE = _counted("DependScope", ("ALL", "TILING"))
_counted("FormatCheckOption", ("DEFAULT", "STRICT"))
_counted("HcclServerType", ("AICPU", "AICORE", "CCU"))

# op_build's own tables lack these members, and it prints a placeholder.
_UNNAMED_DTYPES = ("variant", "undefined", "uint2", "hifloat4")
_UNNAMED_FORMATS = ("FRACTAL_ZZ", "RESERVED", "ALL", "NULL")

_DTYPE_NAMES = {
    id: DTYPE_ALIASES.get(name, name)
    for name, id in DTYPE_ENUM.items()
    if name not in _UNNAMED_DTYPES
}
_FORMAT_NAMES = {
    id: name.removeprefix("FRACTAL_" if name.endswith("STRIDE8_TRANS") else "HASHTABLE_")
    for name, id in FORMAT_IDS.items()
    if name not in _UNNAMED_FORMATS
}


def dtype_names(dtypes: Iterable[int]) -> tuple[str, ...]:
    return tuple(map(_DTYPE_NAMES.get, dtypes, repeat("unknow")))


def format_names(formats: Iterable[int]) -> tuple[str, ...]:
    return tuple(map(_FORMAT_NAMES.get, formats, repeat("UNKNOWN")))
