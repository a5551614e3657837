"""A call, the kernels that could serve it, and the answer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from oppflow.core.findings import Finding, Location
from oppflow.core.socs import Soc
from oppflow.kernels.model import Support
from oppflow.opinfo.model import OpInfo

CallKind = Literal["single-op", "composite"]
"""The runtime has one lookup for generated aclnn calls, and another for hand-written ones."""

Cause = Literal[
    "op-unknown", "soc-not-built", "row-undeclared", "row-not-configured", "no-key", "not-installed"
]

Position = tuple[str, int]
"""A side, "input" or "output", and an index within it."""


class CallTensor(Struct, frozen=True):
    """None stands for what a log does not tell."""

    dtype: str | None = None
    format: str | None = None
    length: int | None = None
    """Of a dynamic list."""


class OpCall(Struct, frozen=True, kw_only=True):
    op: str = ""
    """As it was spelt. Empty if the log names none."""
    soc: Soc | None = None
    kind: CallKind | None = None
    tensors: tuple[CallTensor | None, ...] = ()
    """Inputs, then outputs. None is an absent one."""
    written_as: Literal["arguments", "key", "names"] = "arguments"
    """An integral key leaves absent tensors out. A list of names has them all."""
    is_whole: bool = False
    """The tensors are known not to have been cut short."""
    deterministic: bool = False
    impl_mode: str = "high_performance"
    refused_format: tuple[Position, str] | None = None
    """One form of log message names only a tensor's position and its format."""


class Advice(Struct, frozen=True):
    text: str
    location: Location | None = None


class CandidateKernel(Struct, frozen=True, kw_only=True):
    """A planned kernel or a compiled one."""

    name: str
    location: Location
    support: Support
    keys: Sequence[str]
    """In the compiler's format. The runtime matches no other."""
    gaps: Mapping[CallKind, Advice] = {}
    """What the package lacks for a lookup to reach the kernel."""


class Offer(Struct, frozen=True, kw_only=True):
    """What one package has for one op on one SoC. Paths are absolute."""

    info: OpInfo
    kernels: Sequence[CandidateKernel]
    is_compiled: bool
    """Otherwise the kernels are planned."""
    unbuilt: str = ""
    """Why the build compiles no kernel."""


class Supplier(Struct, frozen=True, kw_only=True):
    """A checkout or an installed package."""

    name: str
    socs: Mapping[str, Sequence[Soc]]
    """By op type. An op that is not offered on any AI Core has none."""
    offer: Callable[[str, Soc], Offer]
    definitions: Mapping[str, Location] = {}
    interfaces: Mapping[str, str] = {}
    """The op type behind each hand-written aclnn function, by its squashed name."""
    errors: Sequence[Finding] = ()
    """What could not be read, and may therefore be missing from an answer."""


class Difference(Struct, frozen=True):
    tensor: str
    called: str
    compiled: str
    is_format: bool = False


class NearKernel(Struct, frozen=True):
    kernel: CandidateKernel
    differences: list[Difference]


class Answer(Struct, frozen=True, kw_only=True):
    """With neither `served_by` nor `cause`, too little is known of the call."""

    call: OpCall
    op: str
    soc: Soc | None
    vendor: str | None = None
    shadowed: Sequence[str] = ()
    tensors: Sequence[tuple[str, str]] = ()
    """Each tensor's name, and what the call passes."""
    served_by: CandidateKernel | None = None
    is_certain: bool = True
    """False if attributes or the op's host code make the final choice."""
    cause: Cause | None = None
    reason: str = ""
    change: Advice | None = None
    nearest: Sequence[NearKernel] = ()
    lookups: Mapping[CallKind, CandidateKernel | None] = {}
    notes: Sequence[str] = ()
