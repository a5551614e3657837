import pytest

from tests.tiling.support import build, default_of, members, struct

DEF = "nn/scale/op_host/scale_def.cpp"
HOST = "nn/scale/op_host/scale_tiling.h"
KERNEL = "nn/scale/op_kernel/scale.cpp"
READS = "void scale() { GET_TILING_DATA(data, tiling); }\n"
CHOICE = "OPPFLOW_DEFAULT_TILING_STRUCT"
REGISTERED = struct("HostData", "int64_t n", register="Scale")


def on(*socs, kernel_file="scale"):
    return [("Scale", soc, kernel_file, DEF) for soc in socs]


def plain(name):
    return f"void scale() {{ REGISTER_TILING_DEFAULT({name}); GET_TILING_DATA(data, tiling); }}\n"


def defaults(built):
    return {path.partition("/")[0]: default_of(text) for path, text in built.headers.items()}


@pytest.fixture
def scale(project):
    def run(files, targets=None, wanted=None):
        root = project({DEF: "OP_ADD(Scale);", **files})
        return build(root, on("ascend910b") if targets is None else targets, wanted)

    return run


@pytest.mark.parametrize("name", ["Plain", "ns::Plain", "Plain<256>"])
def test_a_kernels_own_default_hides_the_registered_class(scale, name):
    header = scale({HOST: REGISTERED, KERNEL: plain(name)}).header
    assert default_of(header) == name
    assert "HostData" not in header


@pytest.mark.parametrize(
    "noise",
    [
        "// REGISTER_TILING_DEFAULT(Plain);\n",
        'const char *s = "REGISTER_TILING_DEFAULT(Plain)";\n',
        "#if 0\nREGISTER_TILING_DEFAULT(Plain);\n#endif\n",
        "MyBroadcastSch a; BroadcastScheme b;\n",
    ],
)
def test_only_code_counts(scale, noise):
    files = {HOST: REGISTERED, KERNEL: noise + READS, "nn/scale/op_kernel/old.h": plain("Old")}
    assert default_of(scale(files).header) == "HostData"


@pytest.mark.parametrize("code", ["BroadcastSch<Mode, Dag> sch(tiling);", "REGISTER_NONE_TILING;"])
def test_a_kernel_without_a_default(scale, code):
    header = scale({KERNEL: code}).header
    assert default_of(header) is None
    assert ".ascendc_tiling." in header


@pytest.mark.parametrize("name", ["../base/impl.h", "../../base/op_kernel/impl.h"])
def test_the_default_may_be_named_in_another_ops_header(scale, name):
    files = {KERNEL: f'#include "{name}"', "nn/base/op_kernel/impl.h": plain("Shared")}
    assert default_of(scale(files).header) == "Shared"


def test_keyed_structs_follow_the_default_once_each(scale):
    text = struct("Big", "Part p", register="Scale_18446744073709551615") + REGISTERED
    text += struct("Small", "int x", register="Scale_2") + struct(
        "Part", "int x", register="PartOp"
    )
    header = scale({HOST: text + "REGISTER_TILING_DATA_CLASS(Scale_10, Small)"}).header
    names = [line.split()[1] for line in header.splitlines() if line.startswith("struct ")]
    assert names == ["Part", "HostData", "Small", "Big"]


def test_keys_alone_leave_the_default_open(scale):
    files = {HOST: struct("Keyed", "int x", register="Scale_1")}
    assert default_of(scale(files).header) == CHOICE


def test_op_file_gives_each_soc_its_kernel(scale):
    files = {HOST: REGISTERED, KERNEL: READS, "nn/scale/op_kernel/fast.cpp": plain("Plain")}
    built = scale(files, on("ascend910b") + on("ascend950", kernel_file="fast"))
    assert defaults(built) == {"ascend910b": "HostData", "ascend950": "Plain"}


def test_an_arch_folder_gives_each_soc_its_kernel(scale):
    files = {HOST: REGISTERED, KERNEL: READS, "nn/scale/op_kernel/arch35/scale.cpp": plain("New")}
    built = scale(files, on("ascend910b", "ascend950"))
    assert defaults(built) == {"ascend910b": "HostData", "ascend950": "New"}


def test_cmake_has_the_last_word_on_the_kernel(scale):
    files = {
        KERNEL: plain("Old"),
        "nn/scale/op_kernel/arch35/scale.cpp": plain("New"),
        "nn/scale/op_kernel/CMakeLists.txt": "add_kernel_sources(AUTO_SYNC false)\n"
        "# add_kernel_sources(KERNEL_SRC arch35/scale.cpp COMPUTE_UNITS ascend950)\n"
        "add_kernel_sources(KERNEL_SRC arch35/scale.cpp\n COMPUTE_UNITS mc62 ascend910b)",
    }
    built = scale(files, on("ascend910b", "ascend950"))
    assert defaults(built) == {"ascend910b": "New", "ascend950": "Old"}


