import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oppflow.core.edits import edited
from oppflow.core.jsonedits import json_edits
from oppflow.core.jsontext import JsonDocument
from oppflow.core.rules import UNREADABLE

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | st.text('a"\\[}, 名', max_size=2),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('ab":', max_size=2), inner),
    max_leaves=12,
)
LAYOUTS = st.tuples(
    st.sampled_from([None, 0, 2, 3, "\t"]),
    st.sampled_from([(",", ":"), (", ", ": "), (" ,", " : ")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)


def changed(text, value, **options):
    return edited(text, json_edits(JsonDocument(text, "a.json", UNREADABLE), value, **options))


def laid_out(value, layout):
    indent, separators, ending = layout
    text = json.dumps(value, indent=indent, separators=separators, ensure_ascii=False)
    return f" {text}\n".replace("\n", ending).removeprefix(" " if indent else "")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"a" :1.50,  "b": "\\u0041"}', '{"a" :1.50,  "b": "B"}'),
        ('{"a": 1}', '{"a": true}'),
        ('{"a" : [ 1e3 ], "b": 2}', '{"c" : [ 1e3 ], "b": 2}'),
        ('{ "a" : 1 }', '{ "a" : 1, "b" : [1, 2] }'),
        ('{"a":1}', '{"b":{"c":2},"a":1}'),
        ('{"a": 1,  "b": 2, "c": 3 }', '{"a": 1,  "c": 3 }'),
        ("[ 1.0,2.00 , 3 ]", "[ 1.0,2.00 ]"),
        ("[\n 1\n]", "[]"),
        ('[{"n": "a" }, { "n": "b"}]', '[{ "n": "b"}, {"n": "a" }]'),
        ('[{"n": "a", "i": 0}, { "n":"b", "i":1 }]', '[{ "n":"b", "i":0 }]'),
        ('[\n\t{ "n" : [ 1 ] }\n]', '[\n\t{ "n" : [ 1 ] },\n\t{ "n" : [ 2 ] }\n]'),
        (
            '{\n "s": [1],\n "a": []\n}',
            '{\n "s": [1],\n "a": [\n  {\n   "s": [2]\n  }\n ]\n}',
        ),
        ('{"a": 1, "b": 2, "a": 3}', '{"a": 1, "b": 4, "a": 5}'),
        ('{"a": 1, "b": 2, "a": 3}', '{"b": 2}'),
    ],
)
def test_only_what_differs_is_touched(before, after):
    assert changed(before, json.loads(after)) == after


def test_repeated_members_go_when_asked():
    text = '[{"a": 1, "b": 2, "a": 1}]'
    assert changed(text, json.loads(text), drop_repeats=True) == '[{"b": 2, "a": 1}]'


@given(VALUES, VALUES, LAYOUTS)
def test_any_value_can_become_any_other(old, new, layout):
    text = laid_out([old, {"k": old}], layout)
    assert changed(text, json.loads(text)) == text
    for value in ([new, {"k": new}], [{"j": old, "k": new}, new, old], [{"j": new}]):
        assert json.dumps(json.loads(changed(text, value))) == json.dumps(value)


@given(st.lists(st.integers(0, 9), min_size=2, unique=True), st.data(), LAYOUTS)
def test_a_regular_layout_stays_regular(numbers, data, layout):
    def config(names):
        return {"op": "名", "list": [{"name": f"n{n}", "shape": [n, -2]} for n in names]}

    others = data.draw(st.lists(st.integers(0, 9), min_size=1, unique=True))
    assert changed(laid_out(config(numbers), layout), config(others)) == laid_out(
        config(others), layout
    )
