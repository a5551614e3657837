"""The names and numbers of dtypes and formats.

The numbers are those of metadef's `graph/c_types.h`. Names are case-sensitive.
"""

import re
from collections.abc import Container

from oppflow.core.names import squashed


def _numbered(names: str) -> dict[str, int]:
    """Names in the order of their numbers; "-" stands for an unassigned one."""
    return {name: number for number, name in enumerate(names.split()) if name != "-"}


DTYPE_ENUM = _numbered(
    """
    float float16 int8 int32 uint8 - int16 uint16 uint32 int64 uint64 double bool string
    dual_sub_int8 dual_sub_uint8 complex64 complex128 qint8 qint16 qint32 quint8 quint16
    resource string_ref dual variant bf16 undefined int4 uint1 int2 uint2 complex32 hifloat8
    float8_e5m2 float8_e4m3fn float8_e8m0 float6_e3m2 float6_e2m3 float4_e2m1 float4_e1m2
    hifloat4
    """
)
"""The members of `ge::DataType`, in lower case and without `DT_`."""

DTYPE_IDS = DTYPE_ENUM | {
    alias: DTYPE_ENUM[name]
    for alias, name in (("float32", "float"), ("float64", "double"), ("bfloat16", "bf16"))
}
"""Every spelling of AI Core op-info files and kernel JSON files."""

CPU_DTYPE_IDS = {f"DT_{name.upper()}": id for name, id in DTYPE_IDS.items() if name != "float64"}

DTYPE_ALIASES = {"float": "float32", "float64": "double", "bf16": "bfloat16"}
"""Spellings that the kernel compiler does not know, and the ones it does."""

COMPILER_DTYPES = DTYPE_IDS.keys() - DTYPE_ALIASES.keys()

FORMAT_IDS = _numbered(
    """
    NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0
    FRACTAL_DECONV_TRANSPOSE FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN
    FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN NC1KHKWHWC0 BN_WEIGHT FILTER_HWCK
    HASHTABLE_LOOKUP_LOOKUPS HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE
    HASHTABLE_LOOKUP_OUTPUT HASHTABLE_LOOKUP_HITS C1HWNCoC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ
    NCDHW DHWCN NDC1HWC0 FRACTAL_Z_3D CN NC DHWNC FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZN_LSTM
    FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS FRACTAL_ZN_RNN NYUV NYUV_A NCL FRACTAL_Z_WINO
    C1HWC0 FRACTAL_NZ_C0_16 FRACTAL_NZ_C0_32 FRACTAL_NZ_C0_2 FRACTAL_NZ_C0_4 FRACTAL_NZ_C0_8
    """
)
"""The members of `ge::Format`, without `FORMAT_`."""

FORMAT_ALIASES = {
    "DECONV_SP_STRIDE8_TRANS": "FRACTAL_DECONV_SP_STRIDE8_TRANS",
    "FORMAT_RESERVED": "RESERVED",
    "UNDEFINED": "RESERVED",
    **{n.removeprefix("HASHTABLE_"): n for n in FORMAT_IDS if n.startswith("HASHTABLE_")},
}
"""Further spellings in op-info files."""

FORMATS_LIKE_ND = ("NCHW", "NHWC", "NCDHW", "DHWCN", "NCL")
"""A single-op call looks its kernel up with ND in place of these."""

CONSTANT_PREFIXES = ("DT_", "FORMAT_")
"""How the C++ names of dtypes and formats start."""

_OTHER_SPELLINGS = {
    "float": "float32 fp32 f32",
    "float16": "half fp16 f16",
    "double": "float64 fp64 f64",
    "bf16": "bfloat16 bfloat",
    "float8_e5m2": "fp8_e5m2",
    "float8_e4m3fn": "fp8_e4m3fn",
    "float4_e2m1": "fp4_e2m1 fp4x2_e2m1",
    "float4_e1m2": "fp4_e1m2 fp4x2_e1m2",
    "bool": "boolean",
    "FRACTAL_NZ": "NZ",
    "NC1HWC0": "5HD",
    "NDC1HWC0": "6HD",
}
_DECORATION = re.compile(r"^(?:ge::|torch\.|np\.)?(?:acl_)?(?:dt_|format_)?|_t$")
_WORDS = [
    "bfloat",
    "bool",
    "complex",
    "double",
    "float",
    "fractal",
    "hifloat",
    "int",
    "qint",
    "quint",
    "string",
    "uint",
]


def _spellings() -> dict[str, tuple[str, str]]:
    """From each spelling, squashed, to the names that op-info files and C++ use for it."""
    usual = {name: (DTYPE_ALIASES.get(name, name), f"DT_{name.upper()}") for name in DTYPE_ENUM}
    usual |= {name: (name, f"FORMAT_{name}") for name in FORMAT_IDS}
    others = {other: name for name, text in _OTHER_SPELLINGS.items() for other in text.split()}
    # UNDEFINED is a dtype too, and keeps that meaning.
    every = {other: usual[name] for other, name in (others | FORMAT_ALIASES).items()} | usual
    return {squashed(spelling): names for spelling, names in every.items()}


_SPELLINGS = _spellings()

DTYPE_SPELLINGS = {word: names[0] for word, names in _SPELLINGS.items() if names[0] in DTYPE_IDS}
"""From each spelling of a dtype, squashed, to its usual name."""


def intended_type(word: str, known: Container[str]) -> str | None:
    """The dtype or format in `known` that `word` stands for, or None if that is not certain.

    A similar name proves nothing here: `uint4` is not `int4`, and `NCWH` is not `NCHW`. So `word`
    must be another spelling of the type, apart from at most one typing mistake.
    """
    bare = _DECORATION.sub("", word.lower())
    names = _SPELLINGS.get(squashed(bare)) or _SPELLINGS.get(squashed(_without_typo(bare)))
    return next((name for name in names or () if name in known), None)


def type_hint(word: str, known: Container[str]) -> str:
    """`did_you_mean` for a dtype or a format."""
    name = intended_type(word, known)
    return f'did you mean "{name}"?' if name else ""


def _without_typo(name: str) -> str:
    """Corrects the word that starts the name, or else swaps the two digits that follow it."""
    rest = name.lstrip("abcdefghijklmnopqrstuvwxyz")
    start = name.removesuffix(rest)
    if start in _WORDS:
        return start + rest[::-1] if re.fullmatch("[0-9]{2}", rest) else name
    near = [word for word in _WORDS if _is_one_typo(start, word)]
    # Another first letter usually names another type, as in `cfloat`.
    is_certain = len(near) == 1 and (near[0][0] == start[0] or sorted(near[0]) == sorted(start))
    return near[0] + rest if is_certain else name


def _is_one_typo(typed: str, word: str) -> bool:
    """Whether one letter is added, missing or wrong, or two neighbours are swapped."""
    while typed and word and typed[0] == word[0]:
        typed, word = typed[1:], word[1:]
    swapped = typed[1::-1] + typed[2:]
    return word in (typed[1:], swapped) or word[1:] in (typed, typed[1:])
