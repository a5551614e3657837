import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oppflow.core.findings import InputError
from oppflow.launch.model import Launch
from oppflow.launch.solver import solve
from tests.launch.kernels import (
    P,
    Q,
    elementwise,
    expressions,
    kernel_of,
    metadata,
    reduction,
    variable,
)


def fault(files, shapes):
    with pytest.raises(InputError) as raised:
        solve(kernel_of(files), shapes)
    return raised.value.finding.rule, raised.value.finding.message


def test_a_whole_launch():
    files = elementwise()
    files["k.json"] |= {"Seq.1": ["s0*2", 100], "Seq.2": P, "Seq": "ignored"}
    files["k_shape_info.json"] |= {
        "hostShapes": [["s0", "3", "s1"], []],
        "deviceShapes": [["s0 * 3", "s1"], []],
    }
    assert solve(kernel_of(files), [np.empty((100, 3, 40)), ()]) == Launch(
        device_shapes=[[300, 40], []],
        shape_arg="[[0, 300, 40, 40, 1], [0]]",
        grid=(2, 12, 1),
        block=(32, 9, 1),
        loops={"Seq.1": 2, "Seq.2": 32},
        runtime_arg='{"4": 32, "3": 9}',
    )


def test_a_static_kernel_takes_any_shapes():
    files = {"k.json": metadata([7], [9], is_dynamic=False)["k.json"]}
    launch = solve(kernel_of(files), [[2, 3, 4]])
    assert launch == Launch([[2, 3, 4]], "[[0, 2, 3, 4, 12, 4, 1]]", (7, 1, 1), (9, 1, 1), {}, None)


@pytest.mark.parametrize(
    ("shape", "block"),
    [
        ([1, 32], (32, 1, 1)),
        ([62, 33], (32, 8, 1)),
        ([63, 62], (32, 9, 1)),
        ([62, 31], (31, 9, 1)),
        ([100, 63], (63, 9, 1)),
        ([100, 300], (300, 3, 1)),
        ([100, 10**12], (1024, 1, 1)),
    ],
)
def test_elementwise_blocks(shape, block):
    assert solve(kernel_of(elementwise()), [shape]).block == block


def listed_candidates(expr, length):
    """The slow and obvious way, which the solver avoids."""
    sizes = []
    for term in (expr or "-1").split(" OR "):
        numbers = [length if n == "-1" else int(n) for n in re.findall(r"-?\d+", term)]
        if term.startswith("mod"):
            sizes += [n for n in range(length, numbers[0] - 1, -1) if n % numbers[0]]
            sizes = sizes or [1]
        elif term.startswith("lessequal"):
            sizes += range(1, min(numbers[0], length - 1) + 1)
        elif term.startswith("min") or numbers[0] <= length:
            sizes.append(min(numbers))
    return sizes or [length]


@settings(max_examples=200)
@given(expressions(st.integers(1, 34)), st.integers(1, 32))
def test_candidates_are_those_of_a_full_listing(expr, length):
    sizes = listed_candidates(expr, length)
    for side, size in enumerate((max(sizes), min(sizes), sizes[0])):
        block = [P if side == n else 1 for n in range(3)]
        kernel = kernel_of(metadata([["s0", P]], block, [variable(P, 0, expr)]))
        assert solve(kernel, [[length, 1]]).block[side] == min(size, length)


@pytest.mark.parametrize(
    ("algorithm", "marks", "atomic", "length", "threads", "steps"),
    [
        ("reduce-x", ("reduce-thread-last", "reduce-x-seq"), False, 20, 20, 1),
        ("reduce-x", ("reduce-thread-last", "reduce-x-seq"), False, 128, 32, 4),
        ("reduce-x", ("reduce-thread-last", "reduce-x-seq"), False, 129, 64, 3),
        ("reduce-x", ("reduce-thread-last", "reduce-x-seq"), False, 9000, 1024, 9),
        ("reduce-x", ("reduce-thread-last", "reduce-x-seq"), True, 3000, 256, 2),
        ("reduce-y", ("parallel-thread", "reduce-y-seq"), False, 640, 32, 20),
        ("reduce-y", ("parallel-thread", "reduce-y-seq"), True, 6400, 32, 64),
        ("reduce-small", ("parallel-thread", "parallel-seq"), False, 6400, 32, 64),
        ("reduce-small", ("parallel-thread", "reduce-small-seq"), False, 6400, 32, 200),
    ],
)
def test_reduce_tiles(algorithm, marks, atomic, length, threads, steps):
    launch = solve(kernel_of(reduction(algorithm, marks, atomic)), [[1, length]])
    both = threads * steps
    assert json.loads(launch.runtime_arg) == {"0": threads, "1": steps, "2": both, "3": -both}
    assert launch.grid == (-(-length // both), 1, 1)


def test_a_variable_that_is_no_argument_is_left_out():
    files = metadata([["s0", P]], [P], [variable(-P, 5), variable(P), variable(Q)])
    assert solve(kernel_of(files), [[7, 1]]).runtime_arg == '{"5": -7}'


MALFORMED = "the shapes must be a list that holds a list of whole numbers per tensor"


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([[2, 8]], "the kernel's inputs and outputs need 2 shapes, not 1"),
        ([[2, 8], [2, 1]], "tensor 1 has the shape [2, 1], but the kernel takes [s0]"),
        ([[2, 8], [3]], "tensor 1 has the shape [3], but the kernel takes [s0] with s0=2"),
        ([[2, 9], [2]], "tensor 0 has the shape [2, 9], but the kernel takes [s0, 8] with s0=2"),
        ([[0, 8], [0]], "tensor 0 has an extent below 1"),
        ([[2, 8], [2**63]], "tensor 1 has an extent that does not fit in 64 bits"),
        ([[2.0, 8], [2]], MALFORMED),
        ([[True, 8], [1]], MALFORMED),
        ([2, 8], MALFORMED),
        ({}, MALFORMED),
    ],
)
def test_bad_shapes(shapes, message):
    assert fault(metadata(host=[["s0", "8"], ["s0"]]), shapes) == ("bad-shape", message)


@pytest.mark.parametrize(
    ("grid", "block", "largest", "message"),
    [
        ([["s0", 1]], [], 2**31 - 1, "grid.x is 2,147,483,648, outside 1 to 2,147,483,647"),
        ([1, ["s0", 2]], [], 131070, "grid.y is 65,536, outside 1 to 65,535"),
        ([], [1, 1, ["s0", 1]], 64, "block.z is 65, outside 1 to 64"),
        ([], [32, ["s0", 1]], 32, "threads per block is 1,056, outside 1 to 1,024"),
    ],
)
def test_limits_are_exact(grid, block, largest, message):
    files = metadata(grid, block, host=[["s0"]])
    assert solve(kernel_of(files), [[largest]]).device_shapes == [[largest]]
    assert fault(files, [[largest + 1]]) == ("launch-limit", f"{message}, for s0={largest + 1}")


def test_absurd_products_are_refused():
    files = metadata([["*".join(["s0"] * 10), 1]])
    assert fault(files, [[2**60, 1]])[0] == "limit-exceeded"