def test_the_socs_macros_decide_within_one_kernel(scale):
    files = {
        HOST: REGISTERED,
        KERNEL: '#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510\n#include "new.h"\n'
        f"#elif __CCE_AICORE__ >= 220\n{plain('Middle')}#else\n{READS}#endif\n",
        "nn/scale/op_kernel/new.h": f"#ifndef NEW_H\n#define NEW_H\n{plain('New')}#endif\n",
    }
    built = scale(files, on("ascend310p", "ascend910b", "ascend950"))
    assert defaults(built) == {"ascend310p": "HostData", "ascend910b": "Middle", "ascend950": "New"}
    assert built.findings == []


def test_a_default_that_only_the_build_knows_is_left_to_it(scale):
    built = scale(
        {KERNEL: f"#if ORIG_DTYPE_X == DT_FLOAT\n{plain('A')}#else\n{plain('B')}#endif\n"}
    )
    assert defaults(built) == {"ascend910b": CHOICE}
    assert built.messages == [
        f"{KERNEL}:2: tiling-default-undecided: "
        'the struct that GET_TILING_DATA reads depends on the build: "A" or "B"'
    ]


def test_defaults_that_are_never_read_need_no_choice(scale):
    other = "REGISTER_TILING_DEFAULT(B); GET_TILING_DATA_WITH_STRUCT(B, data, tiling);\n"
    assert (
        default_of(scale({KERNEL: f"#if WIDE\n{plain('A')}#else\n{other}#endif\n"}).header) == "A"
    )


def test_a_macros_parameter_is_not_taken_for_a_struct(scale):
    built = scale({KERNEL: f"#define ENTRY(S) {plain('S')}ENTRY(Plain)"})
    assert [finding.rule for finding in built.findings] == ["tiling-default-undecided"]


BY_ARCH = {
    "nn/scale/op_host/arch22/scale_tiling.h": struct("Data", "int32_t n", register="Scale"),
    "nn/scale/op_host/arch35/scale_tiling.h": struct("Data", "int64_t n", register="Scale"),
}


def test_arch_folders_decide_between_registrations(scale):
    built = scale(BY_ARCH, on("ascend910b", "ascend950"))
    firsts = [members(header, "Data")[0] for header in built.headers.values()]
    assert (firsts, built.findings) == (["int32_t n", "int64_t n"], [])


def test_an_unknown_soc_cannot_decide(scale):
    built = scale(BY_ARCH, on("ascend910b", "ascend999"))
    assert [(f.rule, f.soc) for f in built.findings] == [("tiling-conflict", "ascend999")]
    assert list(built.headers) == ["ascend910b/scale_tiling_data.h"]


def test_another_chips_keys_yield_when_names_clash(scale):
    files = {
        "nn/scale/op_host/arch22/a.h": struct("Data", "int64_t n", register="Scale"),
        "nn/scale/op_host/arch35/b.h": struct("Data", "double n", register="Scale_1"),
    }
    assert members(scale(files).header, "Data") == ["int64_t n"]


def test_two_registrations_of_one_name_conflict(scale):
    other = "nn/scale/op_host/z.h"
    built = scale({HOST: REGISTERED, other: struct("Other", "int x", register="Scale")})
    assert built.messages == [
        f'{other}:4: tiling-conflict: "Scale" is registered twice, with different structs: '
        '"HostData" and "Other"'
    ]
    assert (str(built.findings[0].see), built.headers) == (f"{HOST}:4", {})


def test_repeating_a_registration_is_harmless(scale):
    assert default_of(scale({HOST: REGISTERED, "nn/scale/op_host/z.h": REGISTERED}).header)


TWO_BASES = {
    "nn/a/op_host/a.h": struct("Base", "int64_t a"),
    "nn/b/op_host/b.h": struct("Base", "double b"),
}


def test_includes_decide_between_structs_of_one_name(scale):
    host = '#include "b/op_host/b.h"\nREGISTER_TILING_DATA_CLASS(Scale, Base)'
    assert members(scale({HOST: host, **TWO_BASES}).header, "Base") == ["double b"]


def test_without_includes_they_conflict(scale):
    built = scale({HOST: "REGISTER_TILING_DATA_CLASS(Scale, Base)", **TWO_BASES})
    assert built.messages == [
        'nn/b/op_host/b.h:1: tiling-conflict: "Base" is defined twice, with different fields'
    ]


