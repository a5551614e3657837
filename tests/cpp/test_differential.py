"""Generated programs give what g++ gives, or a located finding."""

import os
import random
import shutil
import subprocess

import pytest

from oppflow.core.findings import InputError
from tests.cpp.grammar import PRELUDE, Program
from tests.cpp.support import result_of

COUNT = int(os.environ.get("OPPFLOW_DIFFERENTIAL_PROGRAMS", "120"))
PER_RUN = 500
HEADERS = ("algorithm", "cstdint", "functional", "map", "set", "string", "vector", "cstdio")


def compiled_results(programs, folder):
    text = "".join(f"#include <{header}>\n" for header in HEADERS) + PRELUDE
    text += "".join(f"namespace p{n} {{\n{p.text}}}\n" for n, p in enumerate(programs))
    calls = "".join(f'printf("%d\\n", p{n}::Result());' for n in range(len(programs)))
    (folder / "all.cpp").write_text(f"{text}int main() {{ {calls} }}\n")
    command = ["g++", "-std=gnu++17", "-w", "-fsigned-char", "all.cpp"]
    subprocess.run(command, cwd=folder, check=True)
    return list(map(int, subprocess.check_output([folder / "a.out"]).split()))


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is absent")
def test_no_generated_program_is_silently_misread(tmp_path):
    programs = [Program(random.Random(seed)) for seed in range(COUNT)]
    different, refused = [], []
    for start in range(0, COUNT, PER_RUN):
        batch = programs[start : start + PER_RUN]
        for program, expected in zip(batch, compiled_results(batch, tmp_path), strict=True):
            try:
                if result_of(PRELUDE + program.text) != expected:
                    different.append(program.text)
            except InputError as error:
                refused.append((program, error.finding))
    common = [finding.message for program, finding in refused if program.is_common]
    print(f"{len(different)} differ; {len(refused)} refused, {len(common)} with no rare form")
    assert not different, "\n".join(sorted(different, key=len)[:5])
    assert all(finding.line for _, finding in refused)
    assert len(common) <= COUNT * 0.05, sorted(set(common))
    assert len(refused) <= COUNT * 0.3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("enum E { A = 1u, B = A - 2 > 0 }; int Result() { return B; }", 1),
        ("enum E { A = 1L, B = sizeof(A) }; int Result() { return B; }", 8),
    ],
)
def test_inside_its_enum_an_enumerator_has_its_initialisers_type(text, expected):
    assert result_of(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("enum E { A = 1, B = 0x80000000u }; int Result() { return A - 2 > 0; }", "wider than int"),
        ("namespace { int v = 1; int Result() { return v; } } int v = 2;", "defined twice"),
    ],
)
def test_what_would_be_misread_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        result_of(text)
