"""Write a commented oppflow.yaml into the current folder. An existing file is never replaced."""

import os
from argparse import ArgumentParser, Namespace

from oppflow.core.findings import UsageError
from oppflow.pipeline.config import DEFAULT_CONFIG, SCHEMA_FILE
from oppflow.pipeline.first_config import first_config
from oppflow.pipeline.plan import Planner, Request
from oppflow.pipeline.project_root import project_around
from oppflow.vendors.roots import holds_inputs


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "roots", nargs="*", metavar="ROOT", help="default: the project around the current folder"
    )


def run(args: Namespace) -> int:
    if os.path.lexists(DEFAULT_CONFIG):
        raise UsageError(f"{DEFAULT_CONFIG} exists already; edit it, or move it away first")
    roots = args.roots or [project_around(os.path.join(os.getcwd(), ""), ()) or "."]
    vendors = Planner(Request(roots=roots)).plan().vendors
    for vendor in vendors:
        if not holds_inputs(vendor.root):
            raise UsageError(f"{vendor.root} holds no operator; name the project's folder")
    text = first_config(vendors)
    with open(DEFAULT_CONFIG, "x", encoding="utf-8") as file:
        file.write(text)
    print(f"wrote {DEFAULT_CONFIG} for {', '.join(vendor.name for vendor in vendors)}")
    print(f"its JSON Schema, for editors: {SCHEMA_FILE}")
    print("next: `oppflow check`, then `oppflow build --direct`")
    return 0
