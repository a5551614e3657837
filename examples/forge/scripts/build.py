"""Builds the package for one SoC, in the stages of an Ascend C project's CMake files."""

import argparse
import configparser
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHIPS = {"ascend910b": "Ascend910B1", "ascend310p": "Ascend310P3"}
TBE = "op_impl/ai_core/tbe"
DEFAULTS = {
    "coreType": {"value": "AiCore"},
    "dynamicCompileStatic": {"flag": "true"},
    "dynamicFormat": {"flag": "true"},
    "dynamicRankSupport": {"flag": "true"},
    "dynamicShapeSupport": {"flag": "true"},
    "needCheckSupport": {"flag": "false"},
    "prebuildPattern": {"value": "Opaque"},
    "precision_reduce": {"flag": "true"},
}
ADAPTER = """\
import os

PYF_PATH = os.path.dirname(os.path.realpath(__file__))


def {folder}():
    ascendc_src_file = "{folder}.cpp"
    ascendc_src_dir = "{folder}"
    options = {options}
    return os.path.join(PYF_PATH, "..", "ascendc", ascendc_src_dir, ascendc_src_file), options
"""
INSTALLER = b"""\
#!/bin/sh
# A stand-in installer. Usage: sh THIS_FILE FOLDER
mkdir -p "${1:?name the folder to install into}" && tail -n +4 "$0" | tar -xz -C "$1"; exit
"""


def main():
    parser = argparse.ArgumentParser("build.sh", description=__doc__)
    parser.add_argument("--vendor", required=True)
    parser.add_argument("--soc", choices=CHIPS, default="ascend910b")
    parser.add_argument("-j", type=int, default=1, dest="jobs")
    parser.add_argument("--pkg", action="store_true", help="accepted; it always makes a package")
    args = parser.parse_args()
    if "ASCEND_HOME_PATH" not in os.environ:
        sys.exit("build.sh: source toolkit/set_env.sh first")
    for folder in ("build/binary", "build_out"):
        shutil.rmtree(folder, ignore_errors=True)
    package = Path("build_out/packages/vendors", args.vendor).resolve()
    kernels = package / TBE / "kernel"

    ops = stage_op_info(package, args.soc)
    stage_sources(ops)
    build_host_libraries(package)
    os.environ["ASCEND_CUSTOM_OPP_PATH"] = str(package)
    calls = [call for op in ops.items() for call in compiler_calls(*op, args.soc, kernels)]
    with ThreadPoolExecutor(args.jobs) as pool:
        if any(list(pool.map(subprocess.call, calls))):
            sys.exit("build.sh: asc_opc failed")
    write_indexes(kernels, args.soc, ops)
    shutil.copytree("build/binary/tbe", package / TBE / f"{args.vendor}_impl")
    write(package / "version.info", "custom_opp_compiler_version=0.1.0-stand-in\n")
    tar = ["tar", "-cz", "--sort=name", "--mtime=@0", "-C", "build_out/packages", "vendors"]
    installer = Path(f"build_out/{args.vendor}_{args.soc}.run")
    installer.write_bytes(INSTALLER + subprocess.check_output(tar))
    installer.chmod(0o755)
    print(f"build.sh: wrote {installer}")


def stage_op_info(package, soc):
    """Compiles the definitions into a program that prints their op-info, and runs it."""
    compile_host("*/op_host/*_def.cpp", "int main() {}", Path("build/binary/op_build"))
    printed = configparser.ConfigParser()
    printed.optionxform = str
    printed.read_string(subprocess.check_output("build/binary/op_build", text=True))
    ops = {}
    for op in printed.sections():
        folder = re.sub(r"\B(?=[A-Z])", "_", op).lower()
        info = {**DEFAULTS, "opFile": {"value": folder}, "opInterface": {"value": folder}}
        for key, value in printed[op].items():
            group, member = key.split(".")
            info.setdefault(group, {})[member] = value
        if soc in info.pop("socs"):
            ops[op] = info
    text = json.dumps(ops, sort_keys=True, indent=4, separators=(",", ":"))
    write(package / TBE / f"config/{soc}/aic-{soc}-ops-info.json", text)
    return ops


