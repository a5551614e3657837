"""Kernel metadata for the tests, as {file name: JSON value}."""

import json

from hypothesis import strategies as st

from oppflow.launch.model import BLOCK_KEYS, GRID_KEYS
from oppflow.launch.reader import pair_files, read_kernel

P, Q, R = 40009, 40013, 40031


def variable(prime, argument=-1, expr="", mark="Default"):
    return {"prime": prime, "argIndex": argument, "expr": expr, "mark": mark}


def metadata(grid=(), block=(), variables=(), support=(), host=(("s0", "s1"),), **mapping):
    """Sides of the grid and block that are left out are 1."""
    mapping = (
        {"is_dynamic": True}
        | dict(zip(GRID_KEYS, (*grid, 1, 1, 1), strict=False))
        | dict(zip(BLOCK_KEYS, (*block, 1, 1, 1), strict=False))
        | mapping
    )
    info = {
        "hostShapes": host,
        "deviceShapes": host,
        "runtimeVars": variables,
        "SupportInfo": dict(support),
    }
    return {"k.json": mapping, "k_shape_info.json": info}


def elementwise(x="mod32 OR -1", y="mod8 OR -1"):
    """Threads along x tile s1, and those along y tile s0."""
    return metadata([["s1", P], ["s0", Q]], [P, Q], [variable(Q, 3, y), variable(P, 4, x)])


def reduce_support(algorithm, atomic=False, size=1):
    return {
        "OperatorType": "Reduce",
        "DynAlgorithm": algorithm,
        "EnableAtomic": atomic,
        "ReduceSizeStatic": size,
    }


def reduction(algorithm, marks, atomic=False, size=1, axis="s1", rows="s0"):
    """A thread tile and a sequential tile, whose product tiles `axis`."""
    variables = [variable(P, 0, mark=marks[0]), variable(Q, 1, mark=marks[1])]
    variables += [variable(P * Q, 2, mark="product"), variable(-P * Q, 3)]
    support = reduce_support(algorithm, atomic, size)
    return metadata([[axis, P * Q], [rows, 1]], [P], variables, support)


def texts(files):
    return {name: json.dumps(value, indent=1) for name, value in files.items()}


def kernel_of(files):
    return read_kernel(texts(files).get, pair_files(files)[0])


def expressions(numbers):
    operand = numbers.map(str)
    term = st.one_of(
        st.just("-1"),
        operand,
        operand.map("mod{}".format),
        operand.map("lessequal{}".format),
        st.lists(operand | st.just("-1"), min_size=1, max_size=3).map(
            lambda operands: f"min({', '.join(operands)})"
        ),
    )
    return st.lists(term, max_size=4).map(" OR ".join)


AXES = st.sampled_from(["s0", "s1", "s0*s1", "s0*768*s1*s1", "48", f"{10**17}*{10**17}"])


@st.composite
def elementwise_kernels(draw):
    exprs = expressions(st.integers(1, 70) | st.integers(1, 10**17))
    variables = [variable(id, index, draw(exprs)) for index, id in enumerate((P, Q, R))]
    pairs = [[draw(AXES), id] for id in draw(st.permutations([P, Q, R]))]
    sides = draw(st.permutations([P, Q, R, 1, 1, draw(st.sampled_from([0, 4, 128, 2048]))]))
    grid = [pair if side == 1 else side for side, pair in zip(sides[3:], pairs, strict=True)]
    loops = {f"Seq.{number}": pair for number, pair in enumerate(pairs)}
    return metadata(grid, sides[:3], variables, **loops)


REDUCE_KERNELS = st.builds(
    reduction,
    st.sampled_from(["reduce-x", "reduce-y", "reduce-small"]),
    st.tuples(
        st.sampled_from(["reduce-thread-last", "parallel-thread", "reduce-small-seq"]),
        st.sampled_from(["reduce-x-seq", "reduce-y-seq", "reduce-small-seq", "parallel-seq"]),
    ),
    st.booleans(),
    st.sampled_from([1, 3, 768, 10**17]),
    AXES,
    AXES,
)
KERNELS = (elementwise_kernels() | REDUCE_KERNELS).map(kernel_of)
