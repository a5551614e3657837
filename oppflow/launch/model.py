"""An AKG GPU kernel that was compiled for symbolic shapes, and one launch of it."""

from msgspec import Struct

from oppflow.core.findings import Finding, Location

GRID_KEYS = ("blockIdx.x", "blockIdx.y", "blockIdx.z")
BLOCK_KEYS = ("threadIdx.x", "threadIdx.y", "threadIdx.z")

THREAD_MARKS = ("reduce-thread-last", "reduce-thread", "parallel-thread-last", "parallel-thread")
SEQUENTIAL_MARKS = ("reduce-y-seq", "reduce-x-seq", "reduce-small-seq", "parallel-seq")
MARKS = (*THREAD_MARKS, *SEQUENTIAL_MARKS, "1", "product")
"""The order in which a Reduce kernel's variables are solved."""

MAX_THREADS = 1024


class Limit(Struct, frozen=True):
    """What CUDA allows for one figure of a launch."""

    name: str
    maximum: int


LIMITS = {
    "blockIdx.x": Limit("grid.x", 2**31 - 1),
    "blockIdx.y": Limit("grid.y", 65535),
    "blockIdx.z": Limit("grid.z", 65535),
    "threadIdx.x": Limit("block.x", 1024),
    "threadIdx.y": Limit("block.y", 1024),
    "threadIdx.z": Limit("block.z", 64),
    "threads": Limit("threads per block", MAX_THREADS),
}
"""By mapping key, but for the last."""

Dimension = tuple[int | str, ...]
"""A product of numbers and symbols: `s0*768` is `("s0", 768)`."""


class MappingValue(Struct, frozen=True):
    """A value of the mapping: `number`, or with a dimension, that divided by it and rounded up."""

    number: int
    is_variable: bool = False
    """`number` is then a variable's id, and stands for its tile."""
    dimension: Dimension | None = None

    @property
    def is_constant(self) -> bool:
        return self.dimension is None and not self.is_variable

    @property
    def is_tile(self) -> bool:
        return self.dimension is None and self.is_variable


class Term(Struct, frozen=True):
    """One part of an `expr`. The operand -1 stands for the length of the axis."""

    kind: str
    """One of `min`, `mod` and `lessequal`, or empty for a plain number."""
    operands: tuple[int, ...]


class MappedTile(Struct, frozen=True):
    """How a kernel other than Reduce sizes the variable that `key` holds."""

    variable: int
    axis: Dimension
    key: str
    terms: tuple[Term, ...]


class MarkedTile(Struct, frozen=True):
    """How a Reduce kernel sizes one variable."""

    variable: int
    axis: Dimension
    mark: str
    factors: tuple[int, ...]
    """The ids whose tiles multiply to this one, if it is a composite."""


class Reduction(Struct, frozen=True):
    algorithm: str
    static_size: int
    is_atomic: bool
    tiles: tuple[MarkedTile, ...]


class LaunchKernel(Struct, frozen=True):
    """Checked metadata: only the shapes can still make a launch fail."""

    name: str
    mapping: dict[str, MappingValue]
    locations: dict[str, Location]
    """Of each key of `LIMITS` and of "hostShapes"."""
    host_shapes: list[list[int | str]] | None = None
    """None for a static kernel."""
    device_shapes: list[list[Dimension]] = []
    arguments: dict[int, int] = {}
    """The argument position of each variable, or -1."""
    tiling: tuple[MappedTile, ...] | Reduction = ()
    """In the order of solving."""

    @property
    def symbols(self) -> list[str]:
        extents = (extent for shape in self.host_shapes or () for extent in shape)
        return list(dict.fromkeys(extent for extent in extents if isinstance(extent, str)))


class Launch(Struct, frozen=True):
    """How to launch a kernel on tensors of given shapes."""

    device_shapes: list[list[int]]
    shape_arg: str
    """The text of `<kernel>_shape_arg.txt`."""
    grid: tuple[int, ...]
    """Its x, y and z, as in `block`."""
    block: tuple[int, ...]
    loops: dict[str, int]
    """The value of each sequential loop, such as `Seq.1`."""
    runtime_arg: str | None
    """The text of `<kernel>_runtime_arg.txt`: tiles by argument position. None if static."""


class Failure(Struct, frozen=True):
    """A swept shape whose launch would be refused."""

    extents: dict[str, int]
    """By symbol."""
    grid: tuple[int, ...]
    block: tuple[int, ...]
    limits: list[str]
    """What is out of bounds, such as "grid.y"."""


class Sweep(Struct, frozen=True):
    """What came of solving every combination of a kernel's extents."""

    shapes: int
    failed: int
    failures: list[Failure]
    """The smallest of those that failed, by the product of their extents."""
    findings: list[Finding]
    """One for each limit that some shape breaks."""
