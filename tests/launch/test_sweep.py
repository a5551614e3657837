import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oppflow.core.findings import InputError
from oppflow.launch.arithmetic import INTEGERS
from oppflow.launch.model import Failure
from oppflow.launch.settings import LaunchSettings, parse_extents
from oppflow.launch.solver import solve
from oppflow.launch.sweep import ARRAYS, sweep
from oppflow.launch.tiles import Solution
from tests.launch.kernels import KERNELS, P, elementwise, kernel_of, metadata, variable

EXTENTS = st.lists(
    st.integers(1, 70) | st.integers(1, 200_000) | st.sampled_from([2**31, 2**32, 2**63 - 1]),
    min_size=1,
    max_size=4,
)


@settings(max_examples=120)
@given(KERNELS, EXTENTS, EXTENTS)
def test_a_sweep_fails_just_the_shapes_that_single_solves_refuse(kernel, rows, columns):
    shapes = sorted(set(itertools.product(rows, columns)), key=lambda s: (math.prod(s), s))
    refused = []
    for shape in shapes:
        try:
            launch = solve(kernel, [shape])
        except InputError as error:
            refused.append((shape, error.finding.rule))
        else:
            assert min(*launch.grid, *launch.block) >= 1
            assert launch.grid[0] < 2**31
            assert max(launch.grid[1:]) <= 65535
            assert launch.block[2] <= 64
            assert math.prod(launch.block) <= 1024
    result = sweep(kernel, {"s0": rows, "s1": columns}, keep=len(shapes))
    assert (result.shapes, result.failed) == (len(shapes), len(refused))
    assert [(tuple(f.extents.values()), "launch-limit") for f in result.failures] == refused
    assert bool(result.findings) == bool(refused)


@settings(max_examples=120)
@given(KERNELS, EXTENTS, EXTENTS)
def test_arrays_give_exactly_the_tiles_and_figures_of_integers(kernel, rows, columns):
    shapes = list(itertools.product(rows, columns))
    together = Solution(kernel, dict(zip(("s0", "s1"), np.array(shapes).T, strict=True)), ARRAYS)
    numbers = together.tiles | together.figures()
    for lane, (s0, s1) in enumerate(shapes):
        alone = Solution(kernel, {"s0": s0, "s1": s1}, INTEGERS)
        in_lane = {key: int(np.broadcast_to(n, len(shapes))[lane]) for key, n in numbers.items()}
        assert in_lane == alone.tiles | alone.figures()


def test_a_product_that_would_wrap_around_to_a_valid_grid_fails():
    kernel = kernel_of(metadata([["s0*s1", 1]]))
    (failure,) = sweep(kernel, {"s0": 274177, "s1": 67280421310721}, keep=1).failures
    assert failure.grid[0] == 2**64 + 1


def messages(files, **extents):
    return [finding.message for finding in sweep(kernel_of(files), extents, 0).findings]


def test_names_the_extent_from_which_every_shape_fails():
    assert messages(elementwise(), s0="1..100000", s1=768) == [
        "grid.y passes 65,535 from s0=65536, s1=768 on (34,465 of 100,000 shapes)"
    ]
    assert messages(elementwise(), s0="1..65535", s1=768) == []


def test_does_not_say_from_when_a_larger_shape_passes():
    # An axis of 33 to 62 gets a tile of 32. From 63 on, the tile is the whole axis.
    files = metadata([1, ["s0*65535", P]], [P], [variable(P)], **{"Seq.1": ["s0", P]})
    assert messages(files, s0="1..100", s1=1) == [
        "grid.y passes 65,535 first at s0=33, s1=1 (30 of 100 shapes)"
    ]


def test_each_limit_gets_one_finding():
    assert messages(metadata([0], [1, 1, ["s0", 1]]), s0="1..2000", s1=1) == [
        "grid.x is below 1 from s0=1, s1=1 on (2,000 of 2,000 shapes)",
        "block.z passes 64 from s0=65, s1=1 on (1,936 of 2,000 shapes)",
    ]


def test_the_smallest_failures_come_first_wherever_they_lie():
    kernel = kernel_of(metadata([1, ["s0*s1", 1]]))
    result = sweep(kernel, {"s0": [3, 2, 4, 2], "s1": range(1, 40_000)}, keep=3)
    assert result.shapes == 3 * 39_999
    assert result.failures == [
        Failure({"s0": 2, "s1": 32768}, (1, 65536, 1), (1, 1, 1), ["grid.y"]),
        Failure({"s0": 4, "s1": 16384}, (1, 65536, 1), (1, 1, 1), ["grid.y"]),
        Failure({"s0": 2, "s1": 32769}, (1, 65538, 1), (1, 1, 1), ["grid.y"]),
    ]


@pytest.mark.parametrize(
    ("extents", "rule", "message"),
    [
        ({"s0": 1}, "bad-sweep", 'the sweep of "k" gives no extents for s1'),
        ({"n": 1}, "bad-sweep", '"k" cannot be swept over "n": its symbols are s0, s1'),
        ({"s0": [], "s1": 1}, "bad-sweep", "the list of extents is empty"),
        (
            {"s0": range(1, 10**15 + 1), "s1": 1},
            "limit-exceeded",
            "a sweep of 1,000,000,000,000,000 shapes is more than the limit of 20,000,000",
        ),
    ],
)
def test_refusals(extents, rule, message):
    with pytest.raises(InputError) as raised:
        sweep(kernel_of(elementwise()), extents, 0)
    assert (raised.value.finding.rule, raised.value.finding.message) == (rule, message)


@pytest.mark.parametrize(
    ("written", "extents"),
    [
        (7, [7]),
        ("2..4", [2, 3, 4]),
        ("32 .. 100 + 32", [32, 64, 96]),
        ("3..24x2, 1", [3, 6, 12, 24, 1]),
        ([5, "1..2"], [5, 1, 2]),
        (range(9, 0, -4), [1, 5, 9]),
        (np.array([4, 8]), [4, 8]),
    ],
)
def test_notation(written, extents):
    assert [extent for run in parse_extents(written) for extent in run] == extents


@pytest.mark.parametrize("written", [0, -1, "", "1-8", "8..1", "1..8+0", "1..8x1", 2**63, "1.5"])
def test_bad_notation_is_caught_in_the_settings(written):
    with pytest.raises(ValueError, match='"s0" of "k": '):
        LaunchSettings({"k": {"s0": written}})
