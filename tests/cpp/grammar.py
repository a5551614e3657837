"""Random C++ programs that are valid and free of undefined behaviour.

A form is `declarations ==> body` of a function that returns a number. Its holes are:

    $e      a number from -96 to 96: a literal, an operation, or a call of another form
    $k      a digit from 1 to 9
    $A, $B  two different integer types; $N is any arithmetic type
    @       a suffix that keeps the names of this use apart
    «a¦b»   one of the alternatives
"""

import re

PRELUDE = "int F(long long n) { return n % 97; }\n"

INTEGERS = [
    *("char", "int8_t", "uint8_t", "short", "uint16_t", "int", "unsigned", "long", "size_t"),
    *("long long", "unsigned long long"),
]

COMMON = """
==> $A a = $e; $B b = $e; a «+=¦-=¦^=¦|=¦&=» b; return a «/¦%¦>>» $k;
==> $A a = $e; $B b = $e; return ($e > 0 ? a : b) / $k + sizeof(a + b);
==> return ($e > 0 ? $k : «2.5¦2.5f¦2u¦'a'¦true») / 2 * 10;
$N g@() { return $k; } ==> std::vector<$N> v{1};
    return ($e > 0 ? $k : «g@()¦v[0]¦v.size()») / 2 * 9;
==> float x = $e / «3.0f¦7.0»; double y = x * 0.1«f¦»; return y * 1e9 + (x == $k / 3.0);
==> return (long long)(float)((1LL << 60) + (1LL << 36) + «0¦1¦-1») >> 30;
==> return (UINT8_MAX + UINT16_MAX - 70000) / $k + std::max<$A>($e, $e) % 50 + sizeof(INT8_MAX);
int g@($A) { return 1; } int g@($B) { return 2; } template <class T> int g@(T) { return 3; }
    ==> return g@(($N)$k) * 10 + g@($k«¦u¦L¦LL¦ULL¦.0»);
int g@(«bool¦const char *») { return 1; } int g@(const std::string &) { return 2; }
    ==> std::string s = "a"; return g@(«"x"¦s¦s.c_str()¦s + "b"»);
template <class T> int g@(T, T) { return 1; } int g@(double, double) { return 2; }
    ==> return g@($A@(1), «$A@(2)¦$B@(2)»);
template <class T> int g@() { static int n = 0; if constexpr (std::is_same_v<T, $A>) n += 5;
    return ++n; }
    ==> g@<$A>(); g@<$B>(); return g@<$N>();
namespace a@ { struct S {}; } namespace b@ { struct S {}; }
    template <class T> int g@() { static int n = 0; return ++n; }
    ==> g@<a@::S>(); return g@<«a¦b»@::S>();
int g@() { return $k; } namespace n@ { int h() { return g@(); } int g@() { return 10; } }
    ==> return n@::h();
int a@ = $e; int b@ = a@ + $k; const int c@ = «a@¦b@++¦++a@»; ==> a@ = $e;
    return a@ + b@ * 3 «+ c@¦»;
int a@ = $k; struct S@ { «static int n;¦static int n; int m;» }; int S@::n = a@++; ==> return a@;
int a@ = $k; struct S@ { inline static int n = a@++; }; ==> return a@;
struct X@ { «virtual¦» int v() { return 1; } int w() { return v(); } int n; X@() { n = v(); } };
    struct Y@ : X@ { int v(«¦¦int = 0») { return 2; } int u() { return v(); } };
    struct Z@ : Y@ { int v() { return 3; } }; ==> «Y¦Z»@ y;
    return y.n + 4 * y.«v¦w»() + 16 * y.«w¦v¦X@::v»();
struct S@ { int a = $e; int b = a + $k; $A c; S@(int n) : c(b + n)«, a(n)¦, b(a * n)¦» {} };
    ==> S@ s($e); return s.c + s.b;
struct S@ { $A a; int b = $k; }; ==> S@ s{1}; «int &¦int »r = s.b; «auto¦auto &»  t = s;
    t = S@{2, $e}; return r + s.a;
==> int a[3] = {$e, $e}; «auto¦auto &¦int *» p = a; p[«0¦2»] = $e; return a[0] + a[2];
==> «static¦» int n = $k; auto f = [«=¦&»]() mutable { return n++; }; «auto¦auto &» g = f; n += 9;
    g(); return f() + n;
int k@ = $k; ==> auto f = [«&¦=»] { return k@; }; int k@ = $e; return f() + k@;
==> auto f = [](auto) { static int n = 0; return ++n; }; f($A@(1)); return f(($N)1);
==> std::function<$N($A)> f = [](double x) { return x > 0 ? 2.5 : 7.5; }; return f($e) * 2;
==> std::vector<«int¦bool¦$A»> v(3, 1); «auto¦auto &» w = v; for («auto¦auto &&» x : w) x = 0;
    w.push_back($e); return v[0] + v.size();
==> std::map<$A, int> m; m[$e] = 1; m[$e] += 2; m.emplace($e, 3); int r = 0;
    for (auto «&¦»[k, v] : m) r = r * 4 + v++; return r + m.begin()->second;
==> std::pair<int, $A> p{$e, 1}; auto «&¦»[a, b] = p; p = {$e, 2}; return a + b;
==> std::string s = "«\\x41¦\\x041¦\\101¦\\e¦\\u00e9¦\\U000000e9¦\\?»" "b"; s += «'c'¦"de"»;
    return s[0] + s.size() * 7 + (s < "B") + (s.compare("Ab") > 0);
==> int r = 0; switch ($e & 3) { case 0: r += 1; «break;¦» default: r += 2; «break;¦»
    case 2: r += $e; } return r;
==> int r = 0; for ($A i = 0; i < $k; i++) { if (i == $k) «break¦continue»; r += $e; } return r;
enum «class¦» E@ «: uint8_t¦: long¦» { A@ = $k, B@, C@ = (int)B@ * 2 };
    ==> return (int)E@::C@ + sizeof(E@);
int n@ = 0; int g@() { return ++n@; } ==> std::vector<int> v{g@(), g@(), n@};
    return v[0] * 9 + v[1] + v[2];
"""

