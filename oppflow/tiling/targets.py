"""Which headers are asked for, and what comes back."""

import re
from collections.abc import Iterable
from itertools import chain, count

from msgspec import Struct

from oppflow.core.outputs import Output
from oppflow.core.socs import ANY_SOC
from oppflow.tiling.header import HeaderContents, file_name, render

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
_MAX_NAME_LENGTH = 150


class Target(Struct, frozen=True):
    """One AI Core op on one SoC."""

    op_type: str
    soc: str | None
    kernel_file: str | None
    """`opFile.value`."""
    defined_in: str
    """The path of the definition, or of the ini or JSON file that declares the op."""


class Summary(Struct, frozen=True, array_like=True, gc=False):
    """Enough of a struct to tell, between two builds, that its layout changed."""

    op: str
    soc: str | None
    struct: str
    size: int
    fingerprint: str


class Headers(Struct, frozen=True):
    outputs: list[Output] = []
    layouts: list[Summary] = []

    def add(
        self, op_type: str, op_name: str, socs: Iterable[str | None], contents: HeaderContents
    ) -> None:
        """Add one header under each of `socs`."""
        defined = contents.defined()
        for soc, data in render(op_name, contents, socs).items():
            path = f"{soc or ANY_SOC}/{file_name(op_name)}"
            self.outputs.append(Output.of(path, data, op_type, soc))
            self.layouts.extend(
                Summary(op_type, soc, s.name, s.size, s.fingerprint) for s in defined
            )


class Names:
    """Hands out the names of ops' headers, so that no two ops claim one file."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def claim(self, *wishes: str) -> str:
        """The first free one, else the last with a number."""
        names = [_NOT_IN_NAMES.sub("_", wish)[:_MAX_NAME_LENGTH].lower() for wish in wishes if wish]
        numbered = (f"{names[-1]}_{number}" for number in count(2))
        name = next(name for name in chain(names, numbered) if name not in self._taken)
        self._taken.add(name)
        return name
