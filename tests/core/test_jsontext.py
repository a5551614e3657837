import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oppflow.core.findings import InputError
from oppflow.core.jsontext import JsonDocument
from oppflow.core.rules import UNREADABLE

VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.text('a"\\[}, ', max_size=4),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('ab"{:', max_size=3), inner),
    max_leaves=12,
)


def parse(text):
    return JsonDocument(text, "a.json", UNREADABLE)


def test_values_know_their_lines():
    document = parse('{\n"a": [1,\n {"b":\n 2}],\n"c": 3}')
    places = [("a",), ("a", 1, "b"), ("c",), ("a", 1, "absent")]
    assert [document.locate(*keys).line for keys in places] == [2, 3, 5, 3]


def test_repeated_members_are_found_with_both_places():
    ((keys, repeat, first),) = parse('{"a": {"b": 1,\n"b": 2}, "b": 3}').repeated_members()
    assert (keys, repeat.line, first.line) == (("a", "b"), 2, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: not valid JSON: the file is empty"),
        ('{\n"a": 1', "2: not valid JSON: the file ends too early"),
        ('{\n// note\n"a": 1}', "2: not valid JSON: JSON has no comments"),
        ('{"a": 1,\n}', "1: not valid JSON: a trailing comma"),
        ('{"a"：1}', "1: not valid JSON: a full-width punctuation mark"),
        ("{'a': 1}", '1: not valid JSON: JSON strings need plain double quotes (")'),
        ("[" * 101 + "]" * 101, "1: nested deeper than the limit of 100 levels"),
    ],
)
def test_a_fault_is_named_by_its_cause(text, message):
    with pytest.raises(InputError) as caught:
        parse(text)
    assert str(caught.value) == f"a.json:{message}"


@given(VALUES, st.sampled_from([None, 0, 2]))
def test_the_scanner_agrees_with_the_parser(value, indent):
    document = parse(json.dumps({"top": value}, indent=indent))
    children = document.children(document.find("top"))
    found = [json.JSONDecoder().raw_decode(document.text, c.value)[0] for c in children]
    expected = value.values() if isinstance(value, dict) else value
    assert found == (list(expected) if isinstance(value, dict | list) else [])
    assert not list(document.repeated_members())
