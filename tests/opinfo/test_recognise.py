import pytest

from oppflow.core.socs import soc_of
from oppflow.opinfo.recognise import is_op_info_ini, is_op_info_json
from tests.opinfo.samples import AI_CORE, CPU, parsed


@pytest.mark.parametrize(
    "text", [AI_CORE, CPU, "  [A]\n  input0.name = x", "[A]\ninput0.paramType=x\ninput0.format=nd"]
)
def test_op_info_ini(text):
    assert is_op_info_ini(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[BlendOperation]\ninput0.name=x\ninput0.dtype=float16\ninput0.format=nd",
        "[Blend]\ndefault=0",
        "[Blend]\n#input0.name=x",
        "[version]\nSoC_version=Ascend910B1",
        "Blend=high_performance",
        "input0.name=x",
    ],
)
def test_other_ini(text):
    assert not is_op_info_ini(text)


def test_op_info_json():
    assert is_op_info_json(parsed(AI_CORE))
    assert is_op_info_json(parsed(CPU) | {"Broken": 1})


@pytest.mark.parametrize("value", [None, [], {}, {"A": {"input0": "x"}}, {"A": {"inputs": {}}}])
def test_other_json(value):
    assert not is_op_info_json(value)


@pytest.mark.parametrize(
    ("path", "soc"),
    [
        ("autogen/aic-ascend910_93-ops-info.ini", "ascend910_93"),
        ("ai_core/tbe/config/x/aic-kirinx90-ops-info-nn.json", "kirinx90"),
        ("AIC-Ascend310P-OPS-INFO.INI", "ascend310p"),
        ("tbe/op_info_cfg/ai_core/ascend310/math/blend.ini", "ascend310"),
        ("/ai_core/work/tbe/op_info_cfg.ai_core/ascend610/blend.ini", "ascend610"),
        ("tbe/op_info_cfg/ai_core/blend.ini", None),
        ("aic-..-ops-info.ini", None),
        ("op_impl/ai_core/tbe/config/ascend310/blend.json", "ascend310"),
        ("op_impl/ai_core/tbe/blend.json", None),
    ],
)
def test_soc_of(path, soc):
    assert soc_of(path) == soc
