import pytest

from tests.opinfo.samples import AI_CORE, CPU, convert, edited, report

# Edits to a sound op, and all that is then reported.
AI_CORE_FAULTS = {
    "input1.name": "6: io-name-missing: input1.name is not set",
    "input1.name=": "6: io-name-missing: input1.name is empty",
    "input0.paramType": "2: param-type: input0.paramType is not set",
    "input0.paramType=Optional": '5: param-type: input0.paramType is "Optional", '
    "not required, optional or dynamic",
    "input1.format=ND": "8: dtype-format-count: input1.format has 1 item, "
    "but the tensor's dtype has 2",
    "input0.dtype=int8 & input0.format=ND": "3: combination-count: input0.dtype has 1 item, "
    "but input1.dtype has 2",
    "output0.for_bin_dtype=int8,int8,int8": "20: side-list-count: output0.for_bin_dtype has "
    "3 items, but the tensor's dtype has 2",
    "input0.dtype=half,half": '3: unknown-dtype: input0.dtype lists the unknown dtype "half"',
    "input0.format=ND,nchw": '4: unknown-format: input0.format lists the unknown format "nchw"',
    "input0.format=ND,": "4: empty-list-item: input0.format has an empty item",
    "attr.list=weight,": "14: empty-list-item: attr.list has an empty item",
    "input1.dtype": "6: dtype-missing: input1.dtype is not set",
    "input1.format": "6: format-missing: input1.format is not set",
    "input1.name=near": '6: duplicate-io-name: input1.name is "near", and so is input0.name',
    "attr.list=weight,axis": '14: attr-undefined: attr.list names "axis", '
    'but "attr_axis.type" is not set',
    "attr.list": "14: attr-unlisted: attr_weight is not in attr.list",
    "attr.list=weight,weight": '14: attr-field: attr.list names "weight" twice',
    "attr_weight.value": "15: attr-field: attr_weight.value is not set",
    "attr_weight.type=real": '15: attr-field: attr_weight.type is "real", not a known type',
    "attr_weight.paramType=dynamic": '17: attr-field: attr_weight.paramType is "dynamic", '
    "not required or optional",
    "attr_weight.defaultValue=0.5f": '18: attr-default: attr_weight.defaultValue is "0.5f", '
    "not of type float",
    "attr_weight.value=0,1": '18: attr-default: attr_weight.defaultValue is "0.5", '
    'not one of its values "0,1"',
    "attr.list=weight,src & attr_src.type=int & attr_src.value=all": "20: attr-reserved-name: "
    "attr_src has a reserved name",
    "heavyOp.flag=True": '20: flag-not-boolean: heavyOp.flag is "True", not true or false',
    "output0.type=DT_FLOAT": "20: unknown-key: output0.type is not a known key of AI Core ops",
    "dynamic_input0.name=x": "20: unknown-key: dynamic_input0.name is not a known key of "
    "AI Core ops",
    "input0.shape=all": "20: key-order: input0.shape comes after input1",
    "output0.name & output0.name=y": "19: key-order: output0.name is not the tensor's first key",
    "attr.list & attr.list=weight": "19: key-order: attr.list comes after an attribute",
}
AI_CORE_NEAR_MISSES = [
    "input0.dtype=float64, float8_e5m2",
    "input0.format=LOOKUP_KEYS, FRACTAL_NZ",
    "input0.dtype=int8,int8 & input0.format=ND,ND",
    "output0.unknownshape_format=ND,ND & output0.format",
    "input1.dtype & input1.format & dynamicFormat.flag=true",
    "input1.format & op.pattern=broadcast",
    "output0.name=near",
    "output0.name & output0.dtype & output0.format & output0.paramType",
    "attr_weight.defaultValue & attr_weight.paramType",
    "attr_weight.value=1,5e-1",
    "attr.list=weight, source & attr_source.type=int & attr_source.value=all",
    "heavyOp.flag=false & jitCompile.flag=static_true",
    "output0.shape=all",
]

CPU_FAULTS = {
    "opInfo.subTypeOfInferShape=5": "15: aicpu-infershape-subtype: opInfo.subTypeOfInferShape "
    'is "5", not 1, 2, 3 or 4',
    "opInfo.opsFlag=OPEN": '15: aicpu-ops-flag: opInfo.opsFlag is "OPEN", '
    "not OPS_FLAG_OPEN or OPS_FLAG_CLOSE",
    "opInfo.workspaceSize=1k": '9: aicpu-workspace-number: opInfo.workspaceSize is "1k", '
    "not an integer",
    "opInfo.workspaceSize=501": '9: aicpu-workspace-range: opInfo.workspaceSize is "501", '
    "outside 100 to 500",
    "opInfo.kernelSo=libmine.so": '7: aicpu-kernel-so-allowlist: opInfo.kernelSo is "libmine.so", '
    "not an allowed library",
    "opInfo.workspaceSize": "2: aicpu-field-missing: opInfo.workspaceSize is not set",
    "opInfo.engine=AICPU": '2: aicpu-engine: opInfo.engine is "AICPU", '
    "not DNN_VM_AICPU or DNN_VM_HOST_CPU",
    "opInfo.userDefined=False": "10: aicpu-user-defined: opInfo.userDefined is not True, "
    "although this is a custom op",
    "opInfo.flagAsync=false": '4: flag-not-boolean: opInfo.flagAsync is "false", not True or False',
    "input0.type=int32": '12: unknown-dtype: input0.type lists the unknown CPU dtype "int32"',
    "input0.type=": "12: empty-list-item: input0.type is empty",
    "dynamic_input1.type=DT_BOOL": "15: io-name-missing: dynamic_input1.name is not set",
    "input2.name=late": "15: index-gap: input2 is declared, but input1 is not",
    "heavyOp.flag=true": "15: unknown-key: heavyOp.flag is not a known key of CPU ops",
}
CPU_NEAR_MISSES = [
    "opInfo.subTypeOfInferShape=4 & opInfo.opsFlag=OPS_FLAG_CLOSE & opInfo.flagPartial=True",
    "opInfo.workspaceSize=100",
    "opInfo.workspaceSize=500",
    "opInfo.kernelSo=libcust_aicpu_kernels.so",
    "opInfo.opKernelLib=AICPUKernel & opInfo.workspaceSize & opInfo.userDefined",
    "opInfo.engine=DNN_VM_HOST_CPU",
    "dynamic_input1.name=rest & input2.name=last",
    "input0.name & input0.type & output0.name & output0.type",
    "input0.name & input0.name=votes & input0.format=ND",
]


