import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from oppflow.compile.key import KernelKeys
from oppflow.compile.model import UNKNOWN_SOURCE, KernelJob

ADAPTER = '''"""
Copyright (c) Someone 2025-2026.
"""
import os
import shared_options
PYF_PATH = os.path.dirname(os.path.realpath(__file__))

def add():
    options = ["-I" + os.path.join(PYF_PATH, "..", "ascendc", "common"), "-DLEVEL=${LEVEL}"]
    options.append(f"-I{PYF_PATH}/../ascendc/second")
    options += ["-I@ROOT@/extra", "-include", "@ROOT@/forced.h"]
    ascendc_src_dir = "add"
    ascendc_src_file = "add_apt.cpp"
'''
STRUCT = """BEGIN_TILING_DATA_DEF({0})
{1};
END_TILING_DATA_DEF;
"""
STAGED = "build/tbe/ascendc"
LIBRARY = "build/opp/op_impl/ai_core/tbe/op_tiling/liboptiling.so"
FILES = {
    "build.sh": "",
    "forced.h": "",
    "extra/extra.h": "",
    "toolkit/version.info": "Version=1",
    "toolkit/bin/asc_opc": "",
    "toolkit/bin/bisheng": "#!/bin/sh\necho 1\n",
    "build/tbe/dynamic/add.py": ADAPTER,
    "build/tbe/dynamic/shared_options.py": "",
    "build/tbe/config/aic-ascend910b-ops-info.ini": "[Mul]\na=1\n[Add]\na=1\n",
    "build/tbe/config/aic-ascend910-ops-info.ini": "[Add]\na=1\n",
    f"{STAGED}/add/add.cpp": "",
    f"{STAGED}/add/add_apt.cpp": '#include "kernel_operator.h"\n#include "add.h"\n',
    f"{STAGED}/add/add.h": '#if 0\n# /**/ include \\\n "../mul/mul.h"\n#endif\n#include <util.h>\n'
    '#include "extra.h"\n#if __has_include("tuning.h")\n#endif\n// #include them all\n',
    f"{STAGED}/mul/mul.h": '#include "../add/add.h"',
    f"{STAGED}/mul/mul.cpp": "",
    f"{STAGED}/common/util.h": "",
    f"{STAGED}/common/add.h": "",
    f"{STAGED}/second/util.h": "",
    "add/op_host/add_tiling.h": '#include "sizes.h"\n'
    + STRUCT.format("AddData", "TILING_DATA_FIELD_DEF_STRUCT(Inner, inner)")
    + "REGISTER_TILING_DATA_CLASS(Add, AddData)",
    "add/op_host/add_tiling.cpp": '#include "add_tiling.h"',
    "common/inc/sizes.h": "",
    "common/inc/inner.h": STRUCT.format("Inner", "TILING_DATA_FIELD_DEF(uint32_t, n)"),
    "mul/op_host/keyed.h": STRUCT.format("Keyed", "TILING_DATA_FIELD_DEF(uint32_t, n)")
    + "#define ENROL(op) REGISTER_TILING_DATA_CLASS(op, Keyed)\n",
    "mul/op_host/keyed.cpp": '#include "keyed.h"\nENROL(Add_7)\n',
    "mul/op_host/mul_tiling.h": STRUCT.format("MulData", "TILING_DATA_FIELD_DEF(uint32_t, n)")
    + "REGISTER_TILING_DATA_CLASS(Mul, MulData)",
    LIBRARY: "",
}


class Checkout:
    def __init__(self, root):
        self.root, self.keys = root, KernelKeys()
        for path, text in FILES.items():
            self.append(path, text.replace("@ROOT@", str(root)))
        (root / "toolkit/bin/bisheng").chmod(0o755)
        os.utime(root / LIBRARY, (4e9, 4e9))
        self.job = KernelJob(
            compiler=f"{root}/toolkit/bin/asc_opc",
            cwd=str(root),
            environ={"PATH": f"{root}/toolkit/bin", "ASCEND_CUSTOM_OPP_PATH": f"{root}/build/opp"},
            adapter=f"{root}/build/tbe/dynamic/add.py",
            arguments=("--soc_version=Ascend910B1", f"--debug_dir={root}/1"),
            document={"op_type": "Add", "op_list": [{"bin_filename": "Add_1"}]},
        )
        self.before = self.keys.of(self.job)

    def append(self, path, text="\n# 1\n"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.root / path).open("a") as file:
            file.write(text)

    def rewrite(self, path, old, new):
        (self.root / path).write_text((self.root / path).read_text().replace(old, new))

    def changed(self, **members):
        after = self.keys.of(replace(self.job, **members))
        return {name for name, _ in self.before.parts.items() ^ after.parts.items()}

    def start_again(self):
        self.keys = KernelKeys()
        self.before = self.keys.of(self.job)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "one")


def test_checkouts_in_other_folders_have_one_key(checkout, tmp_path):
    assert Checkout(tmp_path / "else/where").before == checkout.before
    assert checkout.before.chip == "Ascend910B1"


