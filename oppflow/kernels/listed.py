"""What a vendor's sources say about its kernels."""

from msgspec import Struct


class Listed(Struct, frozen=True):
    """One entry of a `*_binary.json`."""

    soc: str | None
    bin_filename: str
    op_type: str
    simplified_key: str | None = None
    """The hand-written tail of a mode 2 key, such as `diy,1/1/0`."""
