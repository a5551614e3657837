"""Merges a selected plugin file into the native file, and derives the lists that go with it."""

import json
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, InputError, quoted
from oppflow.registry.model import CUSTOM_SECTIONS, RegistryFile, TorchFunction
from oppflow.registry.reader import MALFORMED, read_registry_file
from oppflow.registry.rules import contradictions
from oppflow.registry.selection import select
from oppflow.registry.settings import Profile, RegistrySettings, torch_release

# torch_npu 1.11 registers these in C++, so the legacy profile keeps them out of the merged file.
_REGISTERED_BY_HAND = {
    "_embedding_bag_dense_backward",
    "argmax",
    "argmin",
    "matmul_backward",
    "nan_to_num",
    "nan_to_num.out",
    "nan_to_num_",
}
_CODEGEN_FIELDS = {
    "legacy": {"func"},
    "current": {
        "device_check",
        "dispatch",
        "func",
        "precomputed",
        "structured",
        "structured_delegate",
        "structured_inherits",
        "tags",
    },
}


class Registry(Struct, frozen=True):
    """The torch_npu operator registry of one torch version."""

    profile: Profile
    merged: dict[str, Any]
    """The content of `npu_native_functions_by_codegen.yaml`."""
    exposed: list[str]
    """The functions that `torch_npu` makes public, sorted."""
    wrap_names: dict[str, str]
    """The C++ name of each plugin function."""
    custom: dict[str, list[Any]]
    """The merged custom sections, with only the fields that code generation reads."""
    callers: dict[str, list[str]]
    """For each C API, such as `aclnnAbs`, the functions whose generated wrappers call it."""
    warnings: list[Finding]


class RegistryError(Exception):
    """The files cannot be merged. `findings` holds every fault, and any warnings."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(f"{f.location}: {f.message}" for f in self.findings if f.fails)


def merge_files(read: Callable[[str], str], settings: RegistrySettings) -> Registry:
    """Read both files with `read`, select the version and merge. Raises `RegistryError`."""
    release = torch_release(settings.torch)
    profile = settings.profile or ("legacy" if release < (2, 1) else "current")
    files, findings = [], []
    for path, is_plugin in ((settings.native, False), (settings.plugin, True)):
        try:
            file, faults = read_registry_file(read(path), path, is_plugin=is_plugin)
            findings += faults
            if is_plugin:
                file, faults = select(file, release)
                findings += [*faults, *contradictions(file)]
            files.append(file)
        except InputError as error:
            findings.append(error.finding)
    if any(finding.fails for finding in findings):
        raise RegistryError(findings)
    native, plugin = files
    return _merge(native, plugin, profile, findings)


def _merge(
    native: RegistryFile, plugin: RegistryFile, profile: Profile, warnings: list[Finding]
) -> Registry:
    wrap_names, callers = _wrap_names(plugin, profile), _callers(plugin)
    if profile == "legacy":
        overridden = {entry.name for entry in plugin.entries(*plugin.sections)}
        native = _without(native, overridden, *native.sections)
        plugin = _without(plugin, _REGISTERED_BY_HAND, "official")

    merged = native.value()
    for name, section in plugin.value().items():
        target = "supported" if name == "official" else name
        try:
            merged[target] = _fold(merged.get(target), section)
        except TypeError:
            message = f"{quoted(name)} does not have the form that it has in the native file"
            see = native.locations.get(name)
            finding = MALFORMED.at(plugin.locations[name], message, subject=name, see=see)
            raise RegistryError([*warnings, finding]) from None

    entries = native.entries(*CUSTOM_SECTIONS) + plugin.entries(*CUSTOM_SECTIONS)
    exposed = sorted({entry.base_name for entry in entries if entry.fields.get("exposed")})
    custom = {name: _for_codegen(merged.get(name) or [], profile) for name in CUSTOM_SECTIONS}
    return Registry(profile, merged, exposed, wrap_names, custom, callers, warnings)


def _without(file: RegistryFile, names: set[str], *sections: str) -> RegistryFile:
    kept = {
        section: [entry for entry in file.sections[section] if entry.name not in names]
        for section in sections
        if section in file.sections
    }
    return replace(file, sections=file.sections | kept)


def _fold(native: Any, plugin: Any) -> Any:
    """Raises `TypeError` where a list or a mapping meets something else."""
    match native, plugin:
        case dict(), dict():
            return native | {key: _fold(native.get(key), value) for key, value in plugin.items()}
        case list(), list():
            present = set(map(_identity, native))
            added = {_identity(item): item for item in plugin}
            return native + [item for identity, item in added.items() if identity not in present]
        case None, _:
            return plugin
        case list() | dict(), _ if plugin is not None:
            raise TypeError
    return native


def _identity(item: Any) -> str:
    return json.dumps(item, sort_keys=True)


def _wrap_names(plugin: RegistryFile, profile: Profile) -> dict[str, str]:
    entries = plugin.entries("custom", "official")
    symint = set()
    if profile == "legacy":
        entries += plugin.entries("autograd", "custom_autograd")
    else:
        symint = {entry.name for entry in plugin.entries("symint")}

    def wrap_name(entry: TorchFunction) -> str:
        suffix = "_out" if entry.has_out_argument else ""
        return entry.base_name + suffix + ("_symint" if entry.name in symint else "")

    return {entry.name: wrap_name(entry) for entry in entries}


def _callers(plugin: RegistryFile) -> dict[str, list[str]]:
    callers: dict[str, set[str]] = {}
    for entry in plugin.entries(*plugin.sections):
        if entry.api:
            callers.setdefault(entry.api, set()).add(entry.name)
    return {api: sorted(names) for api, names in callers.items()}


def _for_codegen(section: list[Any], profile: Profile) -> list[Any]:
    fields = _CODEGEN_FIELDS[profile]
    return [
        item if isinstance(item, str) else {k: v for k, v in item.items() if k in fields}
        for item in section
    ]
