import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oppflow.core.findings import UsageError
from oppflow.pipeline.config import Config, VendorConfig, load_config
from tests.samples import INI, OP_INFO, broken_ini, definition, ini, last_run, rules_of

WARNED = ini("A", extra="opfile.value=a\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("out: a\nvendor: []", '2: unknown setting "vendor"; did you mean "vendors"?'),
        (
            "vendors:\n- root: a\n  exlude: []",
            '3: unknown setting "exlude"; did you mean "exclude"?',
        ),
        ("vendors:\n- name: a", "2: vendors: needs the setting root"),
        ("profile: lax", "1: profile: invalid value 'lax'; choose from default, reference, strict"),
        ("keep_runs: 0", "1: keep_runs: expected int >= 1"),
        ("format_version: 2", "1: this oppflow reads format_version 1; upgrade it"),
        ("format_version: '1'", "1: format_version: expected int, got str"),
        ("vendors:\n- {root: a, name: x}\n- {root: b, name: x}", '3: two vendors are named "x"'),
        ("vendors:\n- {root: a, name: ../x}", '2: the name "../x" is not a single folder name'),
        (
            "rules:\n  unknown-kye: off",
            '2: there is no rule "unknown-kye"; did you mean "unknown-key"',
        ),
        ("rules: {unreadable: off}", "1: unreadable means that something was not built"),
        ("out: a\nout: b", "2: "),
        ("- a", "1: the configuration: expected mapping, got list"),
    ],
)
def test_a_faulty_configuration_is_refused_at_its_line(build, project, text, message):
    project({"oppflow.yaml": text}, ".")
    result = build()
    assert result.status == 2
    assert result.err.startswith(f"oppflow: oppflow.yaml:{message}")


NAMES = st.sampled_from(Config.__struct_fields__ + VendorConfig.__struct_fields__)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(NAMES, values, max_size=2),
)


@given(name=NAMES, value=VALUES, in_vendor=st.booleans())
def test_any_setting_is_read_or_refused_by_place(tmp_path_factory, name, value, in_vendor):
    path = tmp_path_factory.getbasetemp() / "random.yaml"
    settings = {"vendors": [{"root": "a", name: value}]} if in_vendor else {name: value}
    path.write_text(json.dumps(settings))
    try:
        outcome = load_config(str(path))
    except UsageError as error:
        outcome = str(error)
    assert isinstance(outcome, Config) or outcome.startswith(f"{path}:1: ")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_paths_start_at_the_configurations_folder(oppflow, project, encoding):
    config = "# 配置\r\nout: ../built\r\nvendors: [{root: ../源 码, name: v}]\r\n".encode(encoding)
    root = project({"etc/c.yaml": config, f"源 码/{INI}a.ini": ini("A")})
    assert oppflow("build", "--direct", "-c", root / "etc/c.yaml").status == 0
    assert (root / "built/vendors/v" / OP_INFO).exists()


@pytest.mark.parametrize(
    ("shared", "own", "flags", "severities"),
    [
        ("", "", [], ["warning"]),
        ("profile: strict", "", [], ["error"]),
        ("profile: strict", "profile: default", [], ["warning"]),
        ("", "profile: default", ["--profile", "strict"], ["error"]),
        ("rules: {unknown-key: error}", "rules: {unknown-key: off}", [], []),
        ("profile: strict", "rules: {unknown-key: info}", [], ["info"]),
    ],
)
def test_flags_beat_the_vendor_which_beats_the_top(
    build, project, out, shared, own, flags, severities
):
    config = f"{shared}\nvendors:\n- root: v\n  {own}\n"
    project({"oppflow.yaml": config, f"v/{INI}a.ini": WARNED}, ".")
    assert build(*flags).status == int("error" in severities)
    assert [f["severity"] for f in last_run(out)["vendors"][0]["findings"]] == severities


def test_one_bad_vendor_stops_no_other(build, project, out):
    config = "vendors: [{root: gone, name: a}, {root: bad, name: b}, {root: good, name: c}]"
    files = {f"bad/{INI}a.ini": broken_ini("A"), f"good/{INI}a.ini": ini("A")}
    project(files | {"oppflow.yaml": config}, ".")
    assert build().status == 1
    assert list(map(rules_of, last_run(out)["vendors"])) == [["no-inputs"], ["param-type"], []]
    assert (out / "vendors/config.ini").read_text() == "load_priority=c\n"


def test_a_required_op_must_be_declared_for_its_soc(build, project):
    config = "vendors: [{root: v, required_ops: {ascend910b: [A], ascend310p: [A]}}]"
    project({"oppflow.yaml": config, f"v/{INI}a.ini": ini("A")}, ".")
    result = build()
    assert result.status == 1
    assert result.out.count("required-op-missing") == 1
    assert '"A" is required for "ascend310p"' in result.out


def test_the_switches_of_op_build_reach_the_definitions(build, project, out):
    config = "vendors: [{root: v, name: v, compute_units: [ascend310p], source_package: false}]"
    project({"oppflow.yaml": config, "v/op_host/a_def.cpp": definition("A")}, ".")
    assert build().status == 0
    (written,) = out.glob("vendors/v/op_impl/**/*.json")
    assert written.name == "aic-ascend310p-ops-info.json"
    assert "static_false,dynamic_false" in written.read_text()
