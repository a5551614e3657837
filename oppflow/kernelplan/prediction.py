"""The keys that the kernel compiler will give an entry."""

import re

import msgspec
from msgspec.structs import replace

from oppflow.binconfig.members import JsonObject
from oppflow.core.types import FORMAT_IDS
from oppflow.kernels.keys import NO_KEY, NoKey, compiler_keys, shape_bound_output
from oppflow.kernels.model import Support

UNNUMBERED_FORMATS = ("FRACTAL_NZ_C0_2", "FRACTAL_NZ_C0_4")
"""The runtime has numbers for these. The compiler has none, and writes `None` in their place."""

_UNNUMBERED = re.compile(
    rf"(/\d++),(?:{'|'.join(str(FORMAT_IDS[name]) for name in UNNUMBERED_FORMATS)})\b"
)


def predicted_keys(
    op_type: str, entry: JsonObject, impl_mode: str, mode: str, optional_input_mode: str | None
) -> tuple[str, ...]:
    """`impl_mode` and `mode` are as on the compiler's command line. Raises `NoKey`."""
    modes = impl_mode.split(",")
    named = [name for name in modes if name != "optional"]
    try:
        support = support_of(entry)
    except msgspec.ValidationError as error:
        raise NoKey(NO_KEY, (), f"a member has the wrong type: {error}") from None
    support = replace(
        support,
        impl_mode=",".join(named),
        # Of `staticKey` only the number of hashes counts: one for each mode, `optional` included.
        static_key="," * (len(modes) - 1),
        deterministic="ignore",
        optional_input_mode=optional_input_mode,
    )
    if custom := entry.get("simplified_key"):
        return compiler_keys(op_type, support, 2, str(custom))
    if mode not in ("0", "1", "None"):
        raise NoKey(NO_KEY, ("simplifiedKeyMode",), "the key mode is not 0, 1 or None")
    if (position := shape_bound_output(entry.get("outputs"))) is not None:
        raise NoKey(NO_KEY, ("outputs", position), "an output is tied to particular shapes")
    keys = compiler_keys(op_type, support, _chosen_mode(support) if mode == "None" else int(mode))
    if _UNNUMBERED.search(" ".join(keys)):
        return tuple(_UNNUMBERED.sub(r"\1,None", key) for key in keys)
    return keys


def support_of(entry: JsonObject) -> Support:
    """The tensors and attributes of an entry of `op_list`. Raises `msgspec.ValidationError`."""
    given = {name: entry.get(name) for name in ("inputs", "outputs", "attrs")}
    return msgspec.convert(given, Support)


def _chosen_mode(support: Support) -> int:
    """What the compiler takes when it is given no mode."""
    last = next(filter(None, reversed(support.inputs or ())), None)
    return int(
        any(attribute and attribute.has_value for attribute in support.attrs or ())
        or any(isinstance(slot, tuple) for slot in (support.inputs or ()) + (support.outputs or ()))
        or (
            getattr(last, "param_type", None) == "optional"
            and support.optional_input_mode != "gen_placeholder"
        )
    )
