"""The configuration that `oppflow init` writes.

As written, it changes no default. "##" starts an explanation, and "# " a setting that is valid once
that prefix is removed.
"""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from oppflow.kernelplan.shared_files import SCRIPTS
from oppflow.pipeline.config import SCHEMA_FILE
from oppflow.pipeline.plan import Vendor

_START = """\
## Paths start at this file's folder. To use a setting below, remove the "# " before it.
## docs/configuration.md in oppflow's manual has every setting.
format_version: 1

## Packages, tiling headers and reports go here. Keep this folder out of version control.
out: artifacts

vendors:  # in lookup order"""

_EXCLUDE = """\
    ## Files and folders to treat as absent, as in .gitignore.
    # exclude: [examples/]"""

_COMPILE = """\
    ## Where CANN is installed: run the project's own build, with a cache of compiled kernels.
    # compile:
    #   command: {command}
    #   setup: /usr/local/Ascend/ascend-toolkit/set_env.sh"""

_END = """
## Also write packages/<vendor>.tar.gz.
# archive: true

## For kernels without a key: insert the form that the current kernel compiler writes.
# key_format: compiler

## The level of a rule: error, warning, info or off. `oppflow rules` lists the rules.
# rules:
#   binary-attribute-order: error

## When `oppflow serve` builds: minute, hour, day, month, weekday. The default is 02:30 UTC.
# schedule:
#   cron: "30 2 * * *"
#   timezone: Asia/Shanghai

## Who is told of a failure or a new finding: a notification block saved in the Prefect UI.
# alerts:
#   - block: custom-webhook/operators
"""


def first_config(vendors: Sequence[Vendor]) -> str:
    """For a file in the current folder, with an entry for each ROOT that the vendors came from."""
    lines = [f"# yaml-language-server: $schema={Path(SCHEMA_FILE).as_uri()}", _START]
    for root, found in groupby(vendors, lambda vendor: vendor.origin):
        lines += _entry(root, list(found))
    return "\n".join([*lines, _END])


def _entry(root: str, vendors: list[Vendor]) -> Iterator[str]:
    # A path that starts with "~" would be taken for a home folder.
    path = os.path.relpath(root)
    yield f"  - root: {_string('./' + path if path.startswith('~') else path)}"
    if len(vendors) > 1:
        yield f"    ## It holds the vendors {', '.join(vendor.name for vendor in vendors)}."
        return
    yield "    ## The vendor's folder in the output."
    yield f"    # name: {_string(vendors[0].name)}"
    yield _EXCLUDE
    if os.path.isfile(f"{root}/build.sh"):
        takes_soc = os.path.isdir(f"{root}/{SCRIPTS}")
        flags = " --pkg --soc=$OPPFLOW_SOC -j$OPPFLOW_JOBS" if takes_soc else ""
        yield _COMPILE.format(command=f"bash build.sh{flags}")


def _string(text: str) -> str:
    """A JSON string is also a YAML string."""
    return json.dumps(text, ensure_ascii=False)
