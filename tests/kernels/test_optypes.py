import pytest

from oppflow.kernels.listed import DeclaredOp, ListedKernel
from tests.kernels.samples import INDEX, SOC, compiled, package


@pytest.fixture
def op_type(project):
    """The type in the index and in the new key, and whether it was called a guess."""

    def run(path, key_format="legacy", declared=(), listed=()):
        folder, name = path.split("/")
        built = package(project(compiled(f"{SOC}/{folder}", name)), key_format, declared, listed)
        [(indexed, description)] = built.json(INDEX).items()
        assert f"{indexed}/d=0" in str(description["binaryList"][0]["simplifiedKey"])
        return indexed + "?" * len(built.messages("kernel-op-type-guessed"))

    return run


@pytest.mark.parametrize(
    ("path", "key_format", "expected"),
    [
        ("blend/Blend_Fast_01ab", "legacy", "Blend"),
        ("blend_apt/Blend_01ab", "legacy", "Blend"),
        ("elsewhere/Blend_ND_01ab", "legacy", "Blend"),
        ("soft_blend/Soft_Blend_fp16", "legacy", "Soft_Blend"),
        ("elsewhere/Soft_Blend_01ab", "legacy", "Soft_Blend"),
        ("blend_v2/BlendV2Fp16_all", "legacy", "BlendV2Fp16?"),
        ("blend_v2/BlendV2Fp16_all", "compiler", "BlendV2"),
        ("blend/BlendV2_01ab", "compiler", "BlendV2?"),
        ("soft_blend/soft_blend_all", "compiler", "soft?"),
    ],
)
def test_without_definitions_the_name_and_folder_decide(op_type, path, key_format, expected):
    assert op_type(path, key_format) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("blend_v2/Blend_fp16", "BlendV2"),
        ("blend_v2/Mix_fp16", "Mix"),
        ("blend_v2/anything", "BlendV2"),
        ("shared/Sharpen_01ab", "Sharpen"),
        ("shared/MixInt8_01ab", "Mix"),
        ("bin/a_b_c_01ab", "a_b"),
        ("blur/Blu_01ab", "Blu?"),
    ],
)
def test_definitions_come_before_the_name(op_type, path, expected):
    declared = [
        *(DeclaredOp(name, SOC, None) for name in ("Blend", "BlendV2", "a_b")),
        *(DeclaredOp(name, None, "shared") for name in ("Mix", "Sharpen")),
        DeclaredOp("Blur", "ascend310p", None),
    ]
    assert op_type(path, declared=declared) == expected


def test_the_binary_config_comes_before_definitions(op_type):
    declared, listed = [DeclaredOp("Blend", SOC, None)], [ListedKernel(SOC, "Blend_1", "Mix")]
    assert op_type("blend/Blend_1_high_precision", declared=declared, listed=listed) == "Mix"


def test_a_name_that_two_configs_list_goes_to_the_op_of_the_folder(op_type):
    listed = [ListedKernel(SOC, "Blend_1", name) for name in ("Blend", "BlendV2", "BlendV3")]
    assert op_type("blend_v2/Blend_1", listed=listed) == "BlendV2"


def test_an_existing_key_comes_before_the_name(project):
    files = compiled(f"{SOC}/blend", simplifiedKey=["Mix/d=0,p=0/1,2"], simplifiedKeyMode=0)
    assert list(package(project(files)).json(INDEX)) == ["Mix"]