def test_namespaces_decide_between_structs_of_one_name(scale):
    text = f"namespace a {{ {struct('Base', 'int64_t a')} }}"
    text += f"namespace b {{ {struct('Base', 'double b')} }}"
    header = scale({HOST: text + "REGISTER_TILING_DATA_CLASS(Scale, b::Base)"}).header
    assert members(header, "Base") == ["double b"]


def test_an_undefined_struct_is_an_error(scale):
    built = scale({HOST: struct("HostData") + "REGISTER_TILING_DATA_CLASS(Scale, HostDate)"})
    assert built.messages == [
        f'{HOST}:3: tiling-struct-undefined: the tiling struct "HostDate" is not defined'
    ]
    assert built.findings[0].help == 'did you mean "HostData"?'


def test_a_nested_struct_should_be_registered(scale):
    built = scale({HOST: struct("Part", "int x") + struct("Data", "Part p", register="Scale")})
    assert [(f.rule, f.fails) for f in built.findings] == [("tiling-nested-unregistered", False)]
    assert built.findings[0].help == "add REGISTER_TILING_DATA_CLASS(PartOp, Part)"
    assert len(built.headers) == 1


def test_reading_what_nobody_registers_is_one_error_for_all_socs(scale):
    built = scale({KERNEL: READS}, on("ascend910b", "ascend950"))
    assert built.messages == [
        f"{KERNEL}:1: tiling-unregistered: "
        'the kernel reads tiling data, but no struct is registered for "Scale"'
    ]
    assert (built.findings[0].op, built.findings[0].soc, built.headers) == ("Scale", None, {})


def test_reading_a_struct_that_the_header_lacks_is_a_warning(scale):
    kernel = "struct alignas(8) Own {};\n" + "".join(
        f"GET_TILING_DATA_WITH_STRUCT({name}, data, tiling);\n"
        for name in ("HostData", "Own", "TCubeTiling", "Forgotten")
    )
    assert scale({HOST: REGISTERED, KERNEL: kernel}).messages == [
        f"{KERNEL}:5: tiling-struct-unregistered: "
        'the kernel reads "Forgotten", which is not registered for "Scale"'
    ]


def test_an_op_without_tiling_data_is_left_alone(scale):
    targets = [*on("ascend910b"), ("Tik", "ascend310", "tik", "tbe/op_info_cfg/tik.ini")]
    assert scale({KERNEL: "void scale() {}"}, targets) == ({}, [], [])


def test_an_unreadable_file_counts_against_its_op(scale):
    built = scale({HOST: REGISTERED.encode() + b"\0\xff\xff"})
    assert [(f.rule, f.path, f.op) for f in built.findings] == [("unreadable", HOST, "Scale")]


def test_a_flat_project(project):
    files = {
        "demo/op_host/ops.cpp": "OP_ADD(AddN); OP_ADD(Mul2D); // OP_ADD(Gone);",
        "demo/op_host/add_n_tiling.h": struct("AddData", "int x", register="AddN"),
        "demo/op_kernel/add_n.cpp": READS,
        "demo/op_kernel/mul2_d/mul2_d.cpp": plain("MulData"),
        "demo/op_kernel/gone.cpp": plain("GoneData"),
    }
    built = build(project(files), [("AddN", "ascend910b", None, "build_out/autogen/ops.ini")])
    assert {path: default_of(text) for path, text in built.headers.items()} == {
        "ascend910b/add_n_tiling_data.h": "AddData",
        "any/mul2_d_tiling_data.h": "MulData",
    }


def test_headers_are_named_after_the_ops_folder_and_never_alike(project):
    files = {
        "conv3d/op_host/conv3d_def.cpp": "OP_ADD(Conv3D);",
        "conv3d/op_host/t.h": struct("A", "int x", register="Conv3D")
        + "".join(f"REGISTER_TILING_DATA_CLASS({op}, A)" for op in ("AbC", "Ab_c", "Ab_C")),
    }
    names = [path.removesuffix("_tiling_data.h") for path in build(project(files)).headers]
    assert names == ["any/conv3d", "any/ab_c", "any/ab_c_2", "any/ab_c_3"]


def test_a_strange_op_name_stays_a_file_name(project):
    root = project({"op_host/x.cpp": "", "op_kernel/k.cpp": plain("Plain")})
    built = build(root, [("../*/x", "ascend910b", "k", "op_host/x.cpp")])
    assert list(built.headers) == ["ascend910b/_____x_tiling_data.h"]


ELSEWHERE = {
    KERNEL: READS,
    "nn/utils/op_host/all.h": REGISTERED,
    "nn/bad/op_host/bad_tiling.h": struct("Bad", "half x", register="Bad"),
}


