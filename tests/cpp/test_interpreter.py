import random
import shutil
import subprocess

import pytest

from oppflow.core.findings import InputError
from tests.cpp.programs import PRELUDE, PROGRAMS, source
from tests.cpp.support import mutated, result_of

HEADERS = """algorithm array cfloat cmath cstdint cstdio cstring functional limits map set string
    tuple unordered_map vector"""


@pytest.fixture(scope="module")
def compiled_results(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("g++ is absent")
    folder = tmp_path_factory.mktemp("programs")
    text = "".join(f"#include <{header}>\n" for header in HEADERS.split()) + PRELUDE
    # The program about names needs the global namespace, and the one about macros comes last.
    spaces = {name: "" if name == "names" else f"p{n}" for n, name in enumerate(PROGRAMS)}
    for name, space in spaces.items():
        text += f"namespace {space} {{\n{source(name)}}}\n" if space else source(name)
    calls = "".join(f"puts({space}::Result().c_str());" for space in spaces.values())
    (folder / "all.cpp").write_text(f"{text}int main() {{ {calls} }}\n")
    subprocess.run(["g++", "-std=gnu++17", "-w", "all.cpp"], cwd=folder, check=True)
    printed = subprocess.check_output([folder / "a.out"], text=True)
    return dict(zip(PROGRAMS, printed.splitlines(), strict=True))


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_give_what_gcc_gives(name, compiled_results):
    assert result_of(PRELUDE + source(name)) == compiled_results[name]


def failure(text):
    with pytest.raises(InputError) as caught:
        result_of(text)
    return caught.value.finding


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("return kAbsent;", '"kAbsent" is not declared'),
        ("return std::vectr<int>();", '"std::vectr" is not known; did you mean "vector"?'),
        ("return 1 / 0;", "division by zero"),
        ("return 2147483647 + 1;", "the result overflows int"),
        ("return std::vector<int>{1}[1];", "index 1 is outside a container of 1"),
        ('return std::map<std::string, int>().at("k");', 'the map has no key "k"'),
        ('int n = "text";', "cannot convert const char * to int"),
        (
            "std::vector<int> a{1}, b = std::move(a); return a.size();",
            "this std::vector<int> is used after std::move",
        ),
        ("throw 1;", "the code throws an exception here"),
        ("auto p = new int;", '"new" is not supported'),
        ("int n = 1 int m;", 'expected ";", found "int"'),
        ("INT_MAX = 1;", "this cannot be assigned to"),
        ("return Elsewhere();", '"Elsewhere" has no body in this file or its includes'),
        ("return kElsewhere;", '"kElsewhere" is defined in another file'),
        (
            "for (int n : std::unordered_set<int>{1, 2}) {}",
            "the order of an unordered container depends on the compiler",
        ),
    ],
)
def test_what_cannot_be_evaluated_is_reported_at_its_line(statement, message):
    text = f"int Elsewhere(); extern const int kElsewhere;\nint Result() {{\n{statement}\n}}"
    finding = failure(text)
    assert (finding.rule, finding.line, finding.message) == ("cpp-unreadable", 3, message)


@pytest.mark.parametrize(
    ("declaration", "use", "message"),
    [
        (
            "template <class... T> int F(T... t) { return 1; } int F(int) { return 2; }",
            "F(1L)",
            'parameter packs ("...") are not supported',
        ),
        (
            "template <class T> int F() { return 1; } template <> int F<int>() { return 2; }",
            "F<int>()",
            "template specialisations are not supported",
        ),
        ("struct S { int n; ~S() { n++; } };", "S{}.n", "destructors are not supported"),
        (
            "struct S { int n; S(const S &) : n(2) {} S() {} };",
            "S(S()).n",
            "user-defined copying is not supported",
        ),
        (
            "struct S { int n; S &operator=(const S &) { n = 2; return *this; } };",
            "(S{} = S{}).n",
            "user-defined copying is not supported",
        ),
        (
            "extern const int a; const int b = a; const int a = b;",
            "a",
            "this is defined in terms of itself",
        ),
    ],
)
def test_an_unsupported_declaration_matters_only_when_used(declaration, use, message):
    assert result_of(f"{declaration}\nint Result() {{ return 7; }}") == 7
    finding = failure(f"{declaration}\nint Result() {{ return {use}; }}")
    assert (finding.line, finding.message) == (1, message)


@pytest.mark.parametrize(
    ("overload", "use", "sign"),
    [
        ("int operator|(E a, E b) { return 9; }", "A | B", "|"),
        ("using F = E; int operator-(F a) { return 9; }", "-A", "-"),
        ("template <class T> bool operator<(T a, E b) { return false; }", "A < B", "<"),
    ],
)
def test_an_enums_own_operator_is_not_taken_for_the_built_in_one(overload, use, sign):
    finding = failure(f"enum E {{ A, B }}; {overload}\nint Result() {{ return {use}; }}")
    message = f'"operator{sign}" is overloaded for E, which is not supported'
    assert (finding.line, finding.message) == (2, message)


def test_other_types_operators_leave_an_enum_alone():
    text = """enum E { A, B };
    struct S { S &operator=(const S &) = default; bool operator==(E) const { return false; } };
    bool operator==(const S &, const S &) { return false; }
    template <class T> bool operator==(const Box<T> &, const Box<T> &) { return false; }
    int Result() { S a, b; a = b; return B == B; }"""
    assert result_of(text) == 1


def test_a_vector_can_be_refilled_after_a_move():
    text = """int Result() {
        std::vector<int> a{1, 2}, b = std::move(a);
        a.assign(2, 0);
        std::generate(a.begin(), a.end(), [n = 4]() mutable { return ++n; });
        std::copy_n(b.begin(), 1, std::back_inserter(a));
        return a[0] * 100 + a[1] * 10 + a.back();
    }"""
    assert result_of(text) == 561


def test_functions_that_are_not_called_are_not_parsed():
    text = """
    IMPL_OP(Scale).Tiling(Run).Parse<Info>(Prepare);
    BEGIN_DATA(D) FIELD(int, n); END_DATA
    static ge::graphStatus Run(gert::Context *context) { goto @ ## ; }
    bool operator==(const A &a, const A &b) { return true; }
    __aicore__ inline int Result() { return 7; }
    """
    assert result_of(text) == 7


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("for (;;) {}", "evaluation takes more than 1,000,000 steps"),
        ("return Result();", "calls nest more than 32 deep"),
        ("std::vector<int> v(1LL << 40);", "a container or string has more than 100,000 items"),
        (
            'std::string s = "x"; for (;;) s += s;',
            "a container or string has more than 100,000 items",
        ),
        (
            "std::vector<std::vector<int>> v(90000, std::vector<int>(90000));",
            "evaluation takes more than 1,000,000 steps",
        ),
        (f"return {'(' * 500}1{')' * 500};", "the code nests more than 64 deep"),
        (f"return 1{' + 1' * 5000};", "the code nests too deeply to evaluate"),
        (f"return {'std::a<' * 40}1{' + 1>' * 40};", "the code is too ambiguous to parse"),
    ],
    ids=range(8),
)
def test_limits(body, message):
    finding = failure(f"int Result() {{ {body} }}")
    assert (finding.rule, finding.message) == ("limit-exceeded", message)


def test_damaged_programs_give_a_result_or_a_finding():
    rng, rules = random.Random(1), set()
    for name in list(PROGRAMS) * 10:
        try:
            result_of(PRELUDE + mutated(source(name), rng))
        except InputError as error:
            rules.add(error.finding.rule)
    assert {"cpp-unreadable"} <= rules <= {"cpp-unreadable", "limit-exceeded"}
