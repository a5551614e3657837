"""What a vendor's sources say about its kernels."""

from msgspec import Struct

from oppflow.core.socs import Soc


class ListedKernel(Struct, frozen=True):
    """One entry of a `*_binary.json`."""

    soc: Soc | None
    bin_filename: str
    op_type: str
    simplified_key: str | None = None
    """The hand-written tail of a mode 2 key, such as `diy,1/1/0`."""


class DeclaredOp(Struct, frozen=True):
    """One op of an op-info file or a definition."""

    op_type: str
    soc: Soc | None
    kernel_file: str | None
    """`opFile.value`, which also names the folder of its kernels."""
