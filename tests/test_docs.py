"""The manual agrees with the code."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oppflow.cli import COMMANDS
from oppflow.pipeline import config
from tests.samples import OP_INFO, op_files, ops_in
from tests.support import REPOSITORY, write_files
from tests.tutorial import follow_tutorial, steps_of

PAGES = sorted(
    path
    for pattern in ("README*.md", "docs/*.md", "examples/README.md")
    for path in REPOSITORY.glob(pattern)
)


def page(name):
    return (REPOSITORY / "docs" / name).read_text()


def example(name, language):
    return re.search(f"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


def test_the_rules_page_is_current(oppflow):
    assert oppflow("rules", "--format", "markdown").out == page("rules.md"), "run `make docs`"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], name


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_in_the_manual(oppflow, command):
    flags = set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", oppflow(command, "--help").out)) - {
        "--help"
    }
    assert {flag for flag in flags if flag not in page("commands.md")} == set()


def test_every_setting_is_in_the_manual_and_its_example_is_valid(tmp_path):
    settings = {*config.Config.__struct_fields__, *config.VendorConfig.__struct_fields__}
    assert {name for name in settings if f"`{name}`" not in page("configuration.md")} == set()
    (tmp_path / "oppflow.yaml").write_text(example("configuration.md", "yaml"))
    assert config.load_config(str(tmp_path / "oppflow.yaml")).vendors


def test_a_clone_follows_the_tutorial(tmp_path):
    follow_tutorial(tmp_path, [sys.executable, "-m", "oppflow"], PYTHONPATH=str(REPOSITORY))


def test_the_chinese_tutorial_has_the_same_commands_and_output():
    assert steps_of("docs/tutorial.zh-CN.md") == steps_of("docs/tutorial.md")


def test_the_readmes_have_the_same_commands_and_the_tutorials_finding():
    english, chinese = (
        re.findall(r"```\w+\n(.*?)```", re.sub(r" +# .*", "", path.read_text()), re.DOTALL)
        for path in (REPOSITORY / "README.md", REPOSITORY / "README.zh-CN.md")
    )
    assert english == chinese
    assert english[1] in page("tutorial.md").replace(" (new)", "")


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
def test_the_cmake_example_builds_and_installs(tmp_path):
    source = write_files(tmp_path / "source", op_files("A"))
    (source / "CMakeLists.txt").write_text(example("cmake.md", "cmake"))
    build, programs = source / "build", Path(sys.executable).parent
    for arguments in (
        ["-S", source, "-B", build, f"-DCMAKE_PROGRAM_PATH={programs}"],
        ["--build", build],
        ["--install", build, "--prefix", tmp_path / "installed"],
    ):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    assert ops_in(tmp_path / "installed/packages/vendors/customize" / OP_INFO) == ["A"]
