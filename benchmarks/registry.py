"""The whole registry merge, against only loading and dumping its inputs in pure Python."""

import tempfile
import time
from pathlib import Path

import yaml

from oppflow.registry.api import merge_registry

RUNS = 3


def rows(corpus: Path) -> list[tuple[str, str, str, bool]]:
    folder = corpus / "torch-registry/torch-2.13"
    native, plugin = folder / "npu_native_functions.yaml", folder / "op_plugin_functions.yaml"
    ours, theirs = [], []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as out:
            start = time.process_time()
            merge_registry(native, plugin, "2.13.0", out=out)
            ours.append(time.process_time() - start)

        start = time.process_time()
        for path in (native, plugin):
            yaml.dump(yaml.load(path.read_bytes(), yaml.SafeLoader), Dumper=yaml.SafeDumper)
        theirs.append(time.process_time() - start)

    ratio = min(theirs) / min(ours)
    measured = f"{ratio:.1f} times as fast ({min(ours):.2f} s against {min(theirs):.2f} s)"
    return [("Registry merge of torch 2.13", measured, "3 times pure-Python PyYAML", ratio >= 3)]
