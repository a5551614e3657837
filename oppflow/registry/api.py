"""The torch_npu registry, for Python programs."""

import errno
import os

from msgspec.structs import replace

from oppflow.core.files import StrPath, read_text, write_atomically
from oppflow.registry.merge import Registry, RegistryError, merge_files
from oppflow.registry.paths import check_paths
from oppflow.registry.settings import Profile, RegistrySettings
from oppflow.registry.writer import registry_files

__all__ = ["Registry", "RegistryError", "merge_registry"]


def merge_registry(
    native: StrPath,
    plugin: StrPath,
    torch: str,
    *,
    profile: Profile | None = None,
    out: StrPath | None = None,
) -> Registry:
    """Select a torch version from the plugin file, and merge it into the native file.

    Args:
        native: The path of `npu_native_functions.yaml`.
        plugin: The path of `op_plugin_functions.yaml`.
        torch: A version such as "2.6.0".
        profile: By default "legacy" below torch 2.1, else "current".
        out: A folder to write the three files into. Without it nothing is written.

    Raises:
        RegistryError: The files have faults. Nothing was written.
        ValueError: `torch` is not a version, or `profile` is not a profile.
        OSError: An output cannot be written, or is a link, a folder or one of the inputs.
    """
    settings = RegistrySettings(os.fspath(native), os.fspath(plugin), torch, profile)
    findings = check_paths(settings)
    if any(finding.fails for finding in findings):
        raise RegistryError(findings)
    try:
        registry = merge_files(read_text, settings)
    except RegistryError as error:
        raise RegistryError(findings + error.findings) from None
    if out is not None:
        files = {os.path.join(out, name): data for name, data in registry_files(registry).items()}
        for path in files:
            _check_output(path, settings)
        for path, data in files.items():
            write_atomically(path, data)
    return replace(registry, warnings=findings + registry.warnings)


def _check_output(path: str, settings: RegistrySettings) -> None:
    if not os.path.lexists(path):
        return
    if os.path.islink(path):
        cause = "a symbolic link"
    elif not os.path.isfile(path):
        cause = "not a regular file"
    elif os.path.samefile(path, settings.native) or os.path.samefile(path, settings.plugin):
        cause = "one of the inputs"
    else:
        return
    raise FileExistsError(errno.EEXIST, f"this output is {cause}, so nothing was written", path)
