import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oppflow.core.findings import InputError
from oppflow.kernels.insertion import insert_key
from oppflow.kernels.reader import MAX_KERNEL_BYTES, read_kernel
from tests.kernels.samples import kernel, text


def inserted(data, key="K", mode=None):
    return insert_key(read_kernel(data, "k.json"), key, mode).apply(data)


@pytest.mark.parametrize(
    "layout",
    [
        '{\n\t"a": 1,\n\t<"simplifiedKey": "K",\n\t>"staticKey": "s"}',
        '{\r\n  <"simplifiedKey": "K",\r\n  >"staticKey" : "s"\n}',
        '{\r <"simplifiedKey": "K",\r >"staticKey": null}',
        '{"a":1,<"simplifiedKey": "K",>"staticKey":"s"}',
        '{"a": {"staticKey": 1}, <"simplifiedKey": "K",>"staticKey": "s"}',
        '{"a": "staticKey", <"simplifiedKey": "K",>"staticKey": "s"}',
        '{"a": {"staticKey": 1}, <"simplifiedKey": "K",>"static\\u004bey": "s"}',
        '{\n  <"simplifiedKey": "K",\n  >"a": {"staticKey": 1}\n}',
        '{ <"simplifiedKey": "K">}',
    ],
)
def test_the_key_goes_before_support_infos_own_static_key(layout):
    """What stands between < and > is inserted."""
    before, added, after = f'{{"binFileName": "A", "supportInfo": {layout}}}'.replace(
        ">", "<"
    ).split("<")
    assert inserted((before + after).encode()).decode() == before + added + after


def test_a_new_mode_goes_above_the_keys():
    assert (
        '\n        "simplifiedKeyMode": 0,'
        '\n        "simplifiedKey": ["A", "B"],'
        '\n        "staticKey"'
    ) in inserted(text().encode(), ("A", "B"), 0).decode()


@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-be", "utf-32"]),
    indent=st.sampled_from([None, 0, 1, 4, "\t"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    note=st.sampled_from(["", "算子说明", '"staticKey":', "a\\", {"staticKey": "x"}]),
    static_key=st.sampled_from(["k", ...]),
)
def test_any_layout_and_encoding_only_gains_the_key(encoding, indent, ending, note, static_key):
    value = {"note": note} | kernel(staticKey=static_key)
    source = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", ending)
    result = inserted(source.encode(encoding), "K", 1).decode(encoding)
    value["supportInfo"] |= {"simplifiedKey": "K", "simplifiedKeyMode": 1}
    assert json.loads(result) == value
    start, end = result.index('"simplifiedKeyMode"'), result.index('"K",') + 4
    assert result[:start] + result[end:].lstrip() == source


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_the_mark_and_the_byte_order_are_kept(encoding):
    expected = "\ufeff" + inserted(text().encode(), "K", 1).decode()
    assert inserted(f"\ufeff{text()}".encode(encoding), "K", 1) == expected.encode(encoding)


@pytest.mark.parametrize("source", ["null", "[1]", '"binFileName"', '{"binList": []}'])
def test_other_json_is_no_kernel(source):
    assert read_kernel(source.encode(), "k.json") is None


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("", "k.json:1: not valid JSON: the file is empty"),
        (text()[:-2], "k.json:31: not valid JSON: the file ends too early"),
        (
            text(inputs=[{"dtype": 1}]),
            "k.json:9: supportInfo.inputs[0].dtype has the wrong type: "
            "expected str or null, got int",
        ),
        (text(7), "k.json:2: binFileName has the wrong type: expected str, got int"),
        (
            text(attrs="@").replace('"@"', '[{"value":' + "[" * 5000 + "]" * 5000 + "}]"),
            "k.json:1: nested deeper than the limit of 100 levels",
        ),
        (
            " " * MAX_KERNEL_BYTES + text(),
            "k.json: larger than the limit of 16 MiB for a kernel's JSON",
        ),
    ],
    ids=["empty", "cut", "dtype", "name", "deep", "large"],
)
def test_a_broken_file_says_where_and_why(source, expected):
    with pytest.raises(InputError) as raised:
        read_kernel(source.encode(), "k.json")
    assert str(raised.value) == expected


@pytest.mark.parametrize("number", ["1e999", "9" * 5000], ids=["float", "integer"])
def test_a_number_that_no_parser_could_read_back_is_refused(number):
    with pytest.raises(InputError, match="not valid JSON"):
        read_kernel(text().replace("-2", number).encode(), "k.json")
