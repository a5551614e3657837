import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oppflow.registry.api import RegistryError
from oppflow.registry.signature import has_out_argument

VERSIONS = "all_version: [v2.0, v2.1]\n"
ENTRY = "- func: f() -> ()\n"


def summary(findings):
    return [(f.rule.removeprefix("registry-"), f.line, f.message) for f in findings]


@pytest.mark.parametrize(
    ("plugin", "rule", "line", "message"),
    [
        ("# nothing\n", "malformed", 1, "the file is empty"),
        ("- f", "malformed", 1, "the file must map section names to lists"),
        ("custom: []\nofficial: f", "malformed", 2, 'the section "official" must be a list'),
        (f"custom:\n{ENTRY}  func: g", "invalid-yaml", 3, 'the key "func" is repeated'),
        (
            "custom:\n- g\n- fun: f",
            "malformed",
            3,
            'an entry must be a name, or a mapping whose "func" is text',
        ),
        (
            "custom:\n- func: f",
            "malformed",
            2,
            'the signature of "f" is malformed: expected "name(arguments) -> results"',
        ),
        (
            "custom:\n- func: f(Tensor x, int) -> Tensor",
            "malformed",
            2,
            'the signature of "f" is malformed: '
            'expected "Type name" and then "," or ")" at "int) -> Tensor"',
        ),
        (
            "custom:\n- func: f(Tensor x)",
            "malformed",
            2,
            'the signature of "f" is malformed: expected "-> results" at the end',
        ),
        (
            "extra: {a: 1}",
            "malformed",
            1,
            '"extra" does not have the form that it has in the native file',
        ),
        ("all_version: [v2.10]", "bad-version", 1, 'torch v2.1 is not in all_version: "v2.10"'),
        ("all_version: v2.1", "bad-version", 1, "all_version must be a list of versions"),
        (
            f"{VERSIONS}custom:\n{ENTRY}  op_api: [v2.1, v2.0]",
            "bad-version",
            3,
            'op_api of "f" runs from "v2.1" to "v2.0", not a span of all_version',
        ),
        (
            f"{VERSIONS}custom:\n{ENTRY}  op_api: 2.1",
            "bad-version",
            3,
            'op_api of "f" is "2.1", which is not a set of versions',
        ),
    ],
)
def test_errors(merge, plugin, rule, line, message):
    with pytest.raises(RegistryError) as raised:
        merge(plugin, native="extra: [a]")
    assert summary(raised.value.findings) == [(rule, line, message)]


def test_both_files_are_reported_in_one_run(merge):
    with pytest.raises(RegistryError) as raised:
        merge("custom: 1\nofficial: 2", native="")
    assert str(raised.value).splitlines() == [
        "native.yaml:1: the file is empty",
        'plugin.yaml:1: the section "custom" must be a list',
        'plugin.yaml:2: the section "official" must be a list',
    ]


@pytest.mark.parametrize(
    ("sections", "rule", "line", "message"),
    [
        (
            f"official:\n{ENTRY}  op_api: all_version\n{ENTRY}  acl_op: v2.0",
            "duplicate-function",
            5,
            '"f" is in "official" twice',
        ),
        (
            f"official:\n{ENTRY}  op_api: v2.0\ntocpu:\n- {{func: f, version: v2.0}}",
            "implemented-and-listed",
            6,
            '"f" is in "tocpu" and also in "official"',
        ),
        (
            f"official:\n{ENTRY}  opapi: v2.0",
            "never-selected",
            3,
            '"f" has none of acl_op, op_api and sparse',
        ),
        (
            f"official:\n{ENTRY}  op_api: v2.0 v2.1",
            "never-selected",
            3,
            'op_api of "f" names "v2.0 v2.1", which is not in all_version',
        ),
        (
            f"offical:\n{ENTRY}",
            "never-selected",
            2,
            'the section "offical" is not one that is selected',
        ),
    ],
)
def test_warnings(merge, sections, rule, line, message):
    assert summary(merge(VERSIONS + sections, torch="2.0").warnings) == [(rule, line, message)]


def test_entries_for_different_versions_do_not_contradict(merge):
    official = f"official:\n{ENTRY}  op_api: v2.0\n{ENTRY}  acl_op: v2.1\n"
    plugin = f"{VERSIONS}{official}tocpu:\n- {{func: f, version: v2.1}}"
    assert merge(plugin, torch="2.0").warnings == []


@pytest.mark.parametrize("options", [{"torch": "latest"}, {"profile": "newest"}])
def test_bad_arguments(merge, options):
    with pytest.raises(ValueError, match=r"latest|newest"):
        merge("custom: []", **options)


@given(st.lists(st.sampled_from([*"(),*[]=\"' ", "Tensor x", "Tensor(a!) y", ") -> ()"])))
def test_an_out_argument_needs_a_star_and_a_write(pieces):
    signature = "f(" + "".join(pieces)
    with contextlib.suppress(ValueError):
        assert not has_out_argument(signature) or "!" in signature.partition("*")[2]
