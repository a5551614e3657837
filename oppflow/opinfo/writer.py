"""Op-info JSON, byte for byte as CANN's converters write it."""

import json

import msgspec

from oppflow.core.outputs import Member
from oppflow.opinfo.model import Entry

_encode = msgspec.json.Encoder(order="sorted").encode


def render(name: str, groups: dict[str, dict[str, str]]) -> str:
    """One op as a member of the file, with its indentation."""
    compact = _encode({name: groups}).decode()
    # The standard library indents in pure Python, at a tenth of the speed. It is needed only for
    # text that must be escaped, or that could be mistaken for the end of a key.
    if compact.isascii() and "\x7f" not in compact and '": ' not in compact:
        document = msgspec.json.format(compact, indent=4).replace('": ', '":')
    else:
        document = json.dumps({name: groups}, sort_keys=True, indent=4, separators=(",", ":"))
    return document[2:-2]


def member_of(entry: Entry) -> Member:
    """The entry as part of its installed file. An AI Core op must know its SoC."""
    if entry.is_cpu:
        path = "op_impl/cpu/config/cust_aicpu_kernel.json"
    else:
        path = f"op_impl/ai_core/tbe/config/{entry.soc}/aic-{entry.soc}-ops-info.json"
    return Member(path, entry.name, entry.soc, entry.text)
