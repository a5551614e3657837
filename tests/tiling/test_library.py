"""The library route, against small libraries that have the toolkit's C interface."""

import json
import shutil

import pytest

from oppflow.tiling.library.load import headers_from_library, loaded_files
from tests.support import write_files
from tests.tiling.support import build, default_of, gxx, members, struct

REGISTER = """
#include <string.h>
static const char *names[99], *texts[99];
static int count;
extern "C" void Add(const char *name, const char *text) {
    names[count] = name;
    texts[count++] = text;
}
extern "C" unsigned TbeLoadSoAndSaveToRegistry(const char *) { return 0; }
extern "C" int AscendCPyInterfaceGetTilingDefInfo(const char *name, char *out, size_t capacity) {
    for (int i = 0; i < count; ++i)
        if (!strcmp(names[i], name)) return strlen(texts[i]) < capacity && strcpy(out, texts[i]);
    return 0;
}
"""
# Registers the lines of the file beside it, so that one build serves every test.
TILING = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
extern "C" void Add(const char *, const char *);
__attribute__((constructor)) static void Load() {
    Dl_info self;
    dladdr((void *)Load, &self);
    char path[4096];
    snprintf(path, sizeof path, "%s.txt", self.dli_fname);
    FILE *file = fopen(path, "r");
    puts("loading");
    fflush(stdout);
    for (char *name, *text; fscanf(file, "%ms %m[^\\n]", &name, &text) == 2;) {
        if (!strcmp(name, "crash")) *(volatile int *)0 = 0;
        if (!strcmp(name, "hang")) pause();
        if (!strcmp(name, "exit")) _exit(0);
        Add(name, text);
    }
}
"""


def described(name, size, *fields):
    """Fields are (type, name), (type, name, count), or (Struct, name, size)."""
    listed = []
    for type, member, *number in fields:
        field = {"classType": "0", "name": member, "dtype": type}
        if type[0].isupper():
            field |= {"classType": "2", "dtype": "struct", "structType": type}
            field["structSize"] = number[0]
        elif number:
            field |= {"classType": "1", "arrSize": number[0]}
        listed.append(field)
    return {"class_name": name, "data_size": size, "fields": listed or None}


SOURCE = (
    struct("Part", "uint16_t a", register="PartOp")
    + struct("Data", "bool on", "Part part", "size_t dims[2]", "int n", register="Scale")
    + struct("Cube", "TCubeTiling cube", register="Scale_20")
    + struct("Empty", register="Scale_3")
)
STRUCTS = {
    "PartOp": described("Part", 8, ("uint16_t", "a"), ("uint8_t", "PartPH", 6)),
    "Scale": described(
        "Data",
        40,
        ("bool", "on"),
        ("uint8_t", "partPH", 7),
        ("Part", "part", 8),
        ("size_t", "dims", 2),
        ("int", "n"),
        ("uint8_t", "DataPH", 4),
    ),
    "Scale_20": described("Cube", 200, ("TCubeTiling", "cube", 200)),
    "Scale_3": described("Empty", 0),
    "TCubeTilingOpApi": described("TCubeTiling", 200, ("int32_t", "all", 50)),
}


@pytest.fixture(scope="module")
def toolkit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toolkit")
    shared = "-shared", "-fPIC"
    gxx(folder, {"r.cpp": REGISTER}, *shared, "r.cpp", "-o", "libregister.so")
    gxx(folder, {"t.cpp": TILING}, *shared, "t.cpp", "-L.", "-lregister", "-o", "tiling.so")
    return folder


@pytest.fixture
def library(toolkit, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(toolkit))
    monkeypatch.setenv("ASCEND_OPP_PATH", str(tmp_path / "opp"))
    monkeypatch.delenv("ASCEND_CUSTOM_OPP_PATH", raising=False)
    monkeypatch.chdir(tmp_path)

    def make(structs, path="liboptiling.so"):
        lines = "".join(f"{name} {json.dumps(text)}\n" for name, text in structs.items())
        write_files(tmp_path, {f"{path}.txt": lines})
        return shutil.copy(toolkit / "tiling.so", tmp_path / path)

    return make


@pytest.fixture
def refused(oppflow, tmp_path):
    def run(*args):
        outcome = oppflow("tiling", "Scale", "scale", *args)
        assert (outcome.status, list(tmp_path.glob("*.h"))) == (1, [])
        return outcome.out.splitlines()[0]

    return run


def test_both_routes_give_the_same_header(library, oppflow, project, tmp_path):
    library(STRUCTS)
    outcome = oppflow("tiling", "Scale", "scale", "liboptiling.so", "20, 3,20,99")
    assert outcome == (0, "scale_tiling_data.h\n", "")
    expected = build(project({"op_host/scale_tiling.h": SOURCE})).header
    assert (tmp_path / "scale_tiling_data.h").read_text() == expected


def test_a_struct_too_long_for_the_usual_buffer(library, oppflow, tmp_path):
    library({"Scale": described("Data", 16000, *(("double", f"f{n}") for n in range(2000)))})
    assert oppflow("tiling", "Scale", "scale", "liboptiling.so").status == 0
    assert len(members((tmp_path / "scale_tiling_data.h").read_text(), "Data")) == 2000


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        ("crash", "crashed (Segmentation fault)"),
        ("exit", "ended the process with status 0"),
        ("hang", "gave no answer within 2 s"),
    ],
)
def test_a_library_that_misbehaves(library, refused, fault, ending):
    library({fault: 0})
    assert refused("liboptiling.so", "--timeout", "2" if fault == "hang" else "60") == (
        f"liboptiling.so: error[tiling-library-unreadable]: {ending} while loading liboptiling.so; "
        'it last printed "loading"'
    )


def test_a_key_may_be_given_by_its_registered_name(library, oppflow, tmp_path):
    library(STRUCTS)
    assert oppflow("tiling", "Scale", "scale", "liboptiling.so", "Scale_20,Scale_4").status == 0
    assert members((tmp_path / "scale_tiling_data.h").read_text(), "Cube") == ["TCubeTiling cube"]


@pytest.mark.parametrize(
    ("old", "is_replaced"),
    [
        ("\n", True),
        ("#ifndef __OLD_HEADER__\nclass Old {};\n#define GET_TILING_DATA(a, b)\n#endif\n", True),
        ("#ifndef __OLD_HEADER__\nclass Old {};\n#endif\n", False),
        ("// Ours.\n#ifndef __OLD_HEADER__\n#define GET_TILING_DATA(a, b)\n#endif\n", False),
    ],
)
def test_only_a_generated_header_is_replaced(library, oppflow, tmp_path, old, is_replaced):
    library(STRUCTS)
    header = tmp_path / "scale_tiling_data.h"
    header.write_text(old)
    status = oppflow("tiling", "Scale", "scale", "liboptiling.so").status
    assert (status, header.read_text() != old) == (0 if is_replaced else 2, is_replaced)


def test_without_the_toolkit(library, refused, monkeypatch):
    library(STRUCTS)
    monkeypatch.delenv("LD_LIBRARY_PATH")
    assert "the toolkit's libregister.so cannot be used" in refused("liboptiling.so")


def test_a_file_that_is_no_library(library, refused):
    library(STRUCTS).write_text("text")
    assert refused("liboptiling.so").endswith("cannot be loaded: file too short")


def test_an_unknown_op(library, refused):
    library({})
    assert refused("liboptiling.so") == (
        'liboptiling.so: error[tiling-not-in-library]: no tiling struct is registered for "Scale"'
    )


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ([], 'the description of "Scale" is malformed'),
        (described("Data", 8, ("Lost", "x", 8)), 'the nested struct "Lost" is not registered'),
        (described("Data", 8, ("half", "x")), 'the type "half" of field "x" is not a known scalar'),
        (described("Data", 16, ("double", "x")), "do not add up"),
        (described("Data", 8, ("bool", "x"), ("int", "y")), "do not add up"),
        (described("a*/b", 0), '"a*/b" is not the name of a tiling struct'),
        (described("Data", 8, ("double", "x; int y")), "has a name that a C++ member cannot have"),
    ],
)
def test_a_description_is_not_trusted(library, refused, description, message):
    library({"Scale": description})
    assert message in refused("liboptiling.so")


def test_installed_libraries_are_asked_in_the_runtimes_order(
    library, oppflow, tmp_path, monkeypatch
):
    def install(folder, *ops, file="op_tiling/liboptiling.so"):
        name = folder.rpartition("/")[2].replace("-", "_")
        return library(
            {op: described(name, 0) for op in ops}, f"{folder}/op_impl/ai_core/tbe/{file}"
        )

    install("broken").write_text("text")
    install("custom", "A")
    install("opp/vendors/second", "A", "B", "C")
    install("opp/vendors/top", "A", "B")
    install("opp/built-in", "A", "B", "C", "D", file="op_host/lib/libophost_nn.so")
    write_files(tmp_path, {"opp/vendors/config.ini": "load_priority=top,second\n"})
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", f"{tmp_path}/broken:{tmp_path}/custom")
    assert [oppflow("tiling", op, op).status for op in "ABCD"] == [0] * 4
    winners = [default_of((tmp_path / f"{op}_tiling_data.h").read_text()) for op in "ABCD"]
    assert winners == ["custom", "top", "second", "built_in"]


def test_with_nothing_installed(library, oppflow):
    outcome = oppflow("tiling", "Scale", "scale")
    assert outcome.status == 2
    assert "no tiling library is installed" in outcome.err


def test_a_vendor_is_not_failed_by_ops_without_tiling(library, toolkit):
    path = str(library(STRUCTS))
    socs = {"Scale": ["ascend910b", "ascend950"], "Tik": ["ascend910b"], "Keyed": ["ascend910b"]}
    headers, findings = headers_from_library(path, "lib.so", socs, {"Keyed": [1]}, 60)
    assert [output.path for output in headers.outputs] == [
        "ascend910b/scale_tiling_data.h",
        "ascend950/scale_tiling_data.h",
    ]
    assert [(f.path, f.op, f.fails) for f in findings] == [
        ("lib.so", "Keyed", True),
        ("lib.so", "Tik", False),
    ]
    assert loaded_files(path) == [path, f"{toolkit}/libregister.so"]
