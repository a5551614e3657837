import pytest

from oppflow.kernels.listed import ListedKernel
from tests.kernels.samples import SOC, compiled, package, tensor

PATH = f"{SOC}/blend/Blend_01ab.json"
OPTIONAL = tensor("int32", paramType="optional")


@pytest.fixture
def build(project):
    def run(key_format, listed=(), **support):
        return package(project(compiled(f"{SOC}/blend", **support)), key_format, listed=listed)

    return run


def key_in(built):
    return built.json(PATH)["supportInfo"].get("simplifiedKey")


@pytest.mark.parametrize(
    ("support", "key"),
    [
        ({}, "d=0,p=0,o=0/1,2/"),
        ({"deterministic": "true", "implMode": "high_precision"}, "d=1,p=2,o=0/1,2/"),
        ({"deterministic": "ignore", "implMode": "keep_fp16"}, "d=0,p=0,o=0/1,2/"),
        ({"inputs": [None, {}, OPTIONAL]}, "d=0,p=0,o=0/0,0/0,0/3,2/"),
        ({"inputs": [[tensor("bf16", "NCL"), tensor()]]}, "d=0,p=0,o=0/27,47/"),
        ({"inputs": ..., "outputs": [tensor("unheard_of")]}, "d=0,p=0,o=0//"),
    ],
)
def test_legacy_key(build, support, key):
    built = build("legacy", **support)
    assert (key_in(built), built.findings) == (f"Blend/{key}", [])


@pytest.mark.parametrize(
    ("support", "tails"),
    [
        ({"inputs": [tensor(), OPTIONAL, None]}, ["/1,2/,/2,2"]),
        ({"inputs": [tensor("float", dtype_match_mode="DtypeByte")]}, ["/3,2/2,2"]),
        (
            {
                "inputs": [tensor(dtypeForBinQuery=["int8", "bool"])],
                "outputs": [tensor(formatForBinQuery=["NCHW", "NHWC"])],
            },
            ["/2,2/1,0", "/12,2/1,1"],
        ),
        (
            {"inputs": [tensor(formatForBinQuery=["NCHW"], format_match_mode="FormatFixed")]},
            ["/1,2/2,2"],
        ),
        ({"simplifiedKeyMode": 0, "attrs": [{"name": "axis", "value": 3}]}, ["/1,2/2,2"]),
        ({"simplifiedKeyMode": 1, "inputs": [OPTIONAL]}, ["/3,2/2,2"]),
        (
            {"simplifiedKeyMode": 1, "inputs": [OPTIONAL], "optionalInputMode": "gen_placeholder"},
            ["/2,2"],
        ),
        (
            {"simplifiedKeyMode": 1, "inputs": [tensor(), [tensor()] * 3, tensor()]},
            ["/1,2/1,2,3/1,2,3/2,2"],
        ),
        (
            {
                "simplifiedKeyMode": 1,
                "inputs": [[tensor()]],
                "dynamicParamMode": "folded_with_desc",
            },
            ["/1,2/2,2"],
        ),
        (
            {
                "simplifiedKeyMode": 1,
                "attrs": [{"value": True}, None, {"value": None}, {"value": 'a"b'}],
            },
            ['/1,2/2,2/1,,a"b'],
        ),
    ],
)
def test_compiler_keys_name_tensors_and_attributes(build, support, tails):
    built = build("compiler", **support)
    assert (key_in(built), built.findings) == ([f"Blend/d=0,p=0{tail}" for tail in tails], [])


@pytest.mark.parametrize(
    ("support", "settings"),
    [
        ({"deterministic": "true", "implMode": "keep_fp16"}, ["d=1,p=7"]),
        (
            {"implMode": "high_precision,high_performance", "staticKey": "a,b,c"},
            ["d=0,p=2", "d=0,p=1", "d=0,p=0"],
        ),
        (
            {"deterministic": "ignore", "implMode": "high_precision", "staticKey": "a,b"},
            ["d=0,p=2", "d=0,p=0", "d=1,p=2", "d=1,p=0"],
        ),
    ],
)
def test_compiler_keys_cover_each_setting(build, support, settings):
    assert key_in(build("compiler", **support)) == [f"Blend/{s}/1,2/2,2" for s in settings]


@pytest.mark.parametrize("mode", [2, ...])
def test_a_hand_written_key_comes_from_the_binary_config(build, mode):
    listed = [ListedKernel(SOC, "Blend_01ab", "Blend", "diy,7/1")]
    support = build("compiler", listed, simplifiedKeyMode=mode).json(PATH)["supportInfo"]
    assert support["simplifiedKey"] == ["Blend/d=0,p=0/diy,7/1"]
    assert support["simplifiedKeyMode"] == 2


def test_a_hand_written_key_is_not_lent_to_a_kernel_with_a_longer_name(build):
    assert (
        key_in(build("compiler", [ListedKernel(SOC, "Blend", "Blend", "diy")], simplifiedKeyMode=2))
        is None
    )


