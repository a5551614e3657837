"""The entries of one binary config, set against each other and against its key mode."""

from collections import Counter
from collections.abc import Hashable, Iterator

from oppflow.binconfig.faults import Fault, abridged
from oppflow.binconfig.keymode import KeyMode
from oppflow.binconfig.model import Binary, BinaryConfig, tensor_label
from oppflow.core.findings import Severity, quoted
from oppflow.core.rules import Rule

DUPLICATE_BIN_FILENAME = Rule(
    "binary-duplicate-bin-filename",
    Severity.ERROR,
    finds="Two entries of one binary config with the same `bin_filename`.",
    why="One kernel overwrites the other.",
    fix="give each entry a name of its own",
)
NAME_PREFIX = Rule(
    "binary-name-prefix",
    Severity.WARNING,
    finds="A `bin_filename` whose part before the first `_` is not the op type.",
    why="CANN's packaging scripts take the op type from there, and index the kernel under it.",
    fix="start the name with the op type and an underscore",
)
ARITY_VARIES = Rule(
    "binary-arity-varies",
    Severity.WARNING,
    finds="Entries of one binary config with different numbers of inputs or outputs.",
    why="Tensors are matched by position, so the ones after a gap are taken for others.",
    fix="list every tensor in every entry; write null for an optional one that is absent",
)
DUPLICATE_ENTRY = Rule(
    "binary-duplicate-entry",
    Severity.WARNING,
    finds="Entries of one binary config that differ in nothing but `bin_filename`.",
    why="The same kernel is compiled and shipped more than once.",
    fix="keep the first of them, or correct the dtype that was meant to differ",
)
REDUNDANT_ENTRY = Rule(
    "binary-redundant-entry",
    Severity.WARNING,
    finds="Entries that would build the same binary under the same key: they differ only in "
    "attribute values that the key leaves out, or in dtypes that `DtypeByte` makes equal.",
    why="Each costs build time and package size, and only the first can be chosen by its key.",
    fix="keep one of them, with null as the value of the attributes that differed",
)
OPTIONAL_UNCOVERED = Rule(
    "binary-optional-input-uncovered",
    Severity.WARNING,
    finds="Under key mode 1, an optional input that no entry of the binary config leaves out.",
    why="Mode 1 keys include optional inputs, so a call without that input matches no kernel.",
    fix='set default=0, or "optional_input_mode": "gen_placeholder", or add entries with null there',
)


def check_consistency(config: BinaryConfig, mode: KeyMode) -> Iterator[Fault]:
    yield from _names(config)
    yield from _arity(config)
    yield from _repeats(config, mode)
    if mode.value == "1" and config.is_complete and not config.has_placeholders:
        yield from _optional_inputs(config, mode)


def _names(config: BinaryConfig) -> Iterator[Fault]:
    op_type = config.op_type
    numbers: dict[str, int] = {}
    for binary in config.binaries:
        keys = ("op_list", binary.number, "bin_filename")
        first = numbers.setdefault(binary.name, binary.number)
        if first != binary.number:
            message = f"{quoted(binary.name)} already names another entry"
            yield Fault(DUPLICATE_BIN_FILENAME, keys, message, see=("op_list", first, keys[2]))
        prefix = binary.name.partition("_")[0]
        if op_type and prefix != op_type:
            message = f"the name gives the op type as {quoted(prefix)}"
            advice = f"start every name with {quoted(op_type + '_')}"
            yield Fault(NAME_PREFIX, keys, message, advice, see=("op_type",))


def _arity(config: BinaryConfig) -> Iterator[Fault]:
    arities = [(len(binary.inputs), len(binary.outputs)) for binary in config.binaries]
    if len(counts := Counter(arities)) < 2:
        return
    usual = max(counts, key=counts.__getitem__)
    example = config.binaries[arities.index(usual)]
    for binary, arity in zip(config.binaries, arities, strict=True):
        if arity != usual:
            message = "an entry has {} in and {} out, where others have {} and {}"
            yield Fault(
                ARITY_VARIES,
                ("op_list", binary.number),
                message.format(*arity, *usual),
                see=("op_list", example.number),
            )


def _repeats(config: BinaryConfig, mode: KeyMode) -> Iterator[Fault]:
    copies: dict[Hashable, Binary] = {}
    kernels: dict[Hashable, Binary] = {}
    for binary in config.binaries:
        content = binary.inputs, binary.outputs, binary.settings, binary.simplified_key
        if (first := copies.setdefault((content, binary.options), binary)) is not binary:
            rule, message = DUPLICATE_ENTRY, "an entry repeats an earlier one under another name"
        elif (first := kernels.setdefault(_kernel(binary, mode), binary)) is not binary:
            rule = REDUNDANT_ENTRY
            message = f"an entry builds the same binary as an earlier one: {_why(binary, first)}"
        else:
            continue
        yield Fault(rule, ("op_list", binary.number), message, see=("op_list", first.number))


def _kernel(binary: Binary, mode: KeyMode) -> Hashable:
    """What decides an entry's code and key. Ascend C kernels get attribute values at run time."""
    operands = tuple(
        operand and (operand.dtype_class(operand.dtype), operand.details)
        for operand in binary.inputs + binary.outputs
    )
    keyed_settings = () if binary.simplified_key or mode.value == "0" else binary.settings
    return operands, keyed_settings, binary.simplified_key, binary.options


def _why(binary: Binary, first: Binary) -> str:
    if (binary.inputs, binary.outputs) != (first.inputs, first.outputs):
        return "their dtypes have the same width"
    changed = set(binary.settings) ^ set(first.settings)
    names = sorted({quoted(setting.name) for setting in changed if setting})
    key = 'their "simplified_key"' if binary.simplified_key else "key mode 0"
    return (
        f"they differ only in {abridged(names) or 'the order of attributes'}, which {key} ignores"
    )


def _optional_inputs(config: BinaryConfig, mode: KeyMode) -> Iterator[Fault]:
    # A hand-written key is not subject to the mode.
    if any(binary.simplified_key for binary in config.binaries):
        return
    columns = zip(*(binary.inputs for binary in config.binaries), strict=False)
    for position, column in enumerate(columns):
        if all(operand and operand.param_type == "optional" for operand in column):
            label = tensor_label("inputs", position, column[0].name)
            message = f"key mode 1 needs an entry without optional {label}"
            keys = ("op_list", 0, "inputs", position)
            yield Fault(OPTIONAL_UNCOVERED, keys, message, see=mode.location)
