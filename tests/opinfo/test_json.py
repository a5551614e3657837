import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oppflow.core.findings import InputError
from oppflow.opinfo.jsonfile import MAX_MARKS
from tests.opinfo.samples import AI_CORE, CPU, convert, edited, output, parsed, report


@pytest.mark.parametrize("indent", [None, 2])
def test_json_in_any_layout_gives_the_bytes_of_its_ini(indent):
    text = json.dumps(parsed(AI_CORE + CPU), indent=indent)
    assert (output(text, "OPS.JSON"), report(text, "OPS.JSON")) == (output(AI_CORE + CPU), [])


def test_a_finding_points_at_its_line():
    text = output(AI_CORE + edited(CPU, "opInfo.workspaceSize=big"))
    [finding] = convert(text, "ops.json")[1]
    assert (finding.rule, finding.op, finding.soc) == ("aicpu-workspace-number", "Tally", None)
    assert text.splitlines()[finding.line - 1].strip() == '"workspaceSize":"big"'


def test_a_number_in_place_of_a_string_is_one_finding():
    assert report(output(CPU).replace('"100"', "100"), "ops.json") == [
        '8: syntax: "opInfo.computeCost" is not a string'
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{}", "1: no-ops: the file declares no op"),
        ("\n[]", "2: syntax: the file is not a JSON object"),
        ('{\n"A": {},\n}', "2: syntax: not valid JSON: a trailing comma"),
        ('{\n"A": []}', '2: syntax: "A" is not an object'),
        ('{"A": {}}', '1: empty-op: "A" has no keys'),
        ('{"A": {\n"op": "reduce"}}', '2: syntax: "op" is not an object'),
        (
            '{"A": {"op": {"pattern": "a",\n"pattern": "b"}}}',
            '2: duplicate-key: "op.pattern" is set twice',
        ),
        (
            '{"A": {"op": {"pattern": "a"},\n"op": {"pattern": "b"}}}',
            '2: duplicate-key: "op" is set twice',
        ),
        (
            '{"A": {"op": {"pattern": "a"}},\n"A": {"op": {"pattern": "b"}}}',
            '2: duplicate-op: "A" is already declared, differently, in this file',
        ),
    ],
)
def test_a_fault_of_the_file(text, expected):
    assert report(text, "ops.json") == [expected]


@pytest.mark.parametrize("text", ["[" * 1000, "[" + "[]," * MAX_MARKS + "0]"], ids=len)
def test_enormous_json_is_refused(text):
    with pytest.raises(InputError, match="limit"):
        convert(text, "ops.json")


_NAMES = st.sampled_from(["", "a.b", "opInfo", "input0", "attr", "list", "dtype", "type", "name"])
_VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_NAMES, inner, max_size=3),
)


@given(st.dictionaries(_NAMES, st.dictionaries(_NAMES, _VALUES), min_size=1))
def test_any_json_is_kept_whole_or_refused(value):
    text = json.dumps(value, indent=1)
    is_refused = any(finding.fatal for finding in convert(text, "ops.json")[1])
    assert is_refused != (json.loads(output(text, "ops.json")) == value)
