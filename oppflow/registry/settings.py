"""A vendor's `registry` settings."""

import re
from typing import Literal, get_args

from msgspec import Struct

from oppflow.core.findings import quoted

Profile = Literal["legacy", "current"]


class RegistrySettings(Struct, frozen=True, forbid_unknown_fields=True):
    native: str
    """The path of `npu_native_functions.yaml`."""
    plugin: str
    """The path of `op_plugin_functions.yaml`."""
    torch: str
    """A version such as "2.6.0". Text, because YAML reads a bare 2.10 as the number 2.1."""
    profile: Profile | None = None
    """None: "legacy" below torch 2.1, else "current"."""

    def __post_init__(self) -> None:
        torch_release(self.torch)
        if self.profile not in (None, *get_args(Profile)):
            raise ValueError(f'the profile is "legacy" or "current", not {quoted(self.profile)}')


def torch_release(version: str) -> tuple[int, int]:
    """The major and minor number of "2.6", "v2.6" or "2.6.0+cpu". Raises `ValueError`."""
    match = re.fullmatch(r"[vV]?([0-9]{1,4})\.([0-9]{1,4})(?![0-9])[\w.+-]*", version.strip())
    if not match:
        raise ValueError(f"{quoted(version)} is not a torch version such as 2.6.0")
    return int(match[1]), int(match[2])
