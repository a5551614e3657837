"""Headers as g++ sees them."""

import subprocess

import pytest

from tests.tiling.support import GXX, build, gxx, run_program, struct

SOURCE = struct("Part", "uint16_t a", "uint8_t b[3]", register="PartOp") + struct(
    "Data", "bool flag", "Part part", "int32_t dims[3]", "double scale", register="Scale"
)
DEVICE = ["-D__CCE_AICORE__=220", "-D__aicore__=", "-D__gm__=volatile"]

EVERY_MACRO = """
#include <assert.h>
#include <string.h>
#include <initializer_list>
#include <type_traits>

static void kernel(__gm__ uint8_t *tiling)
{
    GET_TILING_DATA(whole, tiling)
    GET_TILING_DATA_WITH_STRUCT(Data, again, tiling);
    assert(whole.flag && whole.part.b[2] == 5 && whole.dims[2] == -3 && again.scale == 0.5);

    GET_TILING_DATA_MEMBER(Data, part, part, tiling);
    GET_TILING_DATA_MEMBER(Data, dims, dims, tiling);
    assert(part.a == 9 && dims[1] == 2 && sizeof dims == 12);
    if ((uintptr_t)tiling % 8) return;

    GET_TILING_DATA_PTR_WITH_STRUCT(Data, pointer, tiling);
    static_assert(std::is_same_v<decltype(pointer), __gm__ const Data *>);
    __tiling_data_ptr__ Part *inside = &pointer->part;
    COPY_TILING_WITH_STRUCT(Part, inside, copy);
    COPY_TILING_WITH_ARRAY(int32_t, 3, pointer->dims, list);
    static_assert(std::is_same_v<decltype(list), const int32_t (*)[3]>);
    assert((uintptr_t)pointer == (uintptr_t)tiling && copy->a == 9 && (*list)[2] == -3);
}

int main()
{
    const Data data = {true, {}, {9, {3, 4, 5}, {}}, {1, 2, -3}, {}, 0.5};
    for (int shift : {0, 1}) {
        alignas(8) uint8_t buffer[sizeof data + 1];
        memcpy(buffer + shift, &data, sizeof data);
        kernel(buffer + shift);
    }
}
"""


@pytest.fixture
def header(project):
    def make(source=SOURCE, kernel="", soc="ascend910b"):
        files = {"op_host/scale.cpp": source, "op_kernel/scale.cpp": kernel}
        return build(project(files), [("Scale", soc, None, "op_host/scale.cpp")]).header

    return make


@pytest.mark.parametrize(
    "flags",
    [["-O2"], ["-DASCENDC_CPU_DEBUG", "-fsanitize=undefined", "-fno-sanitize-recover"], DEVICE],
    ids=["plain", "cpu debug", "with a qualifier for global memory"],
)
def test_every_macro_works(header, tmp_path, flags):
    files = {"t.h": header(), "main.cpp": EVERY_MACRO}
    assert run_program(tmp_path, files, *flags, "-include", "t.h", "-include", "t.h") == b""


def test_a_plain_default_may_be_declared_after_the_header(header, tmp_path):
    main = """#include "t.h"
    namespace ns { template <int N> struct Plain { char text[N]; }; }
    int main() { GET_TILING_DATA(data, "abc"); return data.text[2] != 'c'; }"""
    files = {"t.h": header("", "REGISTER_TILING_DEFAULT(ns::Plain<3>);"), "main.cpp": main}
    assert run_program(tmp_path, files) == b""


def test_a_member_may_be_inherited_or_nested_in_a_template(header, tmp_path):
    main = """#include "t.h"
    struct Base { int first; Part part; };
    struct Derived : Base { int last; };
    template <class T> int sum(uint8_t *buffer) {
        GET_TILING_DATA_MEMBER(T, last, last, buffer);
        GET_TILING_DATA_MEMBER(T, part.b, b, buffer)
        GET_TILING_DATA_PTR_WITH_STRUCT(T, view, buffer);
        return last + b[2] + view->first;
    }
    int main() {
        Derived data = {{100, {9, {3, 4, 5}, {}}}, 20};
        return sum<Derived>((uint8_t *)&data) != 125;
    }"""
    assert run_program(tmp_path, {"t.h": header(), "main.cpp": main}) == b""


def test_only_nested_structs_start_as_zeros(header, tmp_path):
    source = SOURCE + struct("Flat", "int n", register="Scale_1")
    check = """#include "t.h"
    #include <type_traits>
    constexpr Part part;
    static_assert(part.a == 0 && part.b[2] == 0 && part.PartPH[0] == 0);
    static_assert(std::is_trivially_default_constructible_v<Flat>);"""
    gxx(tmp_path, {"t.h": header(source), "k.cpp": check}, "-fsyntax-only", "k.cpp")


def test_sizes_are_recorded_for_a_kernel_without_a_default(header, tmp_path):
    main = """#include "t.h"
    struct Plain { int x[5]; };
    int first(uint8_t *p) { GET_TILING_DATA_WITH_STRUCT(Plain, a, p); return a.x[0]; }
    int second(uint8_t *p) { GET_TILING_DATA_MEMBER(Plain, x, x, p); return x[1]; }"""
    files = {"t.h": header("", "REGISTER_NONE_TILING;"), "k.cpp": main}
    gxx(tmp_path, files, "-DTILING_KEY_VAR=7UL", "-c", "k.cpp")
    binary = (tmp_path / "k.o").read_bytes()
    assert b".ascendc_tiling.Plain_7UL.0\0" in binary
    assert b".ascendc_tiling.Plain_7UL.1\0" in binary


def test_ascend310p_gets_no_const(header, tmp_path):
    check = '#include "t.h"\nvoid f(__tiling_data_ptr__ Data *data) { data->flag = true; }'
    gxx(tmp_path, {"t.h": header(soc="ascend310p"), "k.cpp": check}, "-fsyntax-only", "k.cpp")


def test_awkward_names_and_empty_structs_compile(header, tmp_path):
    source = struct("Empty", register="EmptyOp") + struct(
        "Data", "bool a", "int b", "char bPH", "Empty Empty", "char DataPH", register="Scale"
    )
    gxx(tmp_path, {"t.h": header(source)}, "-fsyntax-only", "-xc++", "t.h")


def test_toolkit_structs_come_from_the_toolkit_and_are_checked(header, tmp_path):
    fields = "int a", "TCubeTiling cube", "Conv3DBpFilterParams short_", "char b"
    toolkit = "struct TCubeTiling { int x[CUBE]; }; struct Conv3DBpFilterParams { int x; };"
    files = {"t.h": header(struct("Data", *fields, register="Scale"))}
    files["kernel_tiling/kernel_tiling.h"] = toolkit
    command = ["-fsyntax-only", "-xc++", "t.h"]
    gxx(tmp_path, files, "-DCUBE=50", *command)
    other = subprocess.run([*GXX, "-I.", "-DCUBE=52", *command], cwd=tmp_path, capture_output=True)
    assert b"static assertion failed: size on the host" in other.stderr
