import re
import shutil

import pytest

from tests.compile.building import BUILD


@pytest.fixture
def cached(forge, oppflow, monkeypatch):
    monkeypatch.chdir(forge.root)
    for name in ("PATH", "ASCEND_HOME_PATH"):
        monkeypatch.setenv(name, forge.environ[name])
    return lambda *args: oppflow("cached", *args)


def test_it_tells_hits_misses_and_their_reasons(cached, forge, user_cache):
    assert "0 hits, 4 misses;" in cached("--", *BUILD).err
    forge.edit("common/bounds.h", "4096", "64")
    status, _, err = cached("--", *BUILD)
    assert status == 0
    assert re.fullmatch(
        r"oppflow: compiled 2 kernels of Clamp, ScaleAdd: \S*common/bounds.h changed\n"
        r"oppflow: 2 hits, 2 misses; [\d.]+ s of compiling saved\n",
        err,
    )
    assert "4 hits, 0 misses, 4 verified;" in cached("--verify", "1", "--", *BUILD).err
    assert (user_cache / "oppflow/kernels").is_dir()


def test_a_kernel_that_fails_with_exit_0_fails_the_command(cached, forge):
    forge.edit("clamp/op_kernel/clamp.cpp", "plan.count", "plan.size")
    status, _, err = cached("--cache", forge.store, "--max-size", "1K", "--", *BUILD)
    assert status == 1
    assert re.search(r"error: Clamp_\w+ did not compile for Ascend910B1: .*size.*\n.*log: /", err)
    assert sum(path.stat().st_size for path in forge.store.rglob("*") if path.is_file()) <= 1024


def test_arguments_and_exit_status_pass_through(cached, forge):
    words = ["--verify", "--", "$(x) y", "-h"]
    status, _, err = cached("--", "sh", "-c", 'printf "%s|" "$@" >words; exit 7', "sh", *words)
    assert (status, (forge.root / "words").read_text()) == (7, "|".join(words) + "|")
    assert "no kernel went through the cache" in err
    assert cached("--", "./absent").status == 127


@pytest.mark.parametrize(
    "args",
    [["--verify", "nan"], ["--max-size", "5"], ["--max-size", "0G"], ["--cache", "build.sh"]],
)
def test_a_bad_flag_is_refused_before_the_command_runs(cached, forge, args):
    assert cached(*args, "--", "touch", "ran").status == 2
    assert not (forge.root / "ran").exists()


def test_without_a_compiler_nothing_runs(cached, forge):
    shutil.rmtree(forge.root / "toolkit/bin")
    status, _, err = cached("--", "touch", "ran")
    assert (status, (forge.root / "ran").exists()) == (1, False)
    assert "neither asc_opc nor opc is on PATH" in err
