"""The config of a kernel folder that holds several ops, when a run builds only some of them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from oppflow.core.files import read_bytes
from oppflow.core.findings import InputError
from oppflow.core.outputs import Output
from oppflow.core.package import TBE_ROOT
from oppflow.core.socs import Soc
from oppflow.publish.manifest import Tag

_KERNEL = re.compile(rf"(.+?/{TBE_ROOT}/kernel)/(?!config/)(.+)/[^/]+")


def update_configs(
    files: dict[str, Output],
    owners: Mapping[str, Output | Tag],
    generated: dict[str, Output],
    is_built: Callable[[str | None, Soc | None], bool],
    out: str,
) -> None:
    """Make each such config among `files` list exactly the kernels that are among them."""
    ops = defaultdict(set)
    for path, owner in owners.items():
        if owner.op and (place := _KERNEL.fullmatch(path)):
            ops[place.groups()].add((owner.op, owner.soc))
    for (top, folder), sharers in ops.items():
        if len(sharers) == 1 or all(is_built(*sharer) for sharer in sharers):
            continue
        path = f"{top}/config/{folder}.json"
        new = _entries(generated[path].content()) if path in generated else {}
        old = _published_entries(f"{out}/{path}")
        listed = []
        for name in sorted(new | old):
            kernel = files.get(f"{top}/{name}")
            if kernel and (entry := (new if is_built(kernel.op, kernel.soc) else old).get(name)):
                listed.append((kernel, entry))
        files.pop(path, None)
        if listed:
            text = json.dumps({"binList": [entry for _, entry in listed]}, indent=2)
            files[path] = Output.of(path, text.encode(), listed[0][0].op, listed[0][0].soc)


def _published_entries(path: str) -> dict[str, Any]:
    try:
        return _entries(read_bytes(path))
    except InputError:
        return {}


def _entries(config: bytes) -> dict[str, Any]:
    """By the path of their kernels; none if the config is absent or damaged."""
    try:
        return {str(e["binInfo"]["jsonFilePath"]): e for e in json.loads(config)["binList"]}
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}
