"""What a project's build tells op_build."""

from msgspec import Struct


class Switches(Struct, frozen=True):
    compute_units: tuple[str, ...] = ()
    """`--compute_unit`: every op gets exactly these SoCs, with presets where it has no config."""
    source_package: bool = True
    """`ENABLE_SOURCE_PACKAGE`."""
