"""The names and numbers of dtypes and formats.

The numbers are those of metadef's `graph/c_types.h`. Names are case-sensitive.
"""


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
