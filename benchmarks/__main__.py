"""Measure oppflow against the scripts it replaces, and print a Markdown table."""

import argparse
import compileall
import os
import sys
from importlib import import_module
from pathlib import Path

from benchmarks import build

GROUPS = {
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
    "flow": lambda args: import_module("benchmarks.flow").rows(args.corpus),
    "compile": lambda args: import_module("benchmarks.compile").rows(),
}


def folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("ops_nn", type=folder, metavar="OPS_NN", help="a checkout of ops-nn")
    corpus = os.environ.get("OPPFLOW_CORPUS", "../shared/corpus")
    parser.add_argument("--corpus", type=folder, default=corpus, help="default: %(default)s")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    args = parser.parse_args()

    # As an installation does. Otherwise every start would compile the sources again.
    compileall.compile_dir(Path(__file__).parent.parent / "oppflow", quiet=1)
    print("| Case | Measured | Target | Met |\n|---|---|---|---|")
    all_met = True
    for group in args.only:
        for case, measured, target, met in GROUPS[group](args):
            print(f"| {case} | {measured} | {target} | {'yes' if met else 'no'} |", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
