import pytest

from oppflow.core.types import CPU_DTYPE_IDS, DTYPE_IDS, FORMAT_IDS, intended_type

ANY = DTYPE_IDS | FORMAT_IDS
FORMAT_CONSTANTS = {f"FORMAT_{name}" for name in FORMAT_IDS}


@pytest.mark.parametrize(
    ("word", "known", "meant"),
    [
        ("DT_BFLOAT16", CPU_DTYPE_IDS, "DT_BF16"),
        ("DT_BFLAOT16", CPU_DTYPE_IDS, "DT_BF16"),
        ("DT_FLOAT64", CPU_DTYPE_IDS, "DT_DOUBLE"),
        ("float32", CPU_DTYPE_IDS, "DT_FLOAT"),
        ("ge::DT_BF16", ANY, "bfloat16"),
        ("FP32", ANY, "float32"),
        ("half", ANY, "float16"),
        ("uint8_t", ANY, "uint8"),
        ("flaot16", ANY, "float16"),
        ("foat16", ANY, "float16"),
        ("unit8", ANY, "uint8"),
        ("int23", ANY, "int32"),
        ("nd", ANY, "ND"),
        ("FRACTL_NZ", ANY, "FRACTAL_NZ"),
        ("FORMAT_NZ", FORMAT_CONSTANTS, "FORMAT_FRACTAL_NZ"),
        ("FORMAT_LOOKUP_KEYS", FORMAT_CONSTANTS, "FORMAT_HASHTABLE_LOOKUP_KEYS"),
        ("nd", DTYPE_IDS, None),
    ],
)
def test_another_spelling_or_one_slip(word, known, meant):
    assert intended_type(word, known) == meant


@pytest.mark.parametrize(
    "word",
    [
        "uint4",
        "int",
        "int128",
        "int6",
        "quint32",
        "float8",
        "float1",
        "float8_e4m3",
        "float8_e2m5",
        "bfloat32",
        "bloat16",
        "cfloat",
        "tfloat32",
        "hifloat16",
        "complex256",
        "NCWH",
        "NHCW",
        "NWC",
        "NC1HWC",
        "FRACTAL_ZN",
        "FRACTAL_NZ_C0_64",
        "DT_",
        "16",
    ],
)
def test_a_type_that_only_looks_alike_is_not_suggested(word):
    assert intended_type(word, ANY) is None


def test_no_known_name_is_taken_for_another_type():
    for table in DTYPE_IDS, CPU_DTYPE_IDS, FORMAT_IDS:
        assert {name: table[intended_type(name.swapcase(), table)] for name in table} == table
