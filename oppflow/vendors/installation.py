"""An installation as the runtime sees it: who supplies each op, and what keeps ops uncallable."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from oppflow.core.findings import Finding, Location, Severity
from oppflow.core.package import BUILT_IN, CPU_OP_INFO
from oppflow.core.rules import Rule
from oppflow.core.socs import soc_label
from oppflow.vendors.installed_kernels import kernel_findings
from oppflow.vendors.lookup import custom_path, opp_root, runtime_vendors, search_path
from oppflow.vendors.needs import files_in, library_findings
from oppflow.vendors.runtime_files import read_ops
from oppflow.vendors.version import version_fault

VENDOR_PRIVATE = Rule(
    "vendor-private-files",
    Severity.WARNING,
    finds="Installed files or folders that only their owner or group can read.",
    why="For every other user the vendor's ops are missing, and the runtime does not say why.",
    fix="run chmod -R o+rX on it",
)
CPU_OPS_UNREACHED = Rule(
    "vendor-cpu-ops-unreached",
    Severity.WARNING,
    finds="A vendor with CPU ops that `load_priority` lists, but not `ASCEND_CUSTOM_OPP_PATH`.",
    why="For aclnn calls, the AI CPU loader looks only in that variable's folders, and then in "
    "the built-in package.",
    fix="add the vendor's folder to ASCEND_CUSTOM_OPP_PATH",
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


def inspect_installation(environ: Mapping[str, str], asked: str | None = None) -> Installation:
    """Of the built-in package's many kernels, only those of the op `asked` are verified."""
    vendors, root = runtime_vendors(environ), opp_root(environ)
    findings = vendors.findings + _private([f"{root}/vendors", f"{root}/vendors/config.ini"])
    findings += filter(None, (version_fault(folder, root) for folder in vendors.folders))
    named = custom_path(environ)
    packages = [_package(folder, named, asked, findings) for folder in search_path(environ)]
    return Installation(packages, findings)


def _package(folder: str, named: list[str], asked: str | None, findings: list[Finding]) -> Package:
    """`named` holds the folders of `ASCEND_CUSTOM_OPP_PATH`."""
    name = os.path.basename(folder)
    ops, faults = read_ops(folder, built_in=name == BUILT_IN)
    findings += faults
    if name != BUILT_IN:
        findings += _private(_everything_in(folder))
        findings += library_findings(folder, f"{folder}/", ops, files_in(folder))
        if folder not in named and any(op.soc is None for op in ops):
            message = "aclnn calls do not find these CPU ops through load_priority"
            findings.append(CPU_OPS_UNREACHED.at(Location(f"{folder}/{CPU_OP_INFO}"), message))
        findings += kernel_findings(folder, ops)
    elif any(op.name == asked for op in ops):
        findings += kernel_findings(folder, ops, asked)
    labelled = {(op.name, soc_label(op.soc, is_cpu=op.soc is None)) for op in ops}
    return Package(name, folder, sorted(labelled))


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