RARE = """
int g@(long) { return 1; } int h@() { return g@(0); } int g@(int) { return 2; } ==> return h@();
int g@(long) { return 1; } int g@(int); int h@() { return g@(0); } int g@(int) { return 2; }
    ==> return h@();
namespace a@ { enum E { X }; int g(E) { return 1; } } namespace b@ { int g(int) { return 2; }
    int h() { return g(a@::X); } } ==> return b@::h();
namespace a@ { int g@(int) { return 1; } } «using namespace a@;¦using a@::g@;»
    int g@(long) { return 2; } ==> return g@($k«L¦»);
namespace a@ { int k = 1; } namespace b@ { int k = 2; int h() { using namespace a@; return k; } }
    ==> return b@::h();
struct S@ { friend int g@(S@) { return 1; } }; template <class T> int g@(T) { return 2; }
    ==> return g@(S@{});
int k@ = 1; struct B@ { int k@ = 2; }; template <class T> struct D@ : T { int h() { return k@; } };
    ==> return D@<B@>().h();
struct X@ { «virtual¦» int v() { return 1; } }; struct Y@ : X@ { int v() { return 2; } };
    ==> Y@ y; «X@ x = y; return x.v();¦X@ &x = y; return x.v();¦X@ *x = &y; return x->v();»
struct X@ { virtual int v(int n = 1) { return n; } int w() { return v(); } };
    struct Y@ : X@ { int v(int n = 2) { return n; } }; ==> return Y@().w();
struct X@ { int v(int) { return 1; } }; struct Y@ : X@ { using X@::v; int v(long) { return 2; } };
    ==> return Y@().v($e);
struct X@ { int n; X@(int) : n(1) {} }; struct Y@ : X@ { using X@::X@; Y@(double) : X@(0) { n = 2;
    } }; ==> return Y@($e).n;
struct X@ { int a; }; struct Y@ : X@ { int b; }; ==> return Y@{$k}.b;
struct S@ { int a : 5; int b; }; ==> return S@{$k}.b;
struct S@ { int n; explicit S@(int) : n(1) {} S@(long) : n(2) {} }; ==> S@ s = $e; return s.n;
int g@(int &) { return 1; } int g@(long) { return 2; } ==> const int n = 1; return g@(«n¦$e»);
int g@(int *) { return 1; } int g@(bool) { return 2; } ==> «int¦long» n = 0; return g@(&n);
enum E@ : uint8_t { A@ }; int g@(uint8_t) { return 1; } int g@(int) { return 2; } ==> return g@(A@);
enum E@ { A@, B@ }; bool operator<(E@ a, E@ b) { return int(a) > int(b); }
    ==> std::set<E@> s{A@, B@}; return *s.begin() + (A@ < B@);
enum E@ { A@, B@ }; E@ &operator++(E@ &e) { return e = A@; } ==> E@ e = A@; ++e; return e;
enum __attribute__((packed)) E@ { A@ }; ==> return sizeof(E@);
int a@ = 1; int g@() { «delete new int;¦try {} catch (...) {}¦std::abs(1);» return a@ = 2; }
    int b@ = «g@()¦(delete new int, g@())»; ==> return a@;
int a@ = 1; __attribute__((constructor)) void g@() { a@ = 2; } ==> return a@;
extern int b@; int a@ = b@; int g@() { static int n = 0; return ++n; } int b@ = g@(); ==> return a@;
int a@ = 0; struct S@ { ~S@(); }; S@::~S@() { a@++; } ==> { S@ s; } return a@;
struct S@ { int n = 1; S@() {} S@(const S@ &, int k = 2) : n(k) {} }; ==> S@ s; S@ t = s;
    return t.n;
template <class T> struct S@ { int v() { return 1; } }; template <> int S@<int>::v() { return 2; }
    ==> return S@<int>().v();
int n@ = 0; int g@() { return ++n@; } int h@(int a, int b) { return a * 9 + b; }
    ==> return «h@(g@(), g@())¦h@(n@, g@())¦n@ + g@()»;
==> int n = $e; std::vector<int> v{n, ++n}; return v[0];
==> int n = 1; «using R = int &; R¦int &q = n; decltype(q)» r = n; r = 2; return n;
==> int n = 1; std::pair<int &, int> p{n, 0}; p.first = 2; return n;
==> int n = 1;
    return «sizeof(n++) + n¦sizeof("abc")¦sizeof(long double)¦(0.1L == 0.1)¦sizeof(n + 1L)»;
==> return std::string("a\\0b").size();
==> std::string s = "abc", t = std::move(s); return s.size();
==> std::map<int, int> m{{1, 1}, {5, 5}}; int r = 0; for (auto &[k, v] : m) { r += k; m[3] = 0; }
    return r;
int a@ = $k; ==> extern int a@; return a@;
==> try { throw $k; } catch (int n) { return n; }
==> int n = 1; goto end; n = 2; end: return n;
"""


