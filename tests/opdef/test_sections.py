import pytest

from tests.opdef.support import PATH, X, definition, read, read_files

RESTATED = 'this->AICore().AddConfig("ascend950", config);'


def test_a_whole_section():
    body = """
        this->Input("x").ParamType(DYNAMIC).DataType({ge::DT_BF16, ge::DT_FLOAT})
            .Format({ge::FORMAT_NCHW, ge::FORMAT_C1HWNCoC0})
            .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND}).AutoContiguous();
        this->Output("y").Follow("x").OutputShapeDependOnCompute().InitValue(0);
        this->Attr("axis").Int(3);
        this->SetInferShape(ge::NotDeclared).AICore().SetTiling([](auto *c) { return @; });
    """
    lists = {"dtype": "bfloat16,float32", "format": "NCHW,C1HWNCoC0", "shape": "all"}
    result = read(body, name="MaxPool3D")
    assert result.section == {
        "input0": {"name": "x", **lists, "unknownshape_format": "ND,ND", "paramType": "dynamic"},
        "output0": {
            "name": "y",
            **lists,
            "paramType": "required",
            "initValue": "0",
            "outputShapeDependOnCompute": "true",
        },
        "attr": {"list": "axis"},
        "attr_axis": {"type": "int", "value": "all", "paramType": "required"},
        "dynamicCompileStatic": {"flag": "true"},
        "dynamicFormat": {"flag": "true"},
        "dynamicRankSupport": {"flag": "true"},
        "dynamicShapeSupport": {"flag": "true"},
        "needCheckSupport": {"flag": "false"},
        "precision_reduce": {"flag": "true"},
        "prebuildPattern": {"value": "Opaque"},
        "coreType": {"value": "AiCore"},
        "opFile": {"value": "max_pool3_d"},
        "opInterface": {"value": "max_pool3_d"},
    }
    op = result.entries[0].op()
    assert [op.locate(group).line for group in ("input0", "output0", "attr_axis")] == [3, 6, 7]


def test_sets_multiply_columns_and_the_last_varies_fastest():
    section = read("""
        Input("a").DataType({ge::DT_INT8, ge::DT_BOOL}).FormatList({ge::FORMAT_ND, ge::FORMAT_NC})
            .DataTypeForBinQuery({ge::DT_UINT8, ge::DT_INT8});
        Input("b").DataTypeList({ge::DT_INT32, ge::DT_INT64})
            .ValueDepend(OPTIONAL, DependScope::TILING).FormatList({ge::FORMAT_NC, ge::FORMAT_CN});
        Input("c").Follow("d", FollowType::DTYPE);
        Input("d").Follow("b", FollowType::DTYPE)
            .DataTypeForBinQuery({ge::DT_FLOAT, ge::DT_DOUBLE});
        Input("e").Scalar().To("a");
        Input("f").ScalarList().To(ge::DT_FLOAT).ParamType(VIRTUAL);
        Output("a").Follow("a");
    """).section
    first = ",".join(["int8"] * 4 + ["bool"] * 4)
    second = ",".join(["int32", "int64"] * 4)
    dtypes = [section[f"input{n}"]["dtype"] for n in range(6)]
    assert dtypes == [first, second, second, second, first, ",".join(["float32"] * 8)]
    assert section["input0"]["format"] == section["output0"]["format"] == "ND,ND,NC,NC,ND,ND,NC,NC"
    assert section["input0"]["for_bin_dtype"] == ",".join(["uint8"] * 4 + ["int8"] * 4)
    assert section["input1"]["format"] == ",".join(["ND"] * 8)
    assert section["input3"]["for_bin_dtype"] == ",".join(["float32", "double"] * 4)
    assert (section["input5"]["paramType"], section["input5"]["virtual"]) == ("optional", "true")


def test_members_that_op_build_spells_in_its_own_way():
    result = read("""Input("x").DataType({ge::DT_VARIANT, ge::DT_INT4, ge::DT_INT4}).Format({
        ge::FORMAT_FRACTAL_ZZ, ge::FORMAT_HASHTABLE_LOOKUP_KEYS,
        ge::FORMAT_FRACTAL_DECONV_SP_STRIDE8_TRANS});""")
    tensor = result.sections["ascend910b"]["input0"]
    assert tensor["dtype"] == "unknow,int4,int4"
    assert tensor["format"] == "UNKNOWN,LOOKUP_KEYS,DECONV_SP_STRIDE8_TRANS"


@pytest.mark.parametrize(
    ("call", "type", "default"),
    [
        ("", "bool", "false"),
        (".Bool(2)", "bool", "true"),
        (".Int()", "int", "0"),
        (".Int(-2.9)", "int", "-2"),
        (".Int(ge::DT_BF16)", "int", "27"),
        (".Float(1)", "float", "1"),
        (".Float(1e-5)", "float", "1e-05"),
        (".Float(1234567.0f)", "float", "1.23457e+06"),
        ('.String("a,b")', "str", "a,b"),
        (".ListInt()", "listInt", "[]"),
        (".ListBool({true, false})", "listBool", "[true,false]"),
        (".ListFloat({1.0 / 6, 2})", "listFloat", "[0.166667,2]"),
        (".ListListInt({{1, 2}, {}})", "listListInt", "[[1,2],[]]"),
    ],
)
def test_attribute_defaults(call, type, default):
    attribute = read(f'Attr("a").AttrType(OPTIONAL).AttrType(REQUIRED){call};').section["attr_a"]
    assert (attribute["type"], attribute["defaultValue"]) == (type, default)


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        ("{ScalarType::FLOAT32, 1}", '{ "is_list" : false, "type": "float32", "value": 1.000000}'),
        (
            "{{ScalarType::INT8, -1}, ScalarVar(ScalarType::UINT32, 2.5)}",
            '{ "is_list" : true, "float32": { "type": "uint32", "value": 2 }, '
            '"float16": { "type": "int8", "value": -1 }}',
        ),
    ],
)
def test_typed_init_values(argument, text):
    section = read(f'{X} Output("y").Follow("x").InitValue({argument});').section
    assert section["output0"]["initValue"] == text


