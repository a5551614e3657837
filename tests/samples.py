"""Small inputs for tests of whole builds."""

import json

from tests.support import read_files

INI = "op_info_cfg/ai_core/ascend910b/"
OP_INFO = "op_impl/ai_core/tbe/config/ascend910b/aic-ascend910b-ops-info.json"
KERNELS = "op_impl/ai_core/tbe/kernel/"


def ini(op, dtypes="float16", extra=""):
    formats = ",".join("ND" for _ in dtypes.split(","))
    lines = [f"[{op}]"]
    for group, name in (("input0", "x"), ("output0", "y")):
        fields = {"name": name, "paramType": "required", "dtype": dtypes, "format": formats}
        lines += [f"{group}.{field}={value}" for field, value in fields.items()]
    return "\n".join(lines) + "\n" + extra


def broken_ini(op):
    """Has one error, `param-type`, on line 3."""
    return ini(op).replace("required", "needed", 1)


def kernel(name, dtype="float16"):
    tensor = {"name": "x", "index": 0, "dtype": dtype, "format": "ND", "shape": [-2]}
    support = {"staticKey": "0", "inputs": [tensor], "outputs": [tensor]}
    content = {"binFileName": name, "binFileSuffix": ".o", "coreType": "AiCore"}
    return json.dumps(content | {"supportInfo": support}, indent=4)


def kernel_files(op, soc="ascend910b", dtype="float16"):
    stem = f"kernels/{soc}/{op.lower()}/{op}_{dtype}"
    return {f"{stem}.json": kernel(f"{op}_{dtype}", dtype), f"{stem}.o": f"code of {op}"}


def tiling(op, count="2", include=""):
    return f"""{include}
BEGIN_TILING_DATA_DEF({op}Data)
TILING_DATA_FIELD_DEF_ARR(uint64_t, {count}, sizes);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS({op}, {op}Data)
"""


def definition(op, dtype="DT_FLOAT16"):
    return f"""namespace ops {{
class {op} : public OpDef {{
public:
    explicit {op}(const char *name) : OpDef(name) {{
        Input("x").DataType({{ge::{dtype}}}).Format({{ge::FORMAT_ND}});
        Output("y").DataType({{ge::{dtype}}}).Format({{ge::FORMAT_ND}});
        AICore().AddConfig("ascend910b");
    }}
}};
OP_ADD({op});
}}
"""


def attributed_definition(op, calls=""):
    """Has a second input, `axes`, which ends in `calls`, and three attributes."""
    members = f"""Input("axes").DataType({{ge::DT_INT64}}).Format({{ge::FORMAT_ND}}){calls};
        Attr("depth").Int();
        Attr("keep_dims").Bool();
        Attr("scale").Float();
        Output("""
    return definition(op).replace("Output(", members)


def op_files(op, soc="ascend910b", dtype="float16"):
    """An op with something for each of the four steps."""
    return {
        f"op_info_cfg/ai_core/{soc}/{op.lower()}.ini": ini(op, dtype),
        f"op_host/{op.lower()}_tiling.h": tiling(op),
        **kernel_files(op, soc, dtype),
    }


def built(out):
    """The files of an output folder that a fresh build must reproduce."""
    areas = ("vendors/", "tiling/", "registry/", "packages/")
    return {path: data for path, data in read_files(out).items() if path.startswith(areas)}


def last_run(out):
    return json.loads(max(out.glob("runs/*/run.json")).read_bytes())


def rules_of(vendor):
    return [finding["rule"] for finding in vendor["findings"]]


def ops_in(path):
    return list(json.loads(path.read_bytes()))


def kernel_source(function, body="", parameters="x y workspace tiling"):
    """An entry function that fits `definition` and `ini`. It takes one line before `body`."""
    listed = ", ".join(f"GM_ADDR {name}" for name in parameters.split())
    return f"__global__ __aicore__ void {function}({listed}) {{\n{body}\n}}\n"
