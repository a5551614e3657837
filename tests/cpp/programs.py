"""C++ whose `Result()` oppflow and g++ must agree on. Each is (declarations, body)."""

PROGRAMS = {
    "integer arithmetic": (
        "",
        """
        unsigned wrapped = 0; wrapped--;
        uint8_t small = 250; small += 10;
        return N(-7 / 2) + N(-7 % 2) + N(wrapped) + N(small) + N(-1 < 1u) + N(1LL << 40 >> 38)
            + N(~0x0F & 0b111111) + N(1'000 + 010) + N((int)-2.9) + N(size_t(-1) > 0) + N('a' + 1)
            + N(sizeof(unsigned short) * sizeof(long long)) + N(true ? 1 : 1 / 0) + N((1, 2));
        """,
    ),
    "floats and limits": (
        "",
        """
        float third = 1.0f / 3;
        return N(third * 3 == 1.0f) + N(0.1f == 0.1) + N(1e3) + N(7 / 2.) + N(FLT_EPSILON * 1e7)
            + N(std::numeric_limits<int16_t>::min()) + N(INT64_MAX) + N(std::max(2, 5))
            + N(1 / std::sqrt(128));
        """,
    ),
    "strings": (
        r'const char *kRaw = R"x(a"b\n)x"; const std::string kName = "mat" "mul";',
        r"""
        std::string text = kName + '_' + kRaw;
        text += "\x41\101\t";
        return text + N(text.size()) + kName.substr(1, 2) + N(kName == "matmul") + N(kName[0])
            + N(kName.find("x") == std::string::npos) + N(!strcmp(kName.c_str(), "matmul"));
        """,
    ),
    "copies and references": (
        """
        void Grow(std::vector<int> &v, int n = 2) { while (n--) v.push_back(n); }
        void Keep(std::vector<int> v) { v.clear(); }
        void Set(int *p) { *p = 9; }
        int &Last(std::vector<int> &v) { return v.back(); }
        """,
        """
        std::vector<int> a(2, 7), b{2, 7};
        auto copy = a; auto &same = a;
        Grow(same); Keep(a); Set(&b[0]); Last(copy) = 5;
        for (auto item : b) item++;
        for (auto &item : b) item *= 2;
        return All(a) + All(b) + All(copy);
        """,
    ),
    "count and value in braces": (
        "enum Kind { A, B = 5, C };",
        """
        std::vector<Kind> repeated{3, C}, listed{B, C}, wrapped{{listed}};
        return All(repeated) + All(listed) + All(wrapped);
        """,
    ),
    "vector methods and algorithms": (
        "",
        """
        std::vector<int> v = {1, 2, 3}, w;
        v.insert(v.end(), {4, 5}); v.insert(v.begin(), 2, 0); v.insert(v.begin() + 1, 8);
        v.erase(v.begin()); v.pop_back(); v.resize(8); v.emplace_back(6);
        std::transform(v.begin(), v.end(), std::back_inserter(w), [](int n) { return n + 1; });
        std::copy(v.begin(), v.begin() + 2, w.begin()); std::fill_n(w.end() - 2, 2, 9);
        std::reverse(w.begin(), w.end()); v.insert(v.end(), w.begin(), w.begin() + 3);
        std::for_each(v.begin(), v.end(), [](int &n) { n += 10; });
        auto odd = std::find_if(v.begin(), v.end(), [](int n) { return n % 2; });
        return All(v) + All(w) + N(std::find(v.begin(), v.end(), 12) - v.begin()) + N(*odd);
        """,
    ),
    "arrays": (
        """
        constexpr int kGrid[][2] = {{1, 2}, {3}};
        const char *kNames[] = {"a", "b", "c"};
        constexpr std::array kDeduced{4, 5, 6};
        template <typename T, size_t Count> size_t Length(const T (&)[Count]) { return Count; }
        """,
        """
        std::array<int, 3> padded = {{1, 2}};
        int plain[3] = {7, 8, 9};
        return All(padded) + All(kDeduced) + All(std::vector<int>(plain, plain + 2)) + kNames[1]
            + N(kGrid[1][1]) + N(sizeof(kNames) / sizeof(kNames[0])) + N(Length(plain));
        """,
    ),
    "maps, sets and tuples": (
        """
        const std::map<std::string, std::vector<int>> kTable =
            {{"b", {2}}, {"a", {1, 1}}, {"b", {}}};
        std::tuple<int, std::string> Two() { return {1, "x"}; }
        """,
        """
        std::string text;
        for (const auto &[key, items] : kTable) text += key + All(items);
        std::map<int, int> counts; counts[3]++; counts[1] += 2; counts.emplace(3, 7);
        counts.insert(std::make_pair(2, 4));
        for (auto it = counts.begin(); it != counts.end(); ++it) text += N(it->second);
        std::unordered_map<std::string, int> hashed{{"k", 1}};
        auto [number, word] = Two();
        return text + All(std::set<int>{3, 1, 3}) + N(hashed.find("z") == hashed.end()) + word
            + N(hashed.at("k")) + N(number) + std::get<1>(Two()) + N(kTable.count("c"));
        """,
    ),
    "control flow": (
        """
        int Pick(int n) {
            int r = 0;
            switch (n) {
            default: r += 100;
            case 1: r += 1; [[fallthrough]];
            case 2: r += 2; break;
            case 3: return -1;
            }
            return r;
        }
        constexpr int Factorial(int n) { return n < 2 ? 1 : n * Factorial(n - 1); }
        """,
        """
        std::string text;
        for (size_t i = 5; i-- > 0;) {
            if (i == 4) continue; else if (!i) break;
            text += N(Pick(i));
        }
        int n = 0;
        do { n += 2; } while (n < 0);
        if (int m = n * 2; m < 9 && m > (n)) text += N(m);
        return text + N(Pick(7)) + N(Factorial(5));
        """,
    ),
    "lambdas": (
        "int Apply(const std::function<int(int)> &f) { return f(2); }",
        """
        int n = 1;
        auto all = [=] { return n; }; auto one = [n](int k) -> int { return n + k; };
        auto shared = [&](auto k) { n += k; }; auto own = [m = n * 5]() mutable { return m++; };
        shared(10); own();
        return N(all()) + N(Apply(one)) + N(n) + N(own());
        """,
    ),
    "classes": (
        """
        struct Row { int a; int b = 4; std::vector<int> c; };
        class Base {
        public:
            explicit Base(int n) : n_(n) { log = Name(); }
            Base() : Base(3) {}
            virtual ~Base() = default;
            virtual std::string Name() const { return "base"; }
            std::string Call() { return this->Name() + N(Twice()); }
            std::string log;
            static const int kLimit;
        protected:
            int Twice(int k = 2);
            int n_;
        };
        const int Base::kLimit = 6;
        int Base::Twice(int k) { return n_ * k; }
        struct Derived final : Base {
            using Base::Base;
            std::string Name() const override { return Base::Name() + "!"; }
        };
        struct Counter { int &total; Counter &Add() { total++; return *this; } };
        """,
        """
        std::vector<Row> rows = {{1}, {2, 3, {4, 5}}, {.a = 8, .c = {9}}};
        Derived derived(5); Base base;
        int total = 0; Counter{total}.Add().Add();
        return N(rows[0].b) + All(rows[1].c) + N(rows[2].b) + derived.log + derived.Call()
            + base.Call() + N(Base::kLimit) + N(total);
        """,
    ),
    "templates and overloads": (
        """
        int Which(int) { return 1; }
        int Which(double) { return 2; }
        int Which(const std::string &) { return 3; }
        template <typename T> int Which(const std::vector<T> &v) { return sizeof(T); }
        template <int Step> int Next() { static int n = 0; return n += Step; }
        template <typename T, int Count = 2>
        struct Box { std::vector<T> items = std::vector<T>(Count); };
        template <typename T> using List = std::vector<T>;
        template <typename T>
        int Wide() { if constexpr (std::is_same_v<T, long>) return 1; else return 0; }
        """,
        """
        Next<2>();
        return N(Which('a')) + N(Which(1.5f)) + N(Which("s")) + N(Which(List<int64_t>{1}))
            + N(Next<2>()) + N(Next<3>()) + All(Box<int, 3>().items) + N(Wide<int64_t>());
        """,
    ),
    "names": (
        """
        const int kSize = 1;
        namespace outer::inner { const int kEarly = kSize, kSize = 2, kLate = kSize; }
        namespace { enum class Mode : uint8_t { Off, On = kSize << 3, Next }; }
        namespace alias = outer::inner;
        typedef struct { int x; } Point;
        extern "C" { int Forward(int); }
        int Use() { return Forward(1); }
        int Forward(int n) { return n + 1; }
        """,
        """
        using namespace alias;
        using Number = decltype(::kSize);
        Number n = Point{4}.x;
        return N(kEarly) + N(kLate) + N(::kSize) + N(static_cast<int>(Mode::Next))
            + N(n) + N(Use());
        """,
    ),
    "macros": (
        r"""
        #define TEXT(x) #x
        #define EXPANDED(x) TEXT(x)
        #define JOIN(a, b) a##b
        #define SUM(first, ...) Sum({first, ##__VA_ARGS__})
        #define LEVEL 1 /* a comment
           in between */ + \
           2
        #define CALLER TEXT
        int self = 1;
        #define self (self + 1)
        int Sum(std::initializer_list<int> items) {
            int n = 0; for (int i : items) n += i; return n;
        }
        #if LEVEL == 3 && !defined(_WIN32)
        #  if 0
        what's this
        #  elif defined LEVEL
        const int kChosen = 1;
        #  endif
        #else
        const int kChosen = 2;
        #endif
        """,
        """
        return std::string(TEXT(LEVEL)) + EXPANDED(JOIN(a, 1)) + CALLER(b c) + N(JOIN(kCho, sen))
            + N(SUM(1)) + N(SUM(SUM(3, 4), (1, 2))) + N(self) + N(LEVEL * 2) + N(JOIN(, 5));
        """,
    ),
}

PRELUDE = """
template <typename T> std::string N(T number) { return std::to_string(number) + " "; }
template <typename T> std::string All(const T &items) {
    std::string text = "[";
    for (auto item : items) text += N(static_cast<int>(item));
    return text + "]";
}
"""


def source(name):
    declarations, body = PROGRAMS[name]
    return f"{declarations}\nstd::string Result() {{{body}}}\n"