@pytest.mark.parametrize(
    ("path", "part"),
    [
        (f"{STAGED}/add/add_apt.cpp", "ascendc/add/add_apt.cpp"),
        (f"{STAGED}/mul/mul.h", "ascendc/mul/mul.h"),
        (f"{STAGED}/common/util.h", "ascendc/common/util.h"),
        (f"{STAGED}/second/util.h", "ascendc/second/util.h"),
        ("extra/extra.h", None),
        ("forced.h", None),
        ("add/op_host/add_tiling.h", None),
        ("common/inc/sizes.h", None),
        ("common/inc/inner.h", None),
        ("mul/op_host/keyed.cpp", None),
        ("build/tbe/dynamic/add.py", "the adapter"),
        ("build/tbe/dynamic/shared_options.py", "the adapter"),
        ("build/tbe/config/aic-ascend910b-ops-info.ini", "the op-info"),
        ("toolkit/version.info", "the toolkit"),
        ("toolkit/bin/asc_opc", "the toolkit"),
    ],
)
def test_an_edit_changes_the_part_that_names_it(checkout, path, part):
    checkout.append(path)
    assert checkout.changed() == {part or path}


def test_edits_that_cannot_matter_change_nothing(checkout):
    for path in ("add/add.cpp", "mul/mul.cpp", "common/add.h"):
        checkout.append(f"{STAGED}/{path}")
    checkout.append("add/op_host/add_tiling.cpp")
    checkout.append("mul/op_host/mul_tiling.h")
    checkout.append("build/tbe/config/aic-ascend910-ops-info.ini")
    checkout.append(LIBRARY)
    checkout.rewrite("build/tbe/config/aic-ascend910b-ops-info.ini", "[Mul]", "[Mul]\nb=2")
    checkout.rewrite("build/tbe/dynamic/add.py", "2026", "2027")
    arguments = ("--soc_version=Ascend910B1", "--debug_dir", "/2")
    assert not checkout.changed(arguments=arguments, environ={**checkout.job.environ, "HOME": "/"})


def test_the_call_is_in_the_key(checkout):
    job = checkout.job
    assert checkout.changed(arguments=(*job.arguments, "--oom")) == {"the arguments"}
    assert checkout.changed(document={**job.document, "optional_input_mode": "x"}) == {"the entry"}
    for name in ("LEVEL", "SKT_ENABLE", "ASCENDC_COV"):
        assert checkout.changed(environ={**job.environ, name: "1"}) == {f"${name}"}


def test_the_version_of_bisheng_is_in_the_key(checkout):
    checkout.append("toolkit/bin/bisheng", "echo 2\n")
    assert checkout.changed() == {"the toolkit"}


@pytest.mark.parametrize("path", ["add/kernel_operator.h", "common/tuning.h", "add/extra.h"])
def test_a_new_file_that_the_compiler_would_find_changes_the_key(checkout, path):
    checkout.append(f"{STAGED}/{path}")
    assert f"ascendc/{path}" in checkout.changed()


def test_an_edit_that_keeps_size_and_time_is_seen(checkout):
    path = checkout.root / STAGED / "add/add_apt.cpp"
    status = path.stat()
    checkout.rewrite(path, "\n", "\r")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert checkout.changed() == {"ascendc/add/add_apt.cpp"}


def test_an_include_by_macro_brings_in_the_whole_tree(checkout):
    checkout.append(f"{STAGED}/add/add.h", "#include CHOSEN\n")
    checkout.start_again()
    checkout.append(f"{STAGED}/mul/mul.cpp")
    assert checkout.changed() == {"ascendc/mul/mul.cpp"}


@pytest.mark.parametrize("option", ['"-I%s/x" % PYF_PATH', '"-I" + str(Path(__file__).parent)'])
def test_an_include_folder_that_cannot_be_read_brings_in_the_whole_tree(checkout, option):
    checkout.append("build/tbe/dynamic/add.py", f"    options.append({option})\n")
    checkout.start_again()
    checkout.append(f"{STAGED}/mul/mul.cpp")
    assert checkout.changed() == {"ascendc/mul/mul.cpp"}


def test_the_build_may_name_the_entry_file(checkout):
    checkout.append("add/op_kernel/main.cpp", '#include "main.h"')
    checkout.append("add/op_kernel/main.h")
    environ = {**checkout.job.environ, "BUILD_KERNEL_SRC": "add/op_kernel/main.cpp"}
    assert "add/op_kernel/main.h" in checkout.changed(environ=environ)


def test_a_kernel_without_an_entry_file_is_marked(checkout):
    shutil.rmtree(checkout.root / STAGED / "add")
    assert UNKNOWN_SOURCE in checkout.changed()


def test_without_host_sources_the_library_stands_for_them(checkout):
    for folder in ("add", "mul"):
        shutil.rmtree(checkout.root / folder)
    checkout.start_again()
    checkout.append(LIBRARY)
    assert checkout.changed() == {"the tiling library"}


def test_a_library_older_than_its_sources_is_in_the_key(checkout):
    os.utime(checkout.root / LIBRARY, (1, 1))
    assert checkout.changed() == {"the tiling library"}


def test_a_build_folder_elsewhere_leads_to_its_project(checkout, tmp_path):
    build = shutil.move(checkout.root / "build", tmp_path / "out")
    (build / "CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={checkout.root}\n")
    assert not checkout.changed(adapter=f"{build}/tbe/dynamic/add.py", cwd=str(build))


def test_threads_agree(checkout):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(KernelKeys().of, [checkout.job] * 16)) == [checkout.before] * 16
