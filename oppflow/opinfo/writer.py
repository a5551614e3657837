"""Op-info JSON, byte for byte as CANN's converters write it.

That is `json.dumps(ops, sort_keys=True, indent=4, separators=(",", ":"))`, which runs in pure
Python because of the indent. Here fields that recur are rendered only once.
"""

from functools import lru_cache
from json.encoder import encode_basestring_ascii as _string

from oppflow.core.outputs import JsonMember
from oppflow.core.package import CPU_OP_INFO, TBE_ROOT
from oppflow.opinfo.model import RenderedOpInfo
from oppflow.opinfo.reading import Fields


def render(name: str, groups: dict[str, Fields]) -> str:
    """One op as a member of the file, with its indentation."""
    members = [f"\n        {_string(key)}:{_group(groups[key])}" for key in sorted(groups)]
    return f"    {_string(name)}:" + ("{" + ",".join(members) + "\n    }" if members else "{}")


@lru_cache(maxsize=1 << 15)
def _group(fields: Fields) -> str:
    members = [f"\n            {_string(key)}:{_string(fields[key])}" for key in sorted(fields)]
    return "{" + ",".join(members) + "\n        }" if members else "{}"


def member_of(entry: RenderedOpInfo) -> JsonMember:
    """The entry as part of its installed file. An AI Core op must know its SoC."""
    if entry.is_cpu:
        path = CPU_OP_INFO
    else:
        path = f"{TBE_ROOT}/config/{entry.soc}/aic-{entry.soc}-ops-info.json"
    return JsonMember(path, entry.name, entry.soc, entry.text)
