import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oppflow.core.findings import InputError
from oppflow.opinfo.reading import MAX_FINDINGS, MAX_OP_CHARACTERS, MAX_OP_LINES
from tests.opinfo.samples import AI_CORE, CPU, convert, edited, output, parsed, report


@pytest.mark.parametrize(
    "text",
    [
        "# about\n; a=b\n\n" + AI_CORE,
        AI_CORE.replace("[Blend]", "  [ Blend ]  # mixes two"),
        AI_CORE.replace("\n", " \t\n\t"),
        AI_CORE.replace("\n", "\n\n#input0.name=old\n"),
        AI_CORE.replace("=", "\u3000= "),
        AI_CORE.rstrip(),
    ],
)
def test_layout_changes_nothing(text):
    assert (output(text), report(text)) == (output(AI_CORE), [])


def test_files_joined_with_their_byte_order_marks():
    assert output(f"{AI_CORE}\ufeff{CPU}") == output(AI_CORE + CPU)


@pytest.mark.parametrize("value", ["a=b", "x, y", '"q"', "%(x)s", "a#b;c", "快", "\\", "a\u2028b"])
def test_a_value_is_kept_as_written(value):
    assert parsed(edited(AI_CORE, f"opFile.value={value}"))["Blend"]["opFile"] == {"value": value}


@pytest.mark.parametrize(("written", "value"), [("blend # v2", "blend"), (" ; none", "")])
def test_a_comment_after_a_value_is_dropped(written, value):
    text = edited(AI_CORE, f"opFile.value={written}")
    assert parsed(text)["Blend"]["opFile"]["value"] == value
    assert report(text) == ['19: inline-comment: a comment follows the value of "opFile.value"']


def test_a_default_may_look_like_a_comment():
    text = edited(AI_CORE, "attr_weight.type=str", "attr_weight.defaultValue=a ; b")
    assert parsed(text)["Blend"]["attr_weight"]["defaultValue"] == "a ; b"
    assert report(text) == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("input1.name: far", 'key and value are separated by "=", not ":"'),
        ("input1.name＝far", '"＝" is a full-width punctuation mark'),
        ("input1.name far", 'it has no "=", and a value cannot continue from the line above'),
        ("input1.name.x=far", "a key has exactly one dot, as in input0.name"),
        ("input1. name=far", "a key has a name on each side of its dot, and no spaces"),
        ("//input1.name=far", 'a comment starts with "#" or ";"'),
    ],
)
def test_an_unreadable_line_is_one_finding_that_names_the_cause(line, cause):
    [finding] = convert(AI_CORE.replace("input1.name=far", line))[1]
    assert finding.message == f'cannot read "{line}": {cause}'
    assert (finding.line, finding.op, finding.soc) == (6, "Blend", "ascend910b")
    assert finding.fatal


def test_an_unreadable_line_hides_no_other_fault():
    text = edited(AI_CORE, "output0.paramType") + "<<<<<<< HEAD\n"
    assert report(text) == [
        '19: syntax: cannot read "<<<<<<< HEAD": it is a merge conflict marker',
        "10: param-type: output0.paramType is not set",
    ]


@pytest.mark.parametrize("header", ["[Blend", "[Blend] x", "【Blend】", "[[Blend]]", "[]"])
def test_a_broken_header_still_opens_an_op(header):
    assert report(CPU + AI_CORE.replace("[Blend]", header)) == [
        f'15: syntax: cannot read "{header}": a header is [OpType]'
    ]


def test_a_lost_header_is_one_finding():
    assert report(AI_CORE.replace("[Blend]", "")) == [
        '2: syntax: "input0.name" is above the first op'
    ]


@pytest.mark.parametrize(
    ("text", "line"),
    [(AI_CORE + "input0.name=near\n", 20), (AI_CORE.replace("near", "a\ninput0.name=b"), 3)],
)
def test_a_repeated_key_names_both_lines(text, line):
    finding = convert(text)[1][0]
    assert (finding.rule, finding.line, finding.see.line) == ("duplicate-key", line, 2)


def test_nothing_is_not_a_success():
    assert report("") == report("# soon\n") == ["1: no-ops: the file declares no op"]
    assert report("[Blend]\n" + CPU) == ['1: empty-op: "Blend" has no keys']


@pytest.mark.parametrize("body", ["\n" * MAX_OP_LINES, "a.b=" + "," * MAX_OP_CHARACTERS], ids=len)
def test_an_enormous_op_is_refused(body):
    with pytest.raises(InputError) as refusal:
        convert(f"{CPU}[Huge]\n{body}")
    assert (refusal.value.finding.rule, refusal.value.finding.line) == ("limit-exceeded", 15)


def test_too_many_ops_are_refused(monkeypatch):
    monkeypatch.setattr("oppflow.opinfo.convert.MAX_OPS", 2)
    assert len(convert(AI_CORE + CPU)[0]) == 2
    with pytest.raises(InputError, match="more ops than the limit of 2"):
        convert(AI_CORE * 3)


def test_endless_findings_are_cut_short():
    entries, findings = convert("[Huge]\nattr.list=" + "," * 10 * MAX_FINDINGS)
    assert (entries, len(findings), findings[-1].rule) == ([], MAX_FINDINGS + 1, "limit-exceeded")


_LINES = (AI_CORE + CPU + "opInfo.engine=DNN_VM_HOST_CPU").splitlines()
_NOISE = st.text('[]=.,#; "\\\x7f01a，😀', max_size=4)
_FILES = st.lists(
    st.sampled_from(_LINES) | st.tuples(st.sampled_from(["", *_LINES]), _NOISE).map("".join),
    max_size=25,
).map(lambda lines: "\n".join(["[First]", *lines]))


@given(_FILES, st.sampled_from(["default", "reference"]))
def test_any_text_converts_alike_whether_tidy_or_not(text, profile):
    untidy = re.sub("(?m)^", " ", text)
    assert convert(text, profile=profile) == convert(untidy, profile=profile)


@given(_FILES)
def test_any_op_is_written_as_the_standard_library_would(text):
    for entry in convert(text)[0]:
        document = "{\n" + entry.text + "\n}"
        ops = json.loads(document)
        assert document == json.dumps(ops, sort_keys=True, indent=4, separators=(",", ":"))
