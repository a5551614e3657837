"""The kernels of an installed package, as its indexes and kernel files describe them."""

import os
from collections import defaultdict
from glob import escape, glob
from typing import TypeVar

import msgspec

from oppflow.core.files import read_bytes, read_text
from oppflow.core.findings import Finding, InputError, Location
from oppflow.core.jsontext import JsonDocument, wrong_type
from oppflow.core.names import snake_case
from oppflow.core.package import BUILT_IN
from oppflow.core.rules import UNREADABLE
from oppflow.core.socs import Soc
from oppflow.explain.model import Advice, CallKind, CandidateKernel, Offer, Supplier
from oppflow.kernels.entries import INDEX_INVALID, BinInfo, IndexedOp, parse_index
from oppflow.kernels.model import Support
from oppflow.kernels.names import INDEX, RELOCATABLE
from oppflow.kernels.reader import may_be_kernel, read_kernel
from oppflow.kernels.sources import KERNEL_ROOT
from oppflow.opinfo.model import OpInfo
from oppflow.vendors.runtime_files import PackagedOp, read_ops

_T = TypeVar("_T")


class _ConfiguredKernel(Support, frozen=True, rename="camel", kw_only=True):
    bin_info: BinInfo


def installed_supplier(folder: str, name: str = "") -> Supplier:
    name = name or os.path.basename(folder)
    ops, errors = read_ops(folder, built_in=name == BUILT_IN)
    by_soc: dict[str, dict[Soc, PackagedOp]] = defaultdict(dict)
    for op in ops:
        by_soc[op.name] |= {op.soc: op} if op.soc else {}

    def offer(op_type: str, soc: Soc) -> Offer:
        info = _op_info(by_soc[op_type][soc])
        kernels = _InstalledOp(f"{folder}/{KERNEL_ROOT}", info, errors).kernels()
        return Offer(info=info, kernels=kernels, is_compiled=True)

    socs = {op: list(found) for op, found in by_soc.items()}
    return Supplier(name=name, socs=socs, offer=offer, errors=errors)


def compiler_keys_in(key: object) -> tuple[str, ...]:
    return key if isinstance(key, tuple) else ()


def _op_info(op: PackagedOp) -> OpInfo:
    groups = {
        group: {field: op.get(group, field) for field in fields}
        for group, fields in op.groups.items()
        if isinstance(fields, dict)
    }
    where = JsonDocument(read_text(op.path), op.path, UNREADABLE).locate(op.name)
    return OpInfo(op.name, op.soc, where, groups, {})


class _InstalledOp:
    """Kernels are known by their path without its extension."""

    def __init__(self, root: str, info: OpInfo, errors: list[Finding]) -> None:
        self._root, self._op, self._soc, self._errors = root, info.name, info.soc, errors
        op_file = info.get("opFile", "value")
        self._names = list(dict.fromkeys(filter(None, (snake_case(info.name), op_file))))

    def kernels(self) -> list[CandidateKernel]:
        below = glob("*/", root_dir=f"{self._root}/config/{self._soc}")
        return [kernel for subpackage in ("", *sorted(below)) for kernel in self._in(subpackage)]

    def _in(self, subpackage: str) -> list[CandidateKernel]:
        configs = f"{self._root}/config/{self._soc}/{subpackage}"
        paths = [f"{configs}{name}.json" for name in self._names]
        index, config = configs + INDEX, next(filter(os.path.isfile, paths), paths[0])
        member = self._member(index, self._op, IndexedOp) or IndexedOp()
        indexed = {self._stem(k.bin_path, subpackage): k for k in member.binary_list}
        entries = self._member(config, "binList", list[_ConfiguredKernel]) or []
        configured = {self._stem(k.bin_info.json_file_path, subpackage): k for k in entries}
        folders = (f"{self._root}/{self._soc}/{subpackage}{name}" for name in self._names)
        files = sorted(path for folder in folders for path in glob(f"{escape(folder)}/*.json"))
        present = [p.removesuffix(".json") for p in files if may_be_kernel(os.path.basename(p))]
        kernels = []
        for stem in dict.fromkeys([*indexed, *configured, *present]):
            own, binary = self._kernel_file(stem)
            support = configured.get(stem) or own or Support()
            keys = compiler_keys_in(indexed.get(stem, support).simplified_key)
            is_of_other_op = stem not in indexed and keys and keys[0].split("/")[0] != self._op
            if is_of_other_op or stem.endswith(RELOCATABLE):
                continue
            gaps: dict[CallKind, Advice] = {}
            if stem not in indexed:
                gaps["single-op"] = _unlisted(index)
            if stem not in configured:
                gaps["composite"] = _unlisted(config)
            if own is None or not os.path.isfile(binary):
                lost = binary if own else f"{stem}.json"
                gap = Advice(f"{os.path.basename(lost)} is missing or unreadable", Location(lost))
                gaps = {"single-op": gap, "composite": gap}
            name, where = os.path.basename(stem), Location(f"{stem}.json")
            kernels.append(
                CandidateKernel(name=name, location=where, support=support, keys=keys, gaps=gaps)
            )
        return kernels

    def _stem(self, path: str, subpackage: str) -> str:
        """The runtime adds the subpackage to the paths that it reads."""
        soc, _, rest = os.path.splitext(path)[0].partition("/")
        return f"{self._root}/{soc}/{subpackage}{rest.removeprefix(subpackage)}"

    def _kernel_file(self, stem: str) -> tuple[Support | None, str]:
        """The kernel's own `supportInfo`, and the path of its binary."""
        path = f"{stem}.json"
        try:
            if os.path.isfile(path) and (file := read_kernel(read_bytes(path), path)):
                return file.kernel.support_info or Support(), stem + file.kernel.bin_file_suffix
        except InputError as error:
            self._errors.append(error.finding)
        return None, ""

    def _member(self, path: str, name: str, model: type[_T]) -> _T | None:
        if not os.path.isfile(path):
            return None
        try:
            document = parse_index(read_text(path), path)
            return msgspec.convert(document.value[name], model) if name in document.value else None
        except msgspec.ValidationError as error:
            self._errors.append(INDEX_INVALID.at(*wrong_type(error, document, name)))
        except InputError as error:
            self._errors.append(error.finding)
        return None


def _unlisted(path: str) -> Advice:
    fault = "does not list it" if os.path.isfile(path) else "is missing"
    return Advice(f"{os.path.basename(path)} {fault}", Location(path))
