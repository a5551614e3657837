"""Definitions whose attribute depends on a rule of C++."""

import pytest

from tests.opdef.support import X, definition, read_files


def read_case(root, name):
    path = f"{name}/op_host/{name}_def.cpp"
    return read_files({path: (root / path).read_text()})


@pytest.mark.parametrize(("name", "value"), [("lazy", "1"), ("ternary", "5")])
def test_the_value_is_that_of_gcc(name, value, case):
    section = read_case(case("def-semantics"), name).section
    assert section["attr_n"]["defaultValue"] == value


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("hiding", 8, "using Y as its base X is not supported"),
        ("slicing", 8, "using Y2 as its base X2 is not supported"),
        ("later", 10, 'the best form of "g" is declared further down'),
        ("literal", 11, "cannot convert const char * to bool"),
    ],
)
def test_a_rare_form_is_refused(name, line, message, case):
    (finding,) = read_case(case("def-semantics"), name).findings
    assert (finding.rule, finding.line) == ("cpp-unreadable", line)
    assert message in finding.message


def test_stray_text_is_reported_where_it_stands(case):
    (finding,) = read_case(case("stray-text"), "a").findings
    assert finding.line == 3
    assert 'did not expect "算子"' in finding.message


@pytest.mark.parametrize("before", ["namespace ops", "class Scale", "public:", "explicit"])
def test_stray_text_before_any_part_of_a_definition_is_named(before):
    text = definition(X).replace(before, f"stray\n{before}")
    (finding,) = read_files({"a/op_host/a_def.cpp": text}).findings
    assert finding.line == text[: text.index("stray")].count("\n") + 1
    assert 'did not expect "stray"' in finding.message
