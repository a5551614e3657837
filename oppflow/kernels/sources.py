"""The source folders that hold kernels, and where each belongs in a package."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from oppflow.core.package import TBE_ROOT
from oppflow.core.socs import Soc, looks_like_soc, soc_label, soc_of
from oppflow.kernels.names import INDEX

KERNEL_ROOT = f"{TBE_ROOT}/kernel"

_COMMON_FOLDERS = (".", "bin", "binary", "kernel", "kernels", "kernel_meta")
_IN_SUBPACKAGE = re.compile(rf"{KERNEL_ROOT}/(?P<soc>[^/]+)/(?P<subpackage>.+)/[^/]+")
_ROOT_LEVELS = 3
"""How many of the last folders of a vendor's root may name its SoC."""


class KernelFolder(Struct, frozen=True):
    """One folder of kernels, and the names of all the files in it."""

    path: str
    soc: Soc | None
    """Kernels of an unknown SoC are checked, but not packaged."""
    names: tuple[str, ...]
    subpackage: str = ""
    """The level that CANN's own packages put between a SoC and its op folders, such as `ops_nn`.
    Each subpackage has its own configs and index."""

    @property
    def destination(self) -> str:
        """The folder below `KERNEL_ROOT` that its op folders go to.

        Without a SoC nothing is written there, but a message about a clash shows the path.
        """
        return f"{self.soc}/{self.subpackage}" if self.subpackage else soc_label(self.soc)

    @property
    def config_folder(self) -> str:
        """The folder of the package that holds its configs and its index."""
        return f"{KERNEL_ROOT}/config/{self.destination}"

    @property
    def op_dir(self) -> str:
        """The name that it keeps in the package; "" if each op needs a folder of its own."""
        name = self.path.rpartition("/")[2]
        return "" if name.lower() in (self.destination.lower(), *_COMMON_FOLDERS) else name


class KernelSources(Struct, frozen=True):
    folders: list[KernelFolder]
    soc_unknown: list[str]
    """The folders to report, because neither their path nor a setting gives a known SoC."""


def group_kernels(
    kernel_files: Collection[str],
    names_by_folder: Mapping[str, Sequence[str]],
    *,
    root: str,
    default_soc: Soc | None = None,
    installed: bool = False,
    top: str = "",
    named: Collection[str] = (),
) -> KernelSources:
    """Sort a vendor's kernel JSON files into folders.

    The keys of `names_by_folder` end in "/", except the root's, which is "". A file in `named`
    was asked about by itself, so its folder needs no SoC. `top` is where a package starts, if
    that is below the root.
    """
    kernels, around = set(kernel_files), root.split("/")[::-1][:_ROOT_LEVELS]
    folders, soc_unknown = [], []
    prefixes = {file[: file.rfind("/") + 1] for file in kernels}
    for prefix in sorted(prefixes | _only_binaries(prefixes, names_by_folder)):
        if _holds_indexes(prefix, names_by_folder[prefix]):
            continue
        path = prefix.removesuffix("/")
        # Any other JSON file is excluded, or is not a kernel.
        names = tuple(
            name
            for name in names_by_folder[prefix]
            if prefix + name in kernels or not name.lower().endswith(".json")
        )
        # The outermost comes first, since an op's own folder could look like a SoC too.
        soc = soc_of("", [*path.removeprefix(top).split("/"), *around]) or default_soc
        if soc is None and not any(prefix + name in named for name in names):
            soc_unknown.append(path or ".")
        if installed and (place := _IN_SUBPACKAGE.fullmatch(path.removeprefix(top))):
            folders.append(KernelFolder(path, Soc(place["soc"]), names, place["subpackage"]))
        else:
            folders.append(KernelFolder(path, soc, names))
    return KernelSources(folders, soc_unknown)


def _holds_indexes(folder: str, names: Sequence[str]) -> bool:
    """Some toolkits leave copies of the kernels' JSON files there."""
    return f"{KERNEL_ROOT}/config/" in folder or (INDEX in names and not _has_binary(names))


def _only_binaries(
    kernel_folders: set[str], names_by_folder: Mapping[str, Sequence[str]]
) -> set[str]:
    """The op folders that have lost every JSON file, but lie beside others in a SoC's folder."""
    parents = {posixpath.dirname(folder[:-1]) for folder in kernel_folders}
    socs = {parent for parent in parents if any(map(looks_like_soc, parent.split("/")[-2:]))}
    return {
        folder
        for folder, names in names_by_folder.items()
        if posixpath.dirname(folder[:-1]) in socs and _has_binary(names)
    }


def _has_binary(names: Sequence[str]) -> bool:
    return any(name.endswith(".o") for name in names)
