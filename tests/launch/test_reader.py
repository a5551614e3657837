import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oppflow.core.findings import InputError
from oppflow.launch.reader import pair_files, read_kernel
from oppflow.launch.solver import solve
from tests.launch.kernels import (
    P,
    Q,
    elementwise,
    kernel_of,
    metadata,
    reduce_support,
    reduction,
    texts,
    variable,
)

ROW_SUM = ("reduce-thread", "reduce-x-seq")


def fault(files):
    with pytest.raises(InputError) as raised:
        kernel_of(files)
    return raised.value.finding


def with_info(**sections):
    files = metadata()
    files["k_shape_info.json"] |= sections
    return files


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"k.json": []}, "the file must hold a JSON object"),
        ({"k_shape_info.json": {}}, 'the mapping "k.json" is missing'),
        (
            {"k.json": metadata()["k.json"]},
            'the kernel is dynamic, but "k_shape_info.json" is missing',
        ),
        (
            {"k.json": {"blockIdx.x": 1, "blockIdx.y": 1, "blockIdx.z": 1, "threadIdx.x": 1}},
            "the mapping lacks threadIdx.y, threadIdx.z",
        ),
        (metadata(is_dynamic="yes"), '"is_dynamic" must be true or false, not "yes"'),
        (metadata([2.5]), '"blockIdx.x" must be a whole number, not 2.5'),
        (
            metadata([["s0", 2]], is_dynamic=False),
            '"blockIdx.x" must be a whole number, not ["s0",2]',
        ),
        (metadata([["s0"]]), '"blockIdx.x" must be a number or [dimension, divisor]'),
        (metadata([["s0", 0]]), 'the divisor of "blockIdx.x" is 0, below 1'),
        (metadata([["s0*s9", 1]]), 'the symbol "s9" is not in hostShapes'),
        (metadata([["s0+1", 1]]), '"s0+1" is not a product of positive numbers and symbols'),
        (metadata(host=[["s0*2"]]), "a host extent must be one number or symbol, not a product"),
        (with_info(SupportInfo=None), '"SupportInfo" is missing'),
        (with_info(deviceShapes=[]), "deviceShapes lists 0 and hostShapes 1 tensors"),
        (with_info(runtimeVars=[{"prime": P}]), '"runtimeVars[0].argIndex" is missing'),
        (with_info(runtimeVars=[variable(P)] * 2), "two variables have the prime 40009"),
        (
            with_info(runtimeVars=[variable(P, 2), variable(Q, 2)]),
            "two variables have the argIndex 2",
        ),
        (with_info(runtimeVars=[variable(0)]), "prime must not be 0, nor argIndex below -1"),
        (elementwise(x="mod32 OR align8"), '"align8" is not a term of expr'),
        (elementwise(x="mod0"), '"mod0" is not a term of expr'),
        (
            reduction("reduce-z", ROW_SUM),
            'DynAlgorithm is "reduce-z", not one of reduce-x, reduce-y, reduce-small',
        ),
        (reduction("reduce-x", ROW_SUM, size=-1), "ReduceSizeStatic is -1, below 1"),
    ],
)
def test_bad_metadata(files, message):
    finding = fault(files)
    assert (finding.rule, finding.message) == ("bad-metadata", message)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            metadata([], [P], [variable(P)]),
            "variable 40009 has no axis, because no pair in the mapping divides by it",
        ),
        (
            metadata([["s0", P]], [], [variable(P)]),
            "variable 40009 gets no tile, because no blockIdx or threadIdx entry holds it",
        ),
        (
            metadata([], [], [variable(P, 2, mark="parallel-seq")], {"OperatorType": "reduce"}),
            "variable 40009 gets no tile, because no blockIdx or threadIdx entry holds it; "
            'its mark would count only if OperatorType were "Reduce"',
        ),
        (
            metadata([], [], [variable(-P, 2)]),
            "variable -40009 gets no tile, because 40009 gets none",
        ),
        (
            metadata([], [], [variable(P, 2)], reduce_support("reduce-x")),
            'variable 40009 gets no tile, because its mark is "Default"',
        ),
        (
            reduction("reduce-x", ("reduce-thread", "Default")),
            f"variable {P * Q} needs its factor 40013, which has no tile yet",
        ),
    ],
)
def test_unresolved(files, message):
    finding = fault(files)
    assert (finding.rule, finding.message) == ("unresolved", message)


def test_a_reduce_kernel_without_variables_needs_no_algorithm():
    assert kernel_of(metadata(support=reduce_support("unknown"))).tiling == ()


def test_a_fault_is_located_at_its_value():
    files = elementwise(x="align8")
    finding = fault(files)
    assert '"expr": "align8"' in texts(files)[finding.path].splitlines()[finding.line - 1]


def test_only_a_repeated_key_that_is_read_is_a_fault():
    def read(first):
        text = f'{{"{first}": 2,\n"note": 1,' + json.dumps(metadata(is_dynamic=False)["k.json"])[1:]
        return read_kernel(lambda path: text, pair_files(["k.json"])[0])

    assert read("note").name == "k"
    with pytest.raises(InputError, match=r'k\.json:2: "blockIdx\.x" is repeated'):
        read("blockIdx.x")


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        (metadata([10**18]), "18 digits"),
        (metadata([["s0*" * 64 + "s0", 1]]), "64 factors"),
        (metadata(host=[["1"] * 65]), "64 dimensions"),
        (metadata(host=[[f"s{n}"] for n in range(65)]), "64 symbols"),
        (metadata(host=[[]] * 1025), "1024 tensors"),
        (metadata(variables=[variable(n) for n in range(1, 66)]), "64 variables"),
        (metadata(**{f"Seq.{n}": 1 for n in range(65)}), "64 loops"),
        (elementwise(x="1 OR " * 64 + "1"), "64 terms"),
        (metadata(note="x" * 2**20), "1,048,576 characters"),
    ],
)
def test_limits(files, limit):
    finding = fault(files)
    assert finding.rule == "limit-exceeded"
    assert finding.message.endswith(limit)


def places(value):
    """Every (container, key) in a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@given(st.sampled_from([elementwise(), reduction("reduce-x", ROW_SUM)]), st.data())
def test_damaged_metadata_is_refused_or_gives_a_valid_launch(files, data):
    files = json.loads(json.dumps(files))
    container, key = data.draw(st.sampled_from(list(places(files))))
    container[key] = data.draw(st.sampled_from([None, 0, -1, P, -P, "", "s1", [], {}, ["s0", Q]]))
    with contextlib.suppress(InputError):
        launch = solve(kernel_of(files), [[100, 5000]])
        assert min(*launch.grid, *launch.block) >= 1
