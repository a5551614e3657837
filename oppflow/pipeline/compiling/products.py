"""Finding the package and installers that one run of a build command left in the project."""

import os
import re
from pathlib import Path

from msgspec import Struct

from oppflow.core.files import signature
from oppflow.core.findings import Location, Severity, quoted
from oppflow.core.package import TBE_ROOT
from oppflow.core.rules import Rule
from oppflow.core.socs import Soc
from oppflow.vendors.runtime_files import is_op_info

NO_PACKAGE = Rule(
    "compile-no-package",
    Severity.ERROR,
    finds="A build command that succeeded, but staged no package with op-info for the vendor.",
    why="There is nothing to publish: what an earlier build left may be out of date.",
    fix="make the command build the package anew, or correct the vendor's `name` or `package`",
    fatal=True,
)

_BUILD_FOLDERS = ("build_out", "build")
_SOC_FOLDER = re.compile(rf"{TBE_ROOT}/(?:config|kernel/config|kernel)/([^/]+)/")


class Products(Struct, frozen=True):
    package: Path
    files: list[str]
    """From `package`, with links."""
    installers: list[Path]


class BuildFolders:
    """Make one before the command runs, so that it can tell what the command wrote."""

    def __init__(self, root: str, vendor: str, package: str | None) -> None:
        self._root = root
        self._vendor = vendor
        self._package = package
        self._folders = [Path(root, name) for name in _BUILD_FOLDERS]
        staged = (folder / path for folder in self._packages(vendor) for path in entries_in(folder))
        self._before = {path: signature(path.lstat()) for path in (*staged, *self._installers())}

    def products(self, soc: Soc) -> Products:
        """Raises `InputError` if no package is new."""
        fresh = {
            folder: files
            for folder in self._packages(self._vendor)
            if any(map(is_op_info, files := self._files(folder, soc)))
            and any(self._is_new(folder / path) for path in files)
        }
        if not fresh:
            raise NO_PACKAGE.error(Location("."), self._why_none(soc), subject=soc)
        # Packing copies the package. Of copies that are equally full, that in build_out/ is taken.
        package = max(fresh, key=lambda folder: len(fresh[folder]))
        installers = {path.name: path for path in self._installers()[::-1] if self._is_new(path)}
        return Products(package, fresh[package], sorted(installers.values()))

    def _files(self, folder: Path, soc: Soc) -> list[str]:
        """Without what an earlier build left there for another SoC."""
        return [
            path
            for path in entries_in(folder)
            if not (of := _SOC_FOLDER.match(path)) or of[1] == soc or self._is_new(folder / path)
        ]

    def _is_new(self, path: Path) -> bool:
        return self._before.get(path) != signature(path.lstat())

    def _packages(self, name: str | None) -> list[Path]:
        if self._package:
            return [Path(self._package)]
        found = (
            path for top in self._folders for path in sorted(top.glob("**/packages/vendors/*"))
        )
        return [path for path in found if path.is_dir() and name in (path.name, None)]

    def _installers(self) -> list[Path]:
        return [path for top in self._folders for path in top.glob("*.run") if path.is_file()]

    def _why_none(self, soc: Soc) -> str:
        start = f"the command for {soc} staged no package"
        for folder in self._packages(self._vendor) or self._packages(None):
            shown, files = quoted(os.path.relpath(folder, self._root), 300), entries_in(folder)
            if not self._package and folder.name != self._vendor:
                return f"{start} named {quoted(self._vendor)}; there is only {shown}"
            if any(map(is_op_info, files)):
                return f"{start}: {shown} is from an earlier build"
            return f"{start}: {shown} has no op-info"
        return f"{start} in packages/vendors/ below build/ or build_out/"


def entries_in(folder: Path) -> list[str]:
    """All but real folders, by their paths from `folder`."""
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)