@pytest.mark.parametrize(("edits", "expected"), AI_CORE_FAULTS.items())
def test_fault_in_an_ai_core_op(edits, expected):
    assert report(edited(AI_CORE, *edits.split(" & "))) == [expected]


@pytest.mark.parametrize("edits", AI_CORE_NEAR_MISSES)
def test_near_miss_in_an_ai_core_op(edits):
    assert report(edited(AI_CORE, *edits.split(" & "))) == []


@pytest.mark.parametrize(("edits", "expected"), CPU_FAULTS.items())
def test_fault_in_a_cpu_op(edits, expected):
    assert report(edited(CPU, *edits.split(" & "))) == [expected]


@pytest.mark.parametrize("edits", CPU_NEAR_MISSES)
def test_near_miss_in_a_cpu_op(edits):
    assert report(edited(CPU, *edits.split(" & "))) == []


@pytest.mark.parametrize(
    ("type", "sound", "faulty"),
    [
        ("int", ["-3", "+7"], ["", "1.0", "1_000", "３", "9" * 5000]),
        ("float", ["2", "1e-07", "-inf"], ["1/4", "[1]"]),
        ("bool", ["true", "False"], ["0", "yes"]),
        ("str", ["", "'a'", "[1"], []),
        ("listInt", ["[]", "[1, -2]", "4"], ["[1.5]", "[1,]", "[1", "{1}"]),
        ("listFloat", ["[1,0.5]"], ["[1.f]"]),
        ("listBool", ["[true,False]"], ["[1]"]),
        ("listListInt", ["[]", "[[]]", "[[1, 2], [3]]"], ["[1]", "[[1],2]", "[[[1]]]"]),
    ],
)
def test_a_default_must_fit_its_type(type, sound, faulty):
    def is_reported(value):
        edits = f"attr_weight.type={type}", f"attr_weight.defaultValue={value}"
        return bool(report(edited(AI_CORE, *edits)))

    assert list(filter(is_reported, sound + faulty)) == faulty


@pytest.mark.parametrize("group", ["input2", "input01"])
def test_a_gap_is_an_error_only_in_an_ai_core_op(group):
    [in_ai_core] = convert(AI_CORE.replace("input1", group))[1]
    [in_cpu] = convert(edited(CPU, f"{group}.name=late"))[1]
    assert (in_ai_core.rule, in_ai_core.severity) == ("index-gap", "error")
    assert (in_cpu.rule, in_cpu.severity) == ("index-gap", "warning")


def test_tensors_come_by_index():
    swapped = AI_CORE.replace("input0", "@").replace("input1", "input0").replace("@", "input1")
    assert report(swapped) == ["6: key-order: input0 comes after input1"]


def test_a_vendor_can_allow_a_library_but_not_a_wrong_suffix():
    allowed = {"kernel_libraries": ("libmine.so", "libmine")}
    assert report(edited(CPU, "opInfo.kernelSo=libmine.so"), **allowed) == []
    assert report(edited(CPU, "opInfo.kernelSo=libmine"), **allowed) == [
        '7: aicpu-kernel-so-suffix: opInfo.kernelSo is "libmine", without ".so" at the end'
    ]


@pytest.mark.parametrize("name", ["3D", "../x", "加法", "Two Words"])
def test_an_op_type_must_be_an_identifier(name):
    assert report(AI_CORE.replace("Blend", name)) == [
        f'1: bad-op-name: "{name}" is not an ASCII identifier'
    ]


@pytest.mark.parametrize(
    ("edit", "advice"),
    [
        ("output0.Shape=all", 'did you mean "shape"?'),
        ("opfile.value=x", 'did you mean "opFile.value"?'),
        ("ouput1.name=x", 'did you mean "output1.name"?'),
        ("input0.dtype=flaot16,int32", 'did you mean "float16"?'),
        ("input0.dtype=DT_BF16,int32", 'did you mean "bfloat16"?'),
        ("input0.dtype=uint4,int32", "correct the spelling; names are case-sensitive"),
        ("input0.dtype=int8，int8,int32", 'separate the items with a plain comma (",")'),
    ],
)
def test_a_slip_gets_specific_advice(edit, advice):
    assert [finding.help for finding in convert(edited(AI_CORE, edit))[1]] == [advice]


def test_the_same_fault_is_reported_at_each_of_its_places():
    faulty = AI_CORE.replace("NCHW", "NCWH")
    findings = convert(faulty + faulty.replace("Blend", "Mix"))[1]
    assert [(f.op, f.line, f.message.split(".")[0]) for f in findings] == [
        (op, start + line, group)
        for op, start in [("Blend", 0), ("Mix", 19)]
        for line, group in [(4, "input0"), (8, "input1"), (12, "output0")]
    ]