@pytest.mark.parametrize(
    ("support", "cause"),
    [
        (
            {"attrs": [{"name": "flag", "value": False}]},
            "no simplifiedKeyMode is set, and mode 0 would ignore the attributes' values",
        ),
        (
            {"outputs": [tensor(shape=[-1, 4])]},
            "no simplifiedKeyMode is set, and an output is tied to particular shapes",
        ),
        (
            {"outputs": [[tensor(ori_format="ND")]]},
            "no simplifiedKeyMode is set, and an output is tied to particular shapes",
        ),
        (
            {"simplifiedKeyMode": 1, "attrs": [{"name": "axis", "value": 0}]},
            'mode 1 takes bools and strings, and attribute "axis" is neither',
        ),
        (
            {"simplifiedKeyMode": 2},
            "mode 2 keys are written by hand, and no *_binary.json gives this one",
        ),
        ({"simplifiedKeyMode": None}, "simplifiedKeyMode is not 0, 1 or 2"),
        ({"implMode": "fast"}, 'implMode "fast" is not known'),
        (
            {"deterministic": True},
            'deterministic is not one of the strings "true", "false" and "ignore"',
        ),
        ({"inputs": [{"name": "x"}]}, "a tensor lacks its dtype or format"),
    ],
)
def test_kernels_without_a_key_are_explained_once_and_still_packaged(project, support, cause):
    files = compiled(f"{SOC}/blend", **support) | compiled(f"{SOC}/blend", "Blend_02", **support)
    built = package(project(files), "compiler")
    [finding] = built.findings
    assert finding.message == f'2 kernels of "Blend" got no key: {cause}'
    assert (finding.rule, finding.fails, finding.op, finding.soc) == (
        "kernel-no-key",
        False,
        "Blend",
        SOC,
    )
    assert built.files[PATH].decode() == files[PATH]
    assert len(built.json(f"config/{SOC}/blend.json")["binList"]) == 2
    assert built.result.members == []


@pytest.mark.parametrize("key_format", ["legacy", "compiler"])
@pytest.mark.parametrize(
    ("slot", "rule", "message", "line"),
    [
        (tensor("flaot16"), "kernel-unknown-dtype", 'has the unknown dtype "flaot16"', 11),
        (tensor(None), "kernel-unknown-dtype", 'has the unknown dtype "null"', 11),
        ([tensor(format="nd")], "kernel-unknown-format", 'has the unknown format "nd"', 13),
        ([], "kernel-empty-dynamic", "is an empty list", 8),
    ],
)
def test_a_tensor_without_numbers_is_an_error(build, key_format, slot, rule, message, line):
    built = build(key_format, inputs=[slot], attrs=[{"value": 1}])
    [finding] = built.findings
    assert (finding.rule, finding.message, finding.line) == (rule, f"inputs[0] {message}", line)
    assert (finding.fatal, finding.op, built.files) == (True, "Blend", {})


@pytest.mark.parametrize("dtype", ["flaot16", "half"])
def test_a_misspelt_dtype_gets_a_hint(build, dtype):
    [finding] = build("legacy", inputs=[tensor(dtype)]).findings
    assert finding.help == 'did you mean "float16"?'


@pytest.mark.parametrize("formats", [["ND"], []])
def test_query_lists_must_pair_up(build, formats):
    built = build(
        "compiler", inputs=[tensor(dtypeForBinQuery=["int8"] * 2, formatForBinQuery=formats)]
    )
    assert built.messages("kernel-query-length") == [
        f"a query list of inputs[0] has length {len(formats)}, not 2"
    ]


def test_keys_that_multiply_out_of_bounds_are_refused(build):
    modes = ",".join(["keep_fp16"] * 2000)
    built = build("compiler", implMode=modes, inputs=[tensor(dtypeForBinQuery=["int8"] * 2000)])
    assert built.messages("limit-exceeded") == ["the kernel's keys would pass the limit of 4 MiB"]


@pytest.mark.parametrize(
    ("key_format", "key", "causes"),
    [
        ("compiler", "Blend/d=0,p=0,o=0/1,2/", ["an existing legacy key"]),
        (
            "legacy",
            "Blend/d=0,p=0,o=0/None,2/",
            ['an existing key that holds "None" in place of a number'],
        ),
        ("legacy", None, ["an empty simplifiedKey"]),
        ("legacy", "Blend/d=1,p=1,o=0/9,9/", []),
        ("legacy", ["Blend/d=0,p=0/1,2/None/"], []),
    ],
)
def test_an_existing_key_stays_even_if_useless(build, key_format, key, causes):
    built = build(key_format, simplifiedKey=key)
    assert (key_in(built), built.result.inserted) == (key, 0)
    assert [f.message for f in built.findings] == [f'1 kernel of "Blend" kept {c}' for c in causes]


def test_collisions_are_summarised_per_op(project):
    files = {}
    for number, dtypes in enumerate(
        ["int8 int8", "int8 bool", "int8 int4", "bool int8", "bool bool"]
    ):
        inputs, outputs = ([tensor(dtype)] for dtype in dtypes.split())
        files |= compiled(f"{SOC}/blend", f"Blend_{number}", inputs=inputs, outputs=outputs)
    root = project(files)
    [finding] = package(root).findings
    assert finding.message == '5 kernels of "Blend" share 2 keys; 3 have "Blend/d=0,p=0,o=0/2,2/"'
    assert (finding.rule, finding.see.path) == ("kernel-key-collision", f"{SOC}/blend/Blend_0.json")
    assert package(root, "compiler").findings == []


def test_a_kernel_does_not_collide_with_itself(build):
    built = build("compiler", inputs=[tensor(dtypeForBinQuery=["int8", "int8"])])
    assert (len(key_in(built)), built.findings) == (2, [])
