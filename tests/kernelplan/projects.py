"""Small projects for each route."""

import json

from tests.samples import definition, kernel_source

SCRIPTS = "scripts/kernel/binary_script/"
SETTINGS = "scripts/kernel/binary_config/"
CONFIG = "blend/op_host/config/ascend910b/blend_binary.json"
KEY_INI = "blend/op_host/config/ascend910b/blend_simplified_key.ini"
CMAKE = "blend/op_host/CMakeLists.txt"

TEMPLATE = {
    "build.sh": "",
    "blend/op_host/blend_def.cpp": definition("Blend"),
    "blend/op_kernel/blend.cpp": kernel_source("blend"),
}
LISTED = TEMPLATE | {
    "blend/op_host/blend_def.cpp": definition("Blend").replace(
        'AICore().AddConfig("ascend910b");',
        "OpAICoreConfig config;\nconfig.DynamicShapeSupportFlag(true);\n"
        'AICore().AddConfig("ascend910b", config);',
    ),
    f"{SCRIPTS}build_env.sh": 'SOC_MAP=([Ascend310P]="Ascend310P3"\n [Ascend910B]="Ascend910B4")\n',
}


def tensor(name, dtype="float16", **members):
    usual = {"format": "ND", "paramType": "required", "shape": [-2]}
    return {"name": name, "index": 0, "dtype": dtype} | usual | members


def entry(name="Blend_a", **members):
    return {"bin_filename": name, "inputs": [tensor("x")], "outputs": [tensor("y")]} | members


def config(*entries, **members):
    return {CONFIG: json.dumps({"op_type": "Blend", "op_list": entries} | members, indent=1)}