def stage_sources(ops):
    shutil.copytree("common", "build/binary/tbe/ascendc/common")
    for sources in Path().glob("*/op_kernel"):
        shutil.copytree(sources, f"build/binary/tbe/ascendc/{sources.parent}")
    for info in ops.values():
        folder = info["opFile"]["value"]
        cmake = Path(folder, "op_host/CMakeLists.txt").read_text()
        options = " ".join(re.findall(r"OPTIONS ([^)]*)", cmake)).split()
        adapter = ADAPTER.format(folder=folder, options=options)
        write(Path(f"build/binary/tbe/dynamic/{folder}.py"), adapter)


def build_host_libraries(package):
    shared = ("-shared", "-fPIC", "-nostdlib")
    compile_host("*/op_host/*_tiling.h", "", package / TBE / "op_tiling/liboptiling.so", *shared)
    library = package / "op_api/lib/libcust_opapi.so"
    compile_host("*/op_api/*.cpp", 'extern "C" void StandInOpApi() {}', library, *shared)


def compile_host(pattern, ending, target, *options):
    source = "".join(f'#include "{path}"\n' for path in sorted(Path().glob(pattern))) + ending
    target.parent.mkdir(parents=True)
    command = ["g++", f"-I{os.environ['ASCEND_HOME_PATH']}/include", *options, "-xc++", "-"]
    subprocess.run([*command, "-o", target], input=source.encode(), check=True)


def compiler_calls(op, info, soc, kernels):
    """One for each dtype row. A kernel is named after the hash of its input."""
    folder = info["opFile"]["value"]
    for row in range(len(info["output0"]["dtype"].split(","))):
        sides = {f"{side}s": tensors(info, side, row) for side in ("input", "output")}
        entry = {"bin_filename": "", **sides}
        document = {"op_type": op, "op_list": [entry]}
        name = f"{op}_{hashlib.md5(json.dumps(document, indent=2).encode()).hexdigest()}"
        entry["bin_filename"] = name
        write(Path(f"build/binary/gen/{name}_param.json"), json.dumps(document, indent=2))
        yield [
            "asc_opc",
            f"build/binary/tbe/dynamic/{folder}.py",
            f"--main_func={info['opInterface']['value']}",
            f"--input_param=build/binary/gen/{name}_param.json",
            f"--soc_version={CHIPS[soc]}",
            f"--output={kernels / soc / folder}",
            "--impl_mode=high_performance,optional",
            "--simplified_key_mode=0",
            "--op_mode=dynamic",
        ]


def tensors(info, side, row):
    return [
        {
            "name": tensor["name"],
            "index": int(key.removeprefix(side)),
            "dtype": tensor["dtype"].split(",")[row],
            "format": tensor["format"].split(",")[row],
            "paramType": tensor["paramType"],
            "shape": [-2],
            "format_match_mode": "FormatAgnostic",
        }
        for key, tensor in info.items()
        if re.fullmatch(side + r"\d+", key)
    ]


def write_indexes(kernels, soc, ops):
    index = {}
    for op, info in ops.items():
        folder = info["opFile"]["value"]
        paths = sorted(path.relative_to(kernels) for path in kernels.glob(f"{soc}/{folder}/*.json"))
        supports = {path: json.loads((kernels / path).read_text())["supportInfo"] for path in paths}
        if not supports:
            continue
        rows = [{**one, "binInfo": {"jsonFilePath": str(path)}} for path, one in supports.items()]
        write(kernels / f"config/{soc}/{folder}.json", json.dumps({"binList": rows}, indent=2))
        index[op] = {
            "dynamicRankSupport": True,
            "simplifiedKeyMode": 0,
            "params": {side: list(map(parameter, rows[0][side])) for side in ("inputs", "outputs")},
            "binaryList": [
                {
                    "coreType": 2,
                    "simplifiedKey": support["simplifiedKey"],
                    "binPath": str(path.with_suffix(".o")),
                    "jsonPath": str(path),
                }
                for path, support in supports.items()
            ],
        }
    write(kernels / f"config/{soc}/binary_info_config.json", json.dumps(index, indent=2))


def parameter(tensor):
    members = {name: tensor[name] for name in ("name", "index", "paramType")}
    return {**members, "formatMode": "static_nd_agnostic"}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


if __name__ == "__main__":
    main()
