"""A binary config: the list of kernels to compile for one op on one SoC."""

from collections.abc import Iterator, Sized

from msgspec import Struct

from oppflow.core.findings import quoted

SIDES = ("inputs", "outputs")


class Operand(Struct, frozen=True, cache_hash=True):
    """An input or output of one entry. The first tensor of a dynamic list stands for all."""

    name: str | None
    param_type: str | None
    is_list: bool
    dtype: str
    format: str
    query_dtypes: tuple[str, ...]
    """What the kernel is looked up by, one item per variant; empty when not in use."""
    query_formats: tuple[str, ...]
    by_width: bool
    """The kernel serves every dtype of the same width."""
    format_match: str | None
    is_generic: bool
    """Nothing but dtype and format decides whether a tensor fits."""
    identity: bytes
    """All its members in a canonical spelling, with one dtype for each width if `by_width`."""


class Setting(Struct, frozen=True, cache_hash=True):
    """An attribute of one entry."""

    name: str
    type: str
    details: bytes
    """All members, in a canonical spelling."""


class ConfigEntry(Struct, frozen=True):
    """One entry of `op_list`. None stands for `null`: a tensor or attribute that is left out."""

    number: int
    """Its position in `op_list`."""
    inputs: tuple[Operand | None, ...]
    outputs: tuple[Operand | None, ...]
    settings: tuple[Setting | None, ...]
    simplified_key: str | None
    options: bytes
    """The remaining members, in a canonical spelling."""

    def sides(self) -> Iterator[tuple[str, tuple[Operand | None, ...]]]:
        return zip(SIDES, (self.inputs, self.outputs), strict=True)


class BinaryConfig(Struct, frozen=True):
    op_type: str | None
    names: dict[int, str]
    """Each entry's `bin_filename` by its position, whatever else is wrong with the entry."""
    binaries: tuple[ConfigEntry, ...]
    """The entries that were read without an error."""
    is_complete: bool
    """No entry had an error, so what is not in `binaries` is really missing."""
    has_placeholders: bool
    """`optional_input_mode` keeps optional inputs out of the keys."""


def tensor_label(side: str, position: int, name: str | None = None) -> str:
    """A tensor as messages name it: `input 1 "gamma"`."""
    label = f"{side.removesuffix('s')} {position}"
    return f"{label} {quoted(name)}" if name else label


def arity(inputs: Sized, outputs: Sized) -> str:
    """As messages say it: `2 inputs and 1 output`."""
    counts = zip(map(len, (inputs, outputs)), SIDES, strict=True)
    return " and ".join(f"{n} {side.removesuffix('s') if n == 1 else side}" for n, side in counts)
