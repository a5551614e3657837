import pytest

VERSIONS = "all_version: [v1.11, v2.0, v2.1, v2.2, v2.10]\n"
F = "f(Tensor x) -> Tensor"


def plugin_with(*fields, section="official"):
    return f"{VERSIONS}{section}:\n- func: {F}\n" + "".join(f"  {field}\n" for field in fields)


@pytest.mark.parametrize(
    ("versions", "selected_for"),
    [
        ("all_version", ["2.0", "2.1", "2.2", "2.10"]),
        ("v2.1", ["2.1"]),
        ("v2.0,v2.10", ["2.0", "2.10"]),
        ("[v2.1, v2.2]", ["2.1", "2.2"]),
        ("[v2.2, newest]", ["2.2", "2.10"]),
        ("", []),
    ],
)
def test_version_sets(merge, versions, selected_for):
    plugin = plugin_with(f"op_api: {versions}")
    selected = [v for v in ("2.0", "2.1", "2.2", "2.10") if merge(plugin, torch=v).wrap_names]
    assert selected == selected_for


@pytest.mark.parametrize(
    ("fields", "rewritten"),
    [
        (["dvm: v2.1", "op_api: v2.1", "acl_op: v2.1"], {"impl_ns": "acl_op, op_api, dvm"}),
        (["acl_op: v2.2", "op_api: v2.1", "exposed: v2.2"], {"impl_ns": "op_api"}),
        (["sparse: v2.1", "exposed: v2.1"], {"sparse": "op_api", "exposed": True}),
        (["sparse: v2.1", "acl_op: v2.2"], {"sparse": "op_api", "impl_ns": ""}),
        (["acl_op: v2.1", "gen_opapi: {exec: x}", "tags: t"], {"impl_ns": "acl_op", "tags": "t"}),
    ],
)
def test_selected_entries_are_rewritten(merge, fields, rewritten):
    assert merge(plugin_with(*fields)).merged["supported"] == [{"func": F, **rewritten}]


@pytest.mark.parametrize(
    ("torch", "profile", "sections"),
    [
        ("2.0.1", "legacy", {"tocpu": ["g"], "unsupported": []}),
        ("v2.1", "current", {}),
        ("2.2.0+cpu", "current", {"quant": []}),
    ],
)
def test_sections_and_profile_follow_the_version(merge, torch, profile, sections):
    plugin = f"{VERSIONS}quant:\ntocpu:\n- {{func: g, version: all_version}}"
    registry = merge(plugin, torch=torch)
    assert (registry.profile, registry.merged) == (profile, {"backend": "NPU", **sections})


@pytest.mark.parametrize(
    ("native", "plugin", "merged"),
    [
        ("supported: [a, b]", "official: [c, a, c]", {"supported": ["a", "b", "c"]}),
        ("symint:", "symint: [a]", {"symint": ["a"]}),
        ("symint: [a]", "symint:", {"symint": ["a"]}),
        ("backend: NPU", "backend: GPU\nquant:", {"backend": "NPU", "quant": None}),
        ("x: {a: [1], b: 1}", "x: {a: [2], b: 2, c: 2}", {"x": {"a": [1, 2], "b": 1, "c": 2}}),
    ],
)
def test_folding_a_selected_plugin_file(merge, native, plugin, merged):
    assert merge(plugin, native).merged == merged


def test_legacy_drops_overridden_and_hand_registered_functions(merge):
    plugin, native = f"official: [argmax, {{func: '{F}'}}]", "supported: [view, f]"
    legacy, current = (merge(plugin, native, profile=name) for name in ("legacy", "current"))
    assert legacy.merged["supported"] == ["view", {"func": F}]
    assert current.merged["supported"] == ["view", "f", "argmax", {"func": F}]
    assert legacy.wrap_names == current.wrap_names == {"argmax": "argmax", "f": "f"}


@pytest.mark.parametrize(
    ("signature", "wrap_name"),
    [
        ("f.into(Tensor x, *, Tensor(a!) y) -> Tensor(a!)", "f_out"),
        ("f.many(*, Tensor(a!)[] ys) -> ()", "f_out"),
        ("f.out(Tensor x, *, Tensor y) -> Tensor", "f"),
        ("f_(Tensor(a!) x, *, Dimname[1]? d=None) -> Tensor(a!)", "f_"),
        ("f(Tensor(a -> *) x, Tensor(b!) y) -> (Tensor(a)[] parts, int)", "f"),
        ('f(str s=", *, Tensor(a!) y)", int[2] k=[1, 1], float e=1e-5) -> Tensor', "f"),
        ("f() -> bool", "f"),
    ],
)
def test_only_a_written_keyword_argument_makes_an_out_name(merge, signature, wrap_name):
    assert list(merge(f"custom:\n- func: {signature}").wrap_names.values()) == [wrap_name]


def test_wrap_names_by_profile(merge):
    plugin = "custom: [f.x]\nsymint: [f.x]\nautograd: [g]\ncustom_autograd: [h]"
    assert merge(plugin, profile="current").wrap_names == {"f.x": "f_symint"}
    assert merge(plugin, profile="legacy").wrap_names == {"f.x": "f", "g": "g", "h": "h"}


def test_exposed_names_are_distinct_and_sorted(merge):
    native = """
        supported: [{func: s, exposed: true}]
        custom: [{func: z.a, exposed: true}, {func: z.b, exposed: true}, {func: n, exposed: false}]
    """
    assert merge(f"custom_autograd: [{{func: '{F}', exposed: true}}]", native).exposed == ["f", "z"]


def test_the_field_filter_leaves_the_merged_file_alone(merge):
    entry = {"func": F, "tags": "t", "exposed": True}
    legacy, current = (merge(f"custom: [g, {entry}]", profile=p) for p in ("legacy", "current"))
    assert legacy.custom == {"custom": ["g", {"func": F}], "custom_autograd": []}
    assert current.custom["custom"] == ["g", {"func": F, "tags": "t"}]
    assert legacy.merged["custom"] == current.merged["custom"] == ["g", entry]
