"""The key mode that the build passes to the kernel compiler, and where it is set."""

from msgspec import Struct

from oppflow.core.findings import Location
from oppflow.core.socs import Soc
from oppflow.ops.cmake import CmakeSettings


class KeyMode(Struct, frozen=True):
    value: str = "0"
    """As written. Anything but "0" and "1" leaves it open how keys are made."""
    location: Location | None = None


UNKNOWN_MODE = KeyMode("None")


def cmake_mode(settings: CmakeSettings, soc: Soc | None) -> KeyMode | None:
    """The mode of this SoC's `add_kernel_sources` call, which the build prefers to a key ini."""
    if settings.fault:
        return UNKNOWN_MODE
    if call := settings.kernel_sources(soc):
        return KeyMode(call.value("SIMPLIFIED_KEY") or "0", call.locate("SIMPLIFIED_KEY"))
    return None
