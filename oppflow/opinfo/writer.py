"""Op-info JSON, byte for byte as CANN's converters write it.

That is `json.dumps(ops, sort_keys=True, indent=4, separators=(",", ":"))`, which runs in pure
Python because of the indent. Written piece by piece, a group that recurs is rendered once.
"""

from collections.abc import Mapping
from json.encoder import encode_basestring_ascii as _string

from oppflow.core.outputs import Member
from oppflow.opinfo.model import Entry

_INDENT = "    "


def render_group(name: str, fields: Mapping[str, str]) -> str:
    members = [f"{_INDENT * 3}{_string(key)}:{_string(fields[key])}" for key in sorted(fields)]
    return _object(name, members, _INDENT * 2)


def render_op(name: str, groups: Mapping[str, str]) -> str:
    """`groups` holds what `render_group` made of each."""
    return _object(name, [groups[key] for key in sorted(groups)], _INDENT)


def member_of(entry: Entry) -> Member:
    """The entry as part of its installed file. An AI Core op must know its SoC."""
    if entry.is_cpu:
        path = "op_impl/cpu/config/cust_aicpu_kernel.json"
    else:
        path = f"op_impl/ai_core/tbe/config/{entry.soc}/aic-{entry.soc}-ops-info.json"
    return Member(path, entry.name, entry.soc, entry.text)


def _object(name: str, members: list[str], indent: str) -> str:
    if not members:
        return f"{indent}{_string(name)}:{{}}"
    body = ",\n".join(members)
    return f"{indent}{_string(name)}:{{\n{body}\n{indent}}}"
