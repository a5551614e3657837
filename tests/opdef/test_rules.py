import pytest

from tests.opdef.support import PATH, X, definition, read, read_files

IGNORED = ", so op_build ignores the call"
TWO = "{ge::DT_INT32, ge::DT_INT64}"


@pytest.mark.parametrize(
    ("call", "rule", "message"),
    [
        (
            'Input("x").Format({ge::FORMAT_ND}); Output("y").Follow("x", FollowType::DTYPE);',
            "column-length",
            'Format of input "x" has 1 item, but DataType of input "x" has 2',
        ),
        ('Input("y").DataType({});', "ignored-call", f'DataType of input "y" is empty{IGNORED}'),
        (
            'Input("y").DataTypeList({ge::DT_INT8, ge::DT_INT8});',
            "ignored-call",
            f'DataTypeList of input "y" repeats an item{IGNORED}',
        ),
        (
            f'Input("x").DataTypeList({TWO});',
            "ignored-call",
            f'DataTypeList of input "x" comes after DataType{IGNORED}',
        ),
        (
            'Input("x").DataTypeForBinQuery({ge::DT_INT8});',
            "ignored-call",
            f'DataTypeForBinQuery of input "x" has 1 item, but DataType has 2{IGNORED}',
        ),
        (
            'Input("y").To("x");',
            "ignored-call",
            f'To of input "y" needs Scalar or ScalarList before it{IGNORED}',
        ),
        (
            'Input("y").Scalar().Follow("x").To("x");',
            "ignored-call",
            f'To of input "y" comes after Follow{IGNORED}',
        ),
        ('Output("y").Follow("z");', "follow", 'output "y" follows "z", which is not an input'),
        ('Output("y").Follow("y");', "follow", 'output "y" follows "y", which is an output'),
        (
            'Input("y").Follow("y");',
            "follow",
            'input "y" follows "y", which leads round in a circle',
        ),
        (
            'Input("y").Scalar().To("z");',
            "follow",
            'input "y" takes the dtypes of "z", which is not an input',
        ),
        ('Input("x").InitValue(1);', "init-value", 'InitValue of input "x" is 1, without a type'),
        (
            'Input("x").InitValue(std::vector<ScalarVar>(3, {ScalarType::INT8, 0}));',
            "init-value",
            'InitValue of input "x" has 3 values for 2 dtypes',
        ),
        (
            'Input("x").DataType({ge::DT_INT8, ge::DT_INT8})'
            ".InitValue({{ScalarType::INT8, 0}, {ScalarType::INT8, 1}});",
            "init-value",
            'InitValue of input "x" has different values for int8',
        ),
        (
            'OpAICoreConfig c; AICore().AddConfig("ascend950", c.ExtendCfgInfo("opFile", "a"));',
            "setting",
            'the key "opFile" is not group.field',
        ),
    ],
)
def test_what_op_build_logs_or_refuses_is_one_error(call, rule, message):
    assert read(f"{X}\n{call}").messages == [f"3: error[def-{rule}]: {message}"]


def test_warnings():
    assert read(f'{X}\nOutput("y").Follow("x").ParamType(OPTIONAL);', name="my_op").messages == [
        '3: info[def-optional-output]: optional outputs become required in graph mode: "y"',
        '2: warning[def-op-type-case]: "my_op" is not in PascalCase',
    ]


def test_op_info_rules_point_into_the_source_and_name_the_socs_concerned():
    body = f"""{X}
        Input("x").UnknownShapeFormat({{ge::FORMAT_ND}});
        AICore().AddConfig("ascend310p");
        OpAICoreConfig config; config.Input("x").DataType({TWO}).InitValue(1);
        AICore().AddConfig("ascend950", config);"""
    found = [(f.rule, f.line, f.op, f.soc) for f in read(body).findings]
    assert found == [
        ("def-init-value", 5, "Scale", "ascend950"),
        ("side-list-count", 3, "Scale", None),
    ]


def test_expansion_is_limited():
    body = f"for (int i = 0; i < 60; i++) Input(std::to_string(i).c_str()).DataTypeList({TWO});"
    assert read(body).messages == [
        "2: error[limit-exceeded]: the lists expand to more than 100,000 rows"
    ]


def of_kind(kind, body):
    cmake = (
        f"# OPTYPE scale ACLNNTYPE aclnn\nadd(OPTYPE other scale\n  ACLNNTYPE aclnn_inner {kind})"
    )
    return read_files({PATH: definition(body), "scale/CMakeLists.txt": cmake})


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (
            'Input("x").ValueDepend(REQUIRED);',
            'input "x" has ValueDepend, but '
            "its dtypes are not all float32, all bool or all integers",
        ),
        (
            f'Input("n").DataType({TWO}).ValueDepend(OPTIONAL);',
            'input "n" has ValueDepend, but '
            'the dtypes "float16,int32" have no twin "float16,int64"',
        ),
        (
            'Output("y").Follow("x").ValueDepend(REQUIRED);',
            'output "y" has ValueDepend but is not a tensor input',
        ),
        ('Input("x").Version(1);', 'input "x" has a Version but is not an optional input'),
        ('Attr("a").Int().Version(1);', 'attribute "a" has a Version but is required'),
        (
            'Input("x").AutoContiguous().IgnoreContiguous();',
            'input "x" has both AutoContiguous and IgnoreContiguous',
        ),
        ('Attr("a").ListListInt();', 'attribute "a" is a ListListInt'),
        (
            'Attr("g").Int(); MC2().HcclGroup("g");',
            'HcclGroup names "g", which is not a String attribute',
        ),
    ],
)
def test_aclnn_rules_apply_only_where_an_api_is_generated(call, reason):
    message = f"3: error[def-aclnn]: no aclnn API can be generated: {reason}"
    assert of_kind("aclnn", f"{X}\n{call}").messages == [message]
    assert of_kind("aclnn_exclude", f"{X}\n{call}").messages == []


def test_what_an_aclnn_api_can_express():
    body = f"""{X} Input("n").DataTypeList({TWO}).ValueDepend(OPTIONAL)
            .ParamType(OPTIONAL).Version(1);
        Attr("g").AttrType(OPTIONAL).String().Version(1); MC2().HcclGroup("g");"""
    assert of_kind("aclnn", body).messages == []


def test_a_definition_that_the_build_does_not_compile_is_left_out():
    result = of_kind("no_need_aclnn", X)
    assert (result.entries, [f.rule for f in result.findings]) == ([], ["def-not-compiled"])


def test_faults_of_one_rule_have_different_subjects():
    body = """Input("x").DataType({}).Format({}); Output("x").DataType({});
        Output("y").Follow("a").InitValue(1); Output("z").Follow("a").InitValue(1);
        OpAICoreConfig config; config.ExtendCfgInfo("a", "").ExtendCfgInfo("b", "");"""
    findings = read(body, socs='AICore().AddConfig("ascend910b", config);').findings
    assert sorted((finding.rule, finding.subject) for finding in findings) == [
        ("def-follow", "output / y"),
        ("def-follow", "output / z"),
        ("def-ignored-call", "input / x / DataType"),
        ("def-ignored-call", "input / x / Format"),
        ("def-ignored-call", "output / x / DataType"),
        ("def-init-value", "output / y"),
        ("def-init-value", "output / z"),
        ("def-setting", "a"),
        ("def-setting", "b"),
    ]