def _forms(text):
    return [form.split("==>") for form in re.split(r"\n(?! )", text.strip())]


class Program:
    def __init__(self, rng):
        self._rng, self._declarations, self._uses = rng, [], 0
        self.is_common = True
        """Whether it has only forms that oppflow is meant to read."""
        result = self._call(depth=2)
        self.text = "".join(self._declarations) + f"int Result() {{ return {result}; }}\n"

    def _number(self, depth):
        rng = self._rng
        if not depth or rng.random() < 0.4:
            return f"({rng.randint(-96, 96)})"
        if rng.random() < 0.5:
            return self._call(depth - 1)
        left, right = (f"({rng.choice(INTEGERS)})F({self._number(depth - 1)})" for _ in "lr")
        sign = rng.choice(["+", "-", "&", "|", "^", "<", ">=", "==", "&&", "||"])
        return f"F({left} {sign} {right})"

    def _call(self, depth):
        rng = self._rng
        is_rare = rng.random() < 0.12
        self.is_common &= not is_rare
        declarations, body = rng.choice(_forms(RARE if is_rare else COMMON))
        self._uses += 1
        suffix = f"_{self._uses}"
        a, b = rng.sample(INTEGERS, 2)
        text = f"using A@_t = {a}; using B@_t = {b};\n{declarations}\nlong long f@() {{{body} }}\n"
        text = re.sub("«(.*?)»", lambda match: rng.choice(match[1].split("¦")), text)
        text = re.sub(r"\$([AB])@", r"\1@_t", text).replace("@", suffix)
        holes = {
            "e": lambda: self._number(depth),
            "k": lambda: str(rng.randint(1, 9)),
            "A": lambda: a,
            "B": lambda: b,
            "N": lambda: rng.choice([*INTEGERS, "bool", "float", "double"]),
        }
        text = re.sub(r"\$(\w)", lambda match: holes[match[1]](), text)
        self._declarations.append(text)
        return f"F(f{suffix}())"
