"""The entries of one binary config, compared with each other and with its key mode."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator

from oppflow.binconfig.faults import JsonProblem
from oppflow.binconfig.handwritten import check_handwritten_keys
from oppflow.binconfig.keymode import KeyMode
from oppflow.binconfig.model import BinaryConfig, ConfigEntry, arity, tensor_label
from oppflow.binconfig.reader import OUTPUT_NOT_GENERIC, parse, read_config
from oppflow.core.findings import Severity, quoted
from oppflow.core.rules import Rule

BAD_BIN_FILENAME = Rule(
    "binary-bad-bin-filename",
    Severity.ERROR,
    finds="A `bin_filename` with a character other than ASCII letters, digits, `_` and `-`.",
    why="It becomes a file name and part of shell commands.",
    fix="use only A-Z, a-z, 0-9, _ and -",
)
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
    fix='use mode 0, or "optional_input_mode": "gen_placeholder", or add entries with null there',
)

BAD_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")


def check_consistency(config: BinaryConfig, mode: KeyMode) -> Iterator[JsonProblem]:
    yield from _names(config)
    yield from _arity(config)
    yield from _repeats(config, mode)
    yield from check_handwritten_keys(config)
    if mode.value == "1" and config.is_complete and not config.has_placeholders:
        yield from _optional_inputs(config, mode)


def faulted_entries(text: str, mode: KeyMode) -> set[int]:
    """The entries of a config whose faulty keys these rules already report."""
    config, faults = read_config(parse(text))
    faults = [fault for fault in faults if fault.is_error or fault.rule is OUTPUT_NOT_GENERIC]
    places = (fault.keys for fault in (*faults, *_repeats(config, mode)))
    return {int(keys[1]) for keys in places if len(keys) > 1 and keys[0] == "op_list"}


def _names(config: BinaryConfig) -> Iterator[JsonProblem]:
    op_type = config.op_type
    numbers: dict[str, int] = {}
    for number, name in config.names.items():
        keys = ("op_list", number, "bin_filename")
        if bad := BAD_CHARACTER.search(name):
            message = f"{quoted(name)} holds the character {quoted(bad[0])}"
            yield JsonProblem(BAD_BIN_FILENAME, keys, message, subject=name)
        elif op_type and name.partition("_")[0] != op_type:
            message = f"the part of the name before the first underscore is not {quoted(op_type)}"
            yield JsonProblem(NAME_PREFIX, keys, message, see=("op_type",))
        if (first := numbers.setdefault(name, number)) != number:
            message = f"{quoted(name)} already names another entry"
            yield JsonProblem(
                DUPLICATE_BIN_FILENAME, keys, message, see=("op_list", first, keys[2]), subject=name
            )


def _arity(config: BinaryConfig) -> Iterator[JsonProblem]:
    arities = [(len(binary.inputs), len(binary.outputs)) for binary in config.binaries]
    if len(set(arities)) < 2:
        return
    commonest = Counter(arities).most_common(1)[0][0]
    usual = config.binaries[arities.index(commonest)]
    for binary, counts in zip(config.binaries, arities, strict=True):
        if counts != commonest:
            found, due = arity(binary.inputs, binary.outputs), arity(usual.inputs, usual.outputs)
            message = f"an entry has {found}, but others have {due}"
            keys = ("op_list", binary.number)
            yield JsonProblem(ARITY_VARIES, keys, message, see=("op_list", usual.number))


def _repeats(config: BinaryConfig, mode: KeyMode) -> Iterator[JsonProblem]:
    copies: dict[Hashable, ConfigEntry] = {}
    kernels: dict[Hashable, ConfigEntry] = {}
    for binary in config.binaries:
        content = binary.inputs, binary.outputs, binary.settings, binary.simplified_key
        if (first := copies.setdefault((content, binary.options), binary)) is not binary:
            rule, message = DUPLICATE_ENTRY, "an entry repeats an earlier one under another name"
        elif (first := kernels.setdefault(_kernel(binary, mode), binary)) is not binary:
            rule, message = REDUNDANT_ENTRY, _redundancy(binary, first)
        else:
            continue
        yield JsonProblem(rule, ("op_list", binary.number), message, see=("op_list", first.number))


def _kernel(binary: ConfigEntry, mode: KeyMode) -> Hashable:
    """What decides an entry's code and key. Ascend C kernels get attribute values at run time."""
    operands = tuple([operand and operand.identity for operand in binary.inputs + binary.outputs])
    keyed_settings = () if binary.simplified_key or mode.value == "0" else binary.settings
    return operands, keyed_settings, binary.simplified_key, binary.options


def _redundancy(binary: ConfigEntry, first: ConfigEntry) -> str:
    if (binary.inputs, binary.outputs) != (first.inputs, first.outputs):
        return "an entry duplicates an earlier one, which serves every dtype of that width"
    key = 'their "simplified_key"' if binary.simplified_key else "key mode 0"
    return f"an entry duplicates an earlier one but for attribute values, which {key} ignores"


def _optional_inputs(config: BinaryConfig, mode: KeyMode) -> Iterator[JsonProblem]:
    # A hand-written key is not subject to the mode.
    if any(binary.simplified_key for binary in config.binaries):
        return
    columns = zip(*(binary.inputs for binary in config.binaries), strict=False)
    for position, column in enumerate(columns):
        if all(operand and operand.param_type == "optional" for operand in column):
            label = tensor_label("inputs", position, column[0].name)
            message = f"key mode 1 needs an entry without optional {label}"
            keys = ("op_list", 0, "inputs", position)
            subject = tensor_label("inputs", position)
            yield JsonProblem(OPTIONAL_UNCOVERED, keys, message, see=mode.location, subject=subject)