@pytest.mark.parametrize("place", ["nn/scale/", KERNEL])
def test_an_included_op_finds_its_structs_elsewhere(scale, place):
    built = scale(ELSEWHERE, wanted=lambda path: path.startswith(place))
    assert default_of(built.header) == "HostData"


def test_only_an_included_ops_faults_are_reported_and_once(scale):
    built = scale(ELSEWHERE, wanted=lambda path: path.startswith("nn/bad/"))
    assert [finding.op for finding in built.findings] == ["Bad"]


def test_an_op_may_be_called_like_a_helper(project):
    text = struct("Part", register="PartOp") + struct("Data", "Part p", register="MyOp")
    text += "REGISTER_TILING_DATA_CLASS(OldTilingDataOp, Data)"
    assert list(build(project({"my/op_host/my_op.h": text})).headers) == ["any/my_op_tiling_data.h"]


def test_include_loops_end(scale):
    files = {KERNEL: '#include "a.h"', "nn/scale/op_kernel/a.h": '#include "b.h"'}
    files["nn/scale/op_kernel/b.h"] = '#include "a.h"\n#include "scale.cpp"\n' + plain("Plain")
    assert default_of(scale(files).header) == "Plain"


def test_conditions_have_a_limit(scale):
    built = scale({KERNEL: "#if A\n" * 201 + READS})
    assert [(finding.rule, finding.line) for finding in built.findings] == [("limit-exceeded", 201)]


def test_mentions_have_a_limit(scale):
    built = scale({KERNEL: "".join(f"REGISTER_TILING_DEFAULT(S{n});\n" for n in range(2001))})
    assert [finding.rule for finding in built.findings] == ["limit-exceeded"]


def test_declaring_macros_have_a_limit(scale):
    text = "".join(f"#define R{n} REGISTER_TILING_DATA_CLASS(Scale, S)\n" for n in range(201))
    assert [(f.rule, f.path) for f in scale({HOST: text}).findings] == [("limit-exceeded", HOST)]


def test_a_projects_own_struct_hides_the_toolkits_where_it_is_included(scale):
    files = {"nn/a/op_host/a.h": struct("PadTiling", "double own", register="PadTilingOp")}
    user = struct("Data", "PadTiling pad", register="Scale")
    assert "sizeof(Data) == 8," in scale({**files, HOST: '#include "a.h"\n' + user}).header
    assert "sizeof(Data) == 104," in scale({**files, HOST: user}).header


def test_a_flat_project_with_a_kernel_folder_for_each_op(project):
    files = {}
    for op, name in (("AddOne", "add_one"), ("Sub", "sub")):
        files[f"op_host/{name}/{name}_host.cpp"] = f"OP_ADD({op});"
        files[f"op_kernel/{name}/{name}_kernel.cpp"] = plain(f"{op}Data")
    headers = build(project(files)).headers
    assert {path: default_of(text) for path, text in headers.items()} == {
        "any/add_one_tiling_data.h": "AddOneData",
        "any/sub_tiling_data.h": "SubData",
    }


def test_ascend310p_prefers_arch20_and_borrows_arch22(scale):
    def registering(arch):
        return {f"nn/scale/op_host/{arch}/t.h": struct(arch.title(), "int x", register="Scale")}

    socs = on("ascend310p", "ascend910b")
    files = {HOST: REGISTERED, **registering("arch22")}
    assert defaults(scale(files, socs)) == {"ascend310p": "Arch22", "ascend910b": "Arch22"}
    files |= registering("arch20")
    assert defaults(scale(files, socs)) == {"ascend310p": "Arch20", "ascend910b": "Arch22"}


def test_the_soc_settles_the_macro_of_a_core(scale):
    kernel = f"#ifdef __DAV_C310__\nREGISTER_TILING_DEFAULT(Plain);\n#endif\n{READS}"
    built = scale({HOST: REGISTERED, KERNEL: kernel}, on("ascend910b", "ascend950"))
    assert built.messages == []
    assert defaults(built) == {"ascend910b": "HostData", "ascend950": "Plain"}


def test_a_default_in_some_builds_leaves_the_host_the_others(scale):
    kernel = READS + "#if DTYPE == 1\nREGISTER_TILING_DEFAULT(Plain);\n%s#endif\n"
    built = scale({HOST: REGISTERED, KERNEL: kernel % ""})
    assert [finding.rule for finding in built.findings] == ["tiling-default-undecided"]
    assert members(*built.headers.values(), "HostData") == ["int64_t n"]

    everywhere = kernel % "#else\nREGISTER_TILING_DEFAULT(Plain);\n"
    header = scale({HOST: REGISTERED, KERNEL: everywhere}).header
    assert (default_of(header), "HostData" in header) == ("Plain", False)
