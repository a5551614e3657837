"""An installation as the runtime sees it: who supplies each op, and what keeps ops uncallable."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from glob import glob

from msgspec import Struct

from oppflow.core.files import read_text
from oppflow.core.findings import Finding, InputError, Location, Severity
from oppflow.core.jsontext import JsonDocument
from oppflow.core.rules import UNREADABLE, Rule
from oppflow.core.socs import soc_label
from oppflow.vendors.lookup import opp_root, runtime_vendors, search_path

VENDOR_PRIVATE = Rule(
    "vendor-private-files",
    Severity.WARNING,
    finds="Installed files or folders that only their owner or group can read.",
    why="For every other user the vendor's ops are missing, and the runtime does not say why.",
    fix="run chmod -R o+rX on it",
)

_OP_INFO_FILES = (
    "op_impl/ai_core/tbe/config/*/aic-*-ops-info*.json",
    "op_impl/cpu/config/cust_aicpu_kernel.json",
    "op_impl/aicpu/aicpu_kernel/config/aicpu_kernel.json",
)


class Package(Struct, frozen=True):
    name: str
    folder: str
    ops: list[tuple[str, str]]
    """Op type and SoC."""


class Installation(Struct, frozen=True):
    packages: list[Package]
    """In lookup order."""
    findings: list[Finding]


def inspect_installation(environ: Mapping[str, str]) -> Installation:
    findings = runtime_vendors(environ).findings
    findings += _private([f"{opp_root(environ)}/vendors{tail}" for tail in ("", "/config.ini")])
    packages = []
    for folder in search_path(environ):
        name = os.path.basename(folder)
        packages.append(Package(name, folder, sorted(set(_ops(folder, findings)))))
        if name != "built-in":
            findings += _private(_everything_in(folder))
    return Installation(packages, findings)


def suppliers(
    packages: Iterable[tuple[str, Iterable[tuple[str, str]]]],
) -> dict[tuple[str, str], list[str]]:
    """For each op and SoC, the packages that define it. The first supplies all of the op."""
    found: dict[tuple[str, str], list[str]] = {}
    for name, ops in packages:
        for op in ops:
            found.setdefault(op, []).append(name)
    return dict(sorted(found.items()))


def _ops(folder: str, findings: list[Finding]) -> Iterator[tuple[str, str]]:
    for pattern in _OP_INFO_FILES:
        for match in sorted(glob(pattern, root_dir=folder)):
            path = f"{folder}/{match}"
            try:
                ops = JsonDocument(read_text(path), path, UNREADABLE).value
                if not isinstance(ops, dict):
                    raise UNREADABLE.error(Location(path, 1), "not an object of ops")
            except InputError as error:
                findings.append(error.finding)
                continue
            soc = match.split("/")[-2] if "ai_core" in match else soc_label(None, is_cpu=True)
            yield from ((op, soc) for op in ops)


def _everything_in(folder: str) -> Iterator[str]:
    yield folder
    for parent, folders, files in os.walk(folder):
        folders.sort()
        yield from (f"{parent}/{name}" for name in folders + sorted(files))


def _private(paths: Iterable[str]) -> list[Finding]:
    private = []
    for path in filter(os.path.exists, paths):
        mode = os.stat(path).st_mode
        needed = stat.S_IROTH | (stat.S_IXOTH if stat.S_ISDIR(mode) else 0)
        if mode & needed != needed:
            private.append((path, stat.S_IMODE(mode)))
    if not private:
        return []
    path, mode = private[0]
    more = f", nor {len(private) - 1} more" if len(private) > 1 else ""
    return [
        VENDOR_PRIVATE.at(Location(path), f"other users cannot read this (mode {mode:o}){more}")
    ]
