import shutil
import subprocess
import sys

from oppflow.cli import COMMANDS

PRESS_TAB = """
source ./script
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
$(complete -p oppflow | sed 's/.*-F //; s/ .*//') oppflow "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""


def test_bash_completes(oppflow, project):
    folder = project({"script": oppflow("completion", "bash").out, "scale/a.ini": ""})
    expected = {
        "ch": "check",
        "check --si": "--since",
        "check --format sa": "sarif",
        "check sc": "scale script",
        "build sc": "scale",
        "why --root sc": "scale",
        "rules binary-attribute-o": "binary-attribute-order",
        "fix --rule binary-attribute-o": "binary-attribute-order",
    }

    def offered(line):
        command = ["bash", "-c", PRESS_TAB, "bash", "oppflow", *line.split()]
        return " ".join(sorted(subprocess.check_output(command, cwd=folder, text=True).split()))

    assert {line: offered(line) for line in expected} == expected


def test_the_zsh_script_has_every_command(oppflow):
    script = oppflow("completion", "zsh").out
    assert script.startswith("#compdef oppflow\n")
    assert [name for name in COMMANDS if f"_shtab_oppflow_{name}_options" not in script] == []
    assert '"*:a folder or a file:_files"' in script
    if shutil.which("zsh"):
        subprocess.run(["zsh", "-n"], input=script, text=True, check=True)


def test_other_commands_do_not_load_the_library():
    command = [sys.executable, "-X", "importtime", "-m", "oppflow", "check", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "msgspec" in imports
    assert "shtab" not in imports
