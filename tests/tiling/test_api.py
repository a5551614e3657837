import random

import numpy as np
import pytest

from oppflow import tiling_dtype
from tests.tiling.support import build, run_program, struct

SCALARS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SCALARS += ["float", "double", "bool", "char", "int"]


def random_struct(rng, name, register, depth):
    text, fields = "", []
    for number in range(rng.randint(1, 6)):
        if depth and rng.random() < 0.25:
            inner = f"{name}N{number}"
            text += random_struct(rng, inner, f"{inner}Op", depth - 1)
            fields.append(f"{inner} f{number}")
        else:
            count = rng.choice(["", "", f"[{rng.randint(1, 5)}]"])
            fields.append(f"{rng.choice(SCALARS)} f{number}{count}")
    return text + struct(name, *fields, register=register)


def fill(rng, value, expression):
    """Gives every scalar a number, and yields the C++ that reads it with that number."""
    for name in value.dtype.names:
        field = value[name]
        if field.dtype.names:
            yield from fill(rng, field, f"{expression}.{name}")
            continue
        for index in np.ndindex(field.shape):
            if field.dtype.kind in "iu":
                field[index] = rng.randint(np.iinfo(field.dtype).min, np.iinfo(field.dtype).max)
            else:
                field[index] = rng.randint(-4, 4) / 8
            yield f"{expression}.{name}" + "".join(f"[{i}]" for i in index), field[index].item()


def test_buffers_read_back_through_the_header(project, tmp_path):
    rng = random.Random(2024)
    files, main, calls, buffers, expected = {}, "#include <stdio.h>\n", "", b"", []
    for n in range(25):
        root = project({"op_host/t.h": random_struct(rng, f"S{n}", f"Op{n}", 2)}, f"p{n}")
        value = np.zeros((), tiling_dtype(root, f"Op{n}"))
        reads = dict(fill(rng, value, "data"))
        files[f"{n}.h"] = build(root).header
        prints = "".join(f'printf("%.3Lf\\n", (long double){read});' for read in reads)
        main += (
            f'#include "{n}.h"\nvoid f{n}(uint8_t *p) {{ GET_TILING_DATA(data, p); {prints} }}\n'
        )
        calls += f"f{n}(all + {len(buffers)});"
        buffers += value.tobytes()
        expected += [f"{v:.3f}" if isinstance(v, float) else f"{v:d}.000" for v in reads.values()]
    main += f"uint8_t all[{len(buffers)}];\n"
    main += f"int main() {{ if (!fread(all, sizeof all, 1, stdin)) return 1; {calls} }}"
    flags = "-fsigned-char", "-O1"
    printed = run_program(tmp_path, {**files, "main.cpp": main}, *flags, stdin=buffers)
    assert printed.decode().split() == expected


@pytest.fixture
def root(project):
    host = struct("Data", "uint8_t mode", "TCubeTiling cube", register="Scale")
    host += struct("Small", "float eps", register="Scale_7")
    files = {
        "scale/op_host/scale_tiling.h": host + struct("Keyed", "int x", register="OnlyKeys_3"),
        "scale/op_kernel/scale.cpp": "GET_TILING_DATA(data, tiling);",
        "scale/op_kernel/arch35/scale.cpp": "REGISTER_TILING_DEFAULT(Plain);",
        "scale/tests/copy.h": struct("Data", "int x", register="Scale"),
    }
    return project(files)


def test_toolkit_structs_have_their_fields(root):
    dump = bytes([2, *[0] * 11, 64, *[0] * 195])
    tiling = np.frombuffer(dump, tiling_dtype(root, "Scale"))[0]
    assert (tiling["mode"], tiling["cube"]["M"]) == (2, 64)


def test_a_key_selects_its_struct_or_the_default(root):
    assert tiling_dtype(root, "Scale", key=7).names == ("eps",)
    assert tiling_dtype(root, "Scale", key=8).names == ("mode", "cube")


@pytest.mark.parametrize(
    ("op_type", "soc", "message"),
    [
        ("Scal", None, 'no tiling data for "Scal" .did you mean "Scale"'),
        ("Scale", "ascend950", "reads no registered struct"),
        ("OnlyKeys", None, "has no default struct, only those of the keys 3"),
    ],
)
def test_what_has_no_layout_is_refused(root, op_type, soc, message):
    with pytest.raises(ValueError, match=message):
        tiling_dtype(root, op_type, soc=soc)
