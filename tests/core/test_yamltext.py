import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from oppflow.core import yamltext
from oppflow.core.findings import InputError, Location
from oppflow.core.rules import UNREADABLE
from oppflow.core.yamltext import YamlDocument


@pytest.fixture(params=["default", "pure Python"])
def _either_parser(request, monkeypatch):
    if request.param == "pure Python":
        monkeypatch.setattr(yamltext, "_Loader", yaml.SafeLoader)


def load(text):
    return YamlDocument(text, "a.yaml", UNREADABLE)


def fault(text):
    with pytest.raises(InputError) as raised:
        load(text)
    return raised.value.finding


@pytest.mark.usefixtures("_either_parser")
def test_values_know_their_lines():
    document = load("# note\nvendors:\n  - root: a\n\n  - root: b\n    soc:\n      - x\n")
    assert document.value == {"vendors": [{"root": "a"}, {"root": "b", "soc": ["x"]}]}
    assert document.locate("vendors") == Location("a.yaml", 2)
    assert document.locate("vendors", 1, "soc").line == 6
    assert document.locate("vendors", 1, "soc", 0).line == 7
    assert document.locate("vendors", 1, "absent", 3).line == 5


@pytest.mark.usefixtures("_either_parser")
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ("# only a comment\n", None),
        ("---\na: 1\n...\n---\n", {"a": 1}),
        ("[off, 2.10, '2.10', 0x10, ~, !!str 1]", [False, 2.1, "2.10", 16, None, "1"]),
        ("on: 2024-01-01\n1: =", {"on": "2024-01-01", "1": "="}),
        ("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}", {"a": {"x": 1, "y": 1}, "b": {"x": 1, "y": 2}}),
        ("<<: [{x: 1}, {x: 2, y: 2}]", {"x": 1, "y": 2}),
        ("9" * 5000, "9" * 5000),
    ],
)
def test_reads(text, value):
    assert load(text).value == value


@pytest.mark.usefixtures("_either_parser")
def test_a_repeated_key_names_both_lines():
    finding = fault("a:\n  x: 1\n  y: 2\n  'x': 3\nx: 4\n")
    assert (finding.line, finding.see.line) == (4, 2)
    assert finding.message == 'the key "x" is repeated'


@pytest.mark.usefixtures("_either_parser")
@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a:\n\t- b\n", 2, "a tab in the indentation"),
        ("a: 1\nb：2\nc: 3\n", 2, "a full-width colon"),
        ("a: 1\nb:\u00a02\nc: 3\n", 2, "an invisible character"),
        ("```yaml\na: 1\n```\n", 1, "a Markdown code fence"),
        ("a: 1\nb:2\nc: 3\n", 2, "a colon without a space after it"),
        ("a: 1\n<<<<<<< HEAD\nb: 2\n", 2, "a merge conflict marker"),
        ("a: 1\nb: \x1b\n", 2, "the control character U+001B"),
        ('a: 1\nb: "open\nc: 3\n', 2, "quoted scalar"),
        ("a: 1\n---\nb: 2\n", 2, "a second document starts here"),
        ("a: !!python/name:os.getcwd ''", 1, 'the tag "!!python/name:os.getcwd" is not supported'),
        ("a: !!int many", 1, '"many" is not a valid int'),
        ("a: &a [*a]", 1, 'the alias "*a" names no finished anchor'),
        ("a: {{name}}", 1, "a key must be text"),
        ("<<: 1", 1, '"<<" needs a mapping'),
    ],
)
def test_a_fault_has_a_line_and_a_cause(text, line, cause):
    finding = fault(text)
    assert (finding.rule, finding.line) == ("unreadable", line)
    assert cause in finding.message


def aliases(first, copies, levels):
    lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * copies)}]" for n in range(levels)]
    return "\n".join([f"a0: &a0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("[" * 200_000, "100 levels"),
        ("- " * 200_000 + "x", "100 levels"),
        (aliases("x", 1, 120), "100 levels"),
        (aliases("x", 9, 30), "500,000 values"),
        (aliases("x" * 100_000, 9, 3), "16,777,216 characters"),
    ],
    ids=range(5),
)
def test_limits(text, limit):
    finding = fault(text)
    assert finding.rule == "limit-exceeded"
    assert finding.message.endswith(limit)


def test_nesting_up_to_the_limit_is_read():
    assert str(load("[" * 100 + "]" * 100).value) == "[" * 100 + "]" * 100


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc 1:#"), inner),
    max_leaves=10,
)


@given(VALUES, st.booleans())
def test_reads_back_what_pyyaml_writes(value, flow):
    assert load(yaml.safe_dump(value, default_flow_style=flow)).value == value


@given(st.lists(st.sampled_from([*"\n\t -:[]{},?'\"|#a1", "&a ", "*a", "<<: ", "!!int ", "---"])))
def test_any_text_is_read_or_refused(pieces):
    text = "".join(pieces)
    with contextlib.suppress(InputError):
        assert load(text).locate("a", 0).line <= text.count("\n") + 2
