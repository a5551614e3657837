"""Measure oppflow, and print a Markdown table. Inputs that are not given are generated."""

import argparse
import compileall
import os
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.inputs import Inputs

# Each is imported when its turn comes: a child's peak memory starts at the size of this process.
GROUPS = {
    "corpus": "package.build_rows",
    "keys": "package.keys_rows",
    "convert": "package.convert_rows",
    "scale": "package.scale_rows",
    "ops-nn": "repository.build_rows",
    "edit": "repository.editing_rows",
    "plan": "repository.share_rows",
    "blame": "blame.rows",
    "launch": "launch.rows",
    "registry": "registry.rows",
    "replay": "replay.rows",
    "flow": "flow.rows",
    "compile": "compile.rows",
    "corpus": lambda args: build.corpus_rows(args.corpus, args.ops_nn),
    "ops-nn": lambda args: build.checkout_rows(args.ops_nn),
    "plan": lambda args: build.planning_rows(args.ops_nn),
    "convert": lambda args: build.convert_rows(args.corpus, args.ops_nn),
    "scale": lambda args: build.scale_rows(args.corpus),
    # Imported late, because a child's peak memory starts at the size of this process.
    "launch": lambda args: import_module("benchmarks.launch").rows(args.corpus),
    "registry": lambda args: import_module("benchmarks.registry").rows(args.corpus),
    "replay": lambda args: import_module("benchmarks.replay").rows(args.ops_nn),
    "blame": lambda args: import_module("benchmarks.blame").rows(args.ops_nn),
    "gate": lambda args: import_module("benchmarks.gate").rows(args.ops_nn),
    "fix": lambda args: import_module("benchmarks.fix").rows(args.ops_nn),
    "flow": lambda args: import_module("benchmarks.flow").rows(args.corpus),
    "compile": lambda args: import_module("benchmarks.compile").rows(),
}


def folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "ops_nn", nargs="?", type=folder, metavar="OPS_NN", help="a git checkout of ops-nn"
    )
    usual = os.environ.get("OPPFLOW_CORPUS", "../shared/corpus")
    corpus = usual if os.path.isdir(usual) else None
    parser.add_argument("--corpus", type=folder, default=corpus, help=f"default: {usual}")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    args = parser.parse_args()

    # As an installation does. Otherwise every start would compile the sources again.
    compileall.compile_dir(Path(__file__).parent.parent / "oppflow", quiet=1)
    print("| Case | Measured |\n|---|---|")
    for group in args.only:
        module, function = GROUPS[group].split(".")
        rows = getattr(import_module(f"benchmarks.{module}"), function)
        with TemporaryDirectory() as scratch:
            for case, measured in rows(Inputs(args.corpus, args.ops_nn), Path(scratch)):
                print(f"| {case} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
