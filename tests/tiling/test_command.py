import pytest

from tests.tiling.support import default_of, struct

DEFINITION = """
namespace ops {
class Scale : public OpDef {
public:
    explicit Scale(const char *name) : OpDef(name) {
        this->Input("x").DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        this->Output("y").DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        this->AICore().AddConfig("ascend910b");
        OpAICoreConfig config;
        config.ExtendCfgInfo("opFile.value", "fast");
        this->AICore().AddConfig("ascend950", config);
    }
};
OP_ADD(Scale);
}
"""
REGISTERED = {"op_host/scale_tiling.h": struct("Data", "int x", register="Scale")}
BY_SOC = {
    **REGISTERED,
    "op_host/scale.cpp": DEFINITION,
    "op_kernel/scale.cpp": "GET_TILING_DATA(data, tiling);",
    "op_kernel/fast.cpp": "REGISTER_TILING_DEFAULT(Plain);",
}


@pytest.fixture
def tiling(oppflow, project, tmp_path, monkeypatch):
    """The outcome, and the default struct of each header written."""
    monkeypatch.chdir(tmp_path)

    def run(files, *args, op="Scale"):
        project(files, "算子 src")
        outcome = oppflow("tiling", op, "scale", "--source", "算子 src", *args)
        written = tmp_path.rglob("*_tiling_data.h")
        return outcome, {str(p.relative_to(tmp_path)): default_of(p.read_text()) for p in written}

    return run


def test_writes_into_the_current_folder(tiling):
    files = {**REGISTERED, "tests/t.h": struct("Old", register="Scale")}
    files["op_kernel/README.md"] = "REGISTER_TILING_DEFAULT(Plain)"
    assert tiling(files) == ((0, "scale_tiling_data.h\n", ""), {"scale_tiling_data.h": "Data"})


def test_a_soc_and_another_folder(tiling):
    outcome, written = tiling(BY_SOC, "--soc", "Ascend950", "--out", "gen")
    assert (outcome.status, written) == (0, {"gen/scale_tiling_data.h": "Plain"})


def test_says_when_a_registered_struct_is_left_out(tiling):
    outcome, written = tiling({**BY_SOC, "op_kernel/scale.cpp": "REGISTER_TILING_DEFAULT(Plain);"})
    assert (outcome.status, written) == (0, {"scale_tiling_data.h": "Plain"})
    assert '"Data" is not in the header: the kernel chooses its own struct' in outcome.out


def test_says_when_the_soc_matters(tiling):
    outcome, written = tiling(BY_SOC)
    assert (outcome.status, written) == (0, {"scale_tiling_data.h": "Data"})
    assert "this header suits ascend910b, but not ascend950" in outcome.out


def test_different_registered_structs_need_a_soc(tiling):
    files = {"op_host/scale.cpp": DEFINITION}
    for arch in ("arch22", "arch35"):
        files[f"op_host/{arch}/t.h"] = struct(arch.title(), "int x", register="Scale")
    outcome, written = tiling(files)
    assert (outcome.status, written) == (1, {})
    assert "help: choose with --soc: ascend910b, ascend950" in outcome.out
    assert tiling(files, "--soc", "ascend950")[1] == {"scale_tiling_data.h": "Arch35"}


def test_a_soc_that_the_op_lacks(tiling):
    outcome, written = tiling(BY_SOC, "--soc", "ascend91b")
    assert (outcome.status, written) == (2, {})
    assert "only for ascend910b, ascend950" in outcome.err


def test_a_kernel_alone_is_found_by_name(tiling):
    files = {"op_kernel/scale.cpp": "REGISTER_TILING_DEFAULT(Plain);"}
    assert tiling(files, op="MyScale")[1] == {"scale_tiling_data.h": "Plain"}


def test_an_unknown_op_leaves_no_header(tiling):
    outcome, written = tiling(BY_SOC, op="Scal")
    assert (outcome.status, written) == (1, {})
    assert 'error[tiling-not-found]: the sources hold no tiling data for "Scal"' in outcome.out
    assert 'did you mean "Scale"?' in outcome.out


def test_an_error_shows_its_line_and_leaves_no_header(tiling):
    outcome, written = tiling({"op_host/t.h": struct("Data", "half x", register="Scale")})
    assert (outcome.status, written) == (1, {})
    assert "算子 src/op_host/t.h:2: error[tiling-struct-invalid]" in outcome.out


def test_other_ops_faults_do_not_matter(tiling):
    files = {**REGISTERED, "op_host/other.h": struct("Bad", "half x", register="Other")}
    assert tiling(files)[0].status == 0


@pytest.mark.parametrize(
    "args",
    [
        ["../x", "--source", "."],
        ["x", "--source", "absent"],
        ["x", "absent.so"],
        ["x", "lib.so", "--source", "."],
        ["x", "lib.so", "1,two"],
        ["x", "lib.so", "Other_1"],
        ["x", "lib.so", str(1 << 64)],
        ["x", "lib.so", "1", "2"],
        ["x", "lib.so", "--timeout", "0"],
    ],
)
def test_bad_usage(oppflow, tmp_path, monkeypatch, args):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lib.so").touch()
    assert oppflow("tiling", "Scale", *args).status == 2


@pytest.mark.parametrize("opening", ["", "#ifndef __A_HEADER__\n#define GET_TILING_DATA(a, b)\n"])
def test_a_hand_written_header_is_never_replaced(oppflow, case, monkeypatch, opening):
    kernel = case("tiling-overwrites") / "tide_blend/op_kernel"
    header = kernel / "tide_blend_tiling_data.h"
    header.write_text(text := opening + header.read_text())
    monkeypatch.chdir(kernel)
    outcome = oppflow("tiling", "TideBlend", "tide_blend", "--source", "..")
    assert (outcome.status, header.read_text()) == (2, text)
    assert "oppflow did not write it" in outcome.err


def test_its_own_header_is_replaced_even_inside_the_project(tiling):
    for name in "Old", "New":
        files = {"op_host/scale_tiling.h": struct(name, "int x", register="Scale")}
        assert list(tiling(files, "--out", "算子 src/op_kernel")[1].values()) == [name]
