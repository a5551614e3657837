"""An op's inputs and outputs, in the brief form that caches and run records keep."""

from typing import Literal

from msgspec import Struct

Side = Literal["input", "output"]
SIDES: tuple[Side, Side] = ("input", "output")


class TensorRecord(Struct, frozen=True, array_like=True, gc=False):
    """Item i of every tensor's lists is one supported combination."""

    side: Side
    name: str
    dtypes: str
    formats: str
    """Both are separated by commas."""
