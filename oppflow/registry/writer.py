"""The bytes of the three registry files."""

import json
from typing import Any

import yaml

from oppflow.registry.merge import Registry

_NEVER_WRAP = 2**31 - 1
_SafeDumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _Dumper(_SafeDumper):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True


def registry_files(registry: Registry) -> dict[str, bytes]:
    texts = {
        "npu_native_functions_by_codegen.yaml": as_yaml(registry.merged),
        "exposed_api.py": f"public_npu_functions = {registry.exposed!a}\n",
        "wrap_names.json": json.dumps(registry.wrap_names, indent=1, sort_keys=True) + "\n",
    }
    return {name: text.encode() for name, text in texts.items()}


def as_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, width=_NEVER_WRAP)
