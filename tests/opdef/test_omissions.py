import pytest

from oppflow.core.omissions import Omission
from tests.opdef.support import PATH, X, definition, read_files

CONFIG = """static ops::OpAICoreConfig Make() { return {}; }
REGISTER_OP_AICORE_CONFIG(Scale, ascend950, Make);"""
NOT_COMPILED = {"scale/CMakeLists.txt": "add_modules_sources(ACLNNTYPE no_need_aclnn)"}


@pytest.mark.parametrize(
    ("text", "reason", "line"),
    [
        (definition(X, socs=""), "its definition configures no SoC", 2),
        (definition("Unknown();"), "its definition cannot be read", 2),
        (definition(X)[:-3], "its definition cannot be read", 0),
        (definition(X).replace("OP_ADD(Scale);", ""), "no OP_ADD registers it", 2),
        (
            definition(X).replace("OpDef(name)", 'OpDef("Shift")'),
            'its constructor names it "Shift"',
            2,
        ),
        (
            definition(X + 'Output("y").DataType({ge::DT_INT8});'),
            "its lists of dtypes and formats cannot be expanded",
            2,
        ),
        (CONFIG, "only REGISTER_OP_AICORE_CONFIG names it", 2),
    ],
    ids=range(7),
)
def test_an_op_without_an_entry_has_a_reason(text, reason, line):
    result = read_files({PATH: text})
    assert "Scale" not in {entry.name for entry in result.entries}
    assert result.omitted == [Omission("Scale", reason, PATH, line)]


@pytest.mark.parametrize("text", [definition(X), CONFIG], ids=["defined", "configured"])
def test_a_file_that_the_build_does_not_compile(text):
    assert read_files({PATH: text} | NOT_COMPILED).omitted == [
        Omission("Scale", "its CMakeLists.txt says ACLNNTYPE no_need_aclnn", PATH, 2)
    ]


def test_an_op_that_another_file_configures_is_not_omitted():
    result = read_files({PATH: definition(X, socs=""), "ext/scale_def.cpp": CONFIG})
    assert (list(result.sections), result.omitted) == (["ascend950"], [])
