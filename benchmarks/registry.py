"""The whole registry merge, against only loading and dumping its inputs in pure Python."""

import time
from pathlib import Path

import yaml

from benchmarks.inputs import EXAMPLES, Inputs
from benchmarks.measure import Row
from oppflow.registry.api import merge_registry

RUNS = 3


def rows(inputs: Inputs, scratch: Path) -> list[Row]:
    folder = inputs.corpus / "torch-registry/torch-2.13" if inputs.corpus else EXAMPLES / "torch"
    native, plugin = folder / "npu_native_functions.yaml", folder / "op_plugin_functions.yaml"
    version = "2.13" if inputs.corpus else "2.10"
    ours, theirs = [], []
    for turn in range(RUNS):
        start = time.process_time()
        merge_registry(native, plugin, f"{version}.0", out=scratch / str(turn))
        ours.append(time.process_time() - start)

        start = time.process_time()
        for path in (native, plugin):
            yaml.dump(yaml.load(path.read_bytes(), yaml.SafeLoader), Dumper=yaml.SafeDumper)
        theirs.append(time.process_time() - start)

    ratio = min(theirs) / min(ours)
    times = f"{min(ours):.2f} s against {min(theirs):.2f} s"
    case = f"Registry merge of {'torch 2.13' if inputs.corpus else 'the example'}"
    return [(case, f"{ratio:.1f} times as fast as pure-Python PyYAML ({times})")]
