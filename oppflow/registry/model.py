"""The native and plugin files of torch_npu's operator registry."""

from typing import Any

from msgspec import Struct

from oppflow.core.findings import Location

IMPLEMENTED_SECTIONS = ("official", "custom", "symint", "quant", "autograd")
LISTED_SECTIONS = ("tocpu", "unsupported")
CUSTOM_SECTIONS = ("custom", "custom_autograd")


class TorchFunction(Struct, frozen=True):
    """A torch function in one section."""

    name: str
    """With its overload: `add.out`."""
    value: str | dict[str, Any]
    """As the merged file repeats it, with every field, known to us or not."""
    location: Location
    has_out_argument: bool = False
    api: str | None = None
    """The C function that its generated wrapper calls."""

    @property
    def base_name(self) -> str:
        return self.name.partition(".")[0]

    @property
    def fields(self) -> dict[str, Any]:
        return self.value if isinstance(self.value, dict) else {}


class RegistryFile(Struct, frozen=True):
    sections: dict[str, list[TorchFunction]]
    others: dict[str, Any]
    """What is not a list: scalars such as `backend`, mappings, and sections left null."""
    locations: dict[str, Location]
    """Of each top-level key."""

    def entries(self, *sections: str) -> list[TorchFunction]:
        return [entry for section in sections for entry in self.sections.get(section, ())]

    def value(self) -> dict[str, Any]:
        lists = {name: [e.value for e in entries] for name, entries in self.sections.items()}
        return self.others | lists