def test_a_config_is_copied_when_added():
    body = """
        OpAICoreConfig config;
        config.ExtendCfgInfo("opFile.value", "first")
            .ExtendCfgInfo("jitCompile.flag", "static_false");
        AICore().AddConfig("ascend310p").AddConfig("ascend310p", config);
        config.DynamicFormatFlag(false).ExtendCfgInfo("opFile.value", "second");
        EnableFallBack().MC2().HcclGroup({"tp", "ep"}).HcclGroup("tp");
        MC2().HcclServerType(HcclServerType::AICPU, "ascend950");
    """
    sections = read(body, socs=RESTATED).sections
    shared = {
        "jitCompile": {"flag": "static_false"},
        "aclnnSupport": {"value": "support_aclnn"},
        "prebuildPattern": {"value": "Opaque"},
        "opInterface": {"value": "scale"},
        "mc2": {"ctx": "mc2_context_0,mc2_context_1"},
    }
    assert sections == {
        "ascend310p": shared | {"opFile": {"value": "first"}},
        "ascend950": shared | {"opFile": {"value": "second"}, "dynamicFormat": {"flag": "false"}},
    }


def test_a_restated_tensor_inherits_some_fields_and_resets_others():
    body = """
        Input("x").ParamType(OPTIONAL).DataType({ge::DT_INT32, ge::DT_INT64}).ValueDepend(REQUIRED)
            .DataTypeForBinQuery({ge::DT_INT8, ge::DT_INT16}).InitValue(0);
        OpAICoreConfig config("ascend950");
        config.Input("extra").DataType({ge::DT_BOOL});
        config.Input("x").DataType({ge::DT_UINT8});
    """
    section = read(body, socs=RESTATED).section
    assert section["input1"]["name"] == "extra"
    assert section["input0"] == {
        "name": "x",
        "dtype": "uint8",
        "for_bin_dtype": "int8",
        "format": "ND",
        "shape": "all",
        "paramType": "required",
        "valueDepend": "required",
    }


def test_a_follower_of_a_column_keeps_the_ops_own_values():
    body = f"""{X} Output("y").Follow("x");
        OpAICoreConfig config; config.Input("x").DataType({{ge::DT_INT8, ge::DT_INT4}});"""
    assert read(body, socs=RESTATED).section["output0"]["dtype"] == "float16,float32"


def test_a_restated_tensor_loses_the_list_that_it_omits():
    body = f'{X}\nOpAICoreConfig config; config.Input("x").ParamType(OPTIONAL);'
    result = read(body, socs=RESTATED)
    assert "dtype" not in result.sections["ascend950"]["input0"]
    assert result.messages == [
        '3: warning[def-field-lost]: input "x" is restated without DataType, so it loses its dtype'
    ]


def test_the_switches_of_op_build():
    files = {
        PATH: definition(
            "OpAICoreConfig config;", socs=RESTATED + 'AICore().AddConfig("ascend910");'
        )
    }
    units = ("ascend950", "ascend310p", "unheard_of")
    sections = read_files(files, compute_units=units, source_package=False).sections
    assert {soc: "dynamicFormat" in groups for soc, groups in sections.items()} == {
        "ascend950": False,
        "ascend310p": True,
    }
    assert sections["ascend950"]["jitCompile"] == {"flag": "static_false,dynamic_false"}


def test_one_hccl_group_in_braces():
    section = read(X + 'Attr("group").String(); MC2().HcclGroup({"group"});').section
    assert section["mc2"] == {"ctx": "mc2_context_0"}


def test_a_tensor_restated_twice_lies_where_it_was_last():
    restate = '\nconfig.Input("x").DataType({{ge::DT_INT8}}); AICore().AddConfig("{}", config);'
    socs = "OpAICoreConfig config;" + restate.format("ascend910b") + restate.format("ascend950")
    entries = read(X, socs=socs).entries
    lines = {entry.soc: entry.op().locate("input0").line for entry in entries}
    assert lines == {"ascend910b": 4, "ascend950": 5}


def test_the_early_spelling_of_a_cpu_config():
    socs = """OpAICpuConfig config; config.DynamicFormatFlag(false).ExtendCfgInfo("a.b", "c");
        this->AICpu().AddConfig("ascend910b", config);"""
    result = read(X, socs=socs)
    assert (result.entries, [f.rule for f in result.findings]) == ([], ["def-cpu-unused"])


@pytest.mark.parametrize(
    "filler",
    [
        "static bool done = [] { types.push_back(ge::DT_INT8); return true; }();",
        "struct Filler { Filler() { types.push_back(ge::DT_INT8); } }; static Filler filler;",
    ],
)
def test_a_global_that_exists_for_its_side_effect(filler):
    before = f"auto log = Absent(); std::vector<ge::DataType> types = {{ge::DT_FLOAT}}; {filler}"
    section = read('Input("x").DataType(types);', before=before).section
    assert section["input0"]["dtype"] == "float32,int8"
