"""What can be wrong with a launch. A rule's name is also its error code."""

from oppflow.core.findings import Finding, InputError, Severity
from oppflow.core.rules import Rule

BAD_METADATA = Rule(
    "bad-metadata",
    Severity.ERROR,
    finds="An AKG kernel whose mapping or shape info is missing, malformed or names an unknown.",
    why="No launch can be worked out for it, whatever the shapes.",
    fix="compile the kernel again, or correct its metadata",
    fatal=True,
)
UNRESOLVED = Rule(
    "unresolved",
    Severity.ERROR,
    finds="A tile variable of an AKG kernel that has no axis, or that is used but never solved.",
    why="The kernel would be launched with the variable's id in place of a size.",
    fix="compile the kernel again, or correct the variable's mark or its place in the mapping",
    fatal=True,
)
BAD_SHAPE = Rule(
    "bad-shape",
    Severity.ERROR,
    finds="Tensor shapes that an AKG kernel was not compiled for.",
    why="The kernel would read or write outside its tensors.",
    fix="give one shape per tensor, inputs and then outputs, to match hostShapes",
    fatal=True,
)
BAD_SWEEP = Rule(
    "bad-sweep",
    Severity.ERROR,
    finds="A sweep that names an unknown AKG kernel or symbol, or leaves a symbol out.",
    why="The shapes that it was meant to try would go untried.",
    fix="give extents for exactly the symbols in the kernel's hostShapes",
    fatal=True,
)
LAUNCH_LIMIT = Rule(
    "launch-limit",
    Severity.ERROR,
    finds="Shapes for which an AKG kernel's grid or block is outside CUDA's limits.",
    why="The driver refuses such a launch, at run time and only for those shapes.",
    fix="map the long axis to blockIdx.x or tile it more coarsely, or keep the shapes smaller",
)
NOT_A_MAPPING = Rule(
    "not-a-launch-mapping",
    Severity.INFO,
    finds="A JSON file in `akg_kernel_meta/` that has no grid, block or shape info.",
    why="It may describe a kernel for another target, and it was not checked.",
    fix="nothing, unless it should be the mapping of a GPU kernel",
)


class LaunchError(InputError):
    """There is no valid launch. `code` says of what kind the fault is, and `finding` where."""

    def __init__(self, finding: Finding, code: str = "") -> None:
        super().__init__(finding)
        self.code = code or finding.rule
