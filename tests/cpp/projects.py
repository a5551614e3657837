"""Random small projects whose one number rests on includes, macros and the compiler's flags.

Every name ends in "@", which becomes the project's number, so that g++ can take many at once.
"""

import random
from typing import NamedTuple

TOOLKIT = """#include <climits>
#include <cstdint>
#include <cstdio>
#include <cmath>
#define BEGIN_TILING_DATA_DEF(name) struct name {
#define TILING_DATA_FIELD_DEF_ARR(type, count, name) type name[count]
#define END_TILING_DATA_DEF }
#define REGISTER_TILING_DATA_CLASS(op, name) int shown##op = printf("%s %zu\\n", #op, sizeof(name));
#define OP_ADD(op) op made##op(#op);
enum { OPTIONAL };
struct OpDef {
    const char *name;
    OpDef(const char *name) : name(name) {}
    OpDef &Attr(const char *) { return *this; }
    OpDef &AttrType(int) { return *this; }
    OpDef &AICore() { return *this; }
    void AddConfig(const char *) {}
    void Int(long value) { printf("%s %ld\\n", name, value); }
};
"""

SIZES = ["A@", "B@", "TILE@_H"]
SWITCHES = ["X@", "Y@", "Z@", "USE@_H"]
CONSTANTS = ["kA@", "kB@"]


class Generated(NamedTuple):
    op: str
    files: dict
    source: str
    defines: dict
    """What oppflow is told."""
    flags: list
    """What g++ is told, which is more."""


def generate(number):
    return _Generator(number).project()


class _Generator:
    def __init__(self, number):
        self.number, self.rng = number, random.Random(number)
        self.files, self.flags, self.cmake, self.defines = {}, [], [], {}
        self.undeclared = [(scope, name) for scope in ("own", "other") for name in CONSTANTS]
        self.rng.shuffle(self.undeclared)
        self.headers = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def value(self):
        return self.rng.randint(1, 40)

    def project(self):
        self.give_macros()
        source = self.tiling() if self.chance(0.6) else self.definition()
        self.files["op/op_host/CMakeLists.txt"] = "".join(f"{line}\n" for line in self.cmake)

        def numbered(text):
            return text.replace("@", str(self.number))

        return Generated(
            numbered("Op@"),
            {numbered(path): numbered(text) for path, text in self.files.items()},
            source,
            {numbered(name): value for name, value in self.defines.items()},
            [numbered(flag) for flag in self.flags],
        )

    def give_macros(self):
        for name in SIZES + SWITCHES:
            value = self.rng.choice([0, 1, 2]) if name in SWITCHES else self.value()
            ways = ["told", "told unset", "cmake", "cmake if", "unset", "unset"]
            # A default is taken to hold unless something names its macro, so no size is secret.
            way = self.rng.choice(ways + ["secret"] * (name in SWITCHES))
            command = self.rng.choice(
                [
                    f"add_definitions(-D{name}={value})",
                    f"add_compile_definitions({name}={value})",
                    f'target_compile_definitions(host PRIVATE "{name}={value}")',
                    f"target_compile_options(host PUBLIC -O2 -D{name}={value})",
                ]
            )
            if way.startswith("told"):
                self.defines[name] = str(value) if way == "told" else None
            elif way.startswith("cmake"):
                self.cmake.append(command if way == "cmake" else f"if(NEW)\n{command}\nendif()")
            if way in ("told", "cmake", "secret") or (way == "cmake if" and self.chance(0.5)):
                self.flags.append(f"-D{name}={value}")

    def body(self):
        """What stands before the number, and the number."""
        used = self.rng.sample(SIZES + CONSTANTS, self.rng.randint(1, 2))
        text = "".join(f"constexpr int {k} = {self.value()};\n" for k in CONSTANTS if k in used)
        text += self.lines(3)
        text += "".join(self.default(name) for name in used if name in SIZES)
        if self.chance(0.05):
            used.append(self.rng.choice(["PATH_MAX", "NAME_MAX", "BUFSIZ", "CHAR_BIT"]))
            text += self.default(used[-1])
        if self.chance(0.3):
            text += f"namespace own {{ constexpr int kSum@ = {used[0]} + 1; }}\n"
            used[0] = "kSum@"
        return text, " + ".join(used)

    def tiling(self):
        before = self.lines(2)
        text, size = self.body()
        text += "namespace own {\nBEGIN_TILING_DATA_DEF(Data@)\n"
        if self.chance(0.1):
            text += f"static constexpr int kA@ = {self.value()};\n"
        field = "TILING_DATA_FIELD_DEF_ARR(int8_t, {}, dims);\n".format
        if self.chance(0.2):
            text += f"{self.condition()}\n{field(size)}#else\n{field(self.value())}#endif\n"
        else:
            text += field(size)
        text += "END_TILING_DATA_DEF;\nREGISTER_TILING_DATA_CLASS(Op@, Data@)\n}\n" + self.lines(2)
        place = self.rng.choice(["op/op_host", "op/op_host", "common"])
        self.files[f"{place}/tiling@.h"] = self.guarded(text)
        self.files["op/op_host/tiling.cpp"] = f'{before}#include "../../{place}/tiling@.h"\n'
        self.files["op/op_kernel/op@.cpp"] = "void op@() { GET_TILING_DATA(data, tiling); }\n"
        return "op/op_host/tiling.cpp"

    def definition(self):
        text, value = self.body()
        self.files["op/op_host/op_def.cpp"] = (
            f"{text}namespace own {{ using namespace ops;\n"
            "class Op@ : public OpDef { public: Op@(const char *name) : OpDef(name) {\n"
            f'Attr("n").AttrType(OPTIONAL).Int({value}); AICore().AddConfig("ascend910b"); }} }};\n'
            f"OP_ADD(Op@); }}\n{self.lines(2)}"
        )
        return "op/op_host/op_def.cpp"

    def lines(self, most, depth=0):
        return "".join(self.line(depth) for _ in range(self.rng.randint(0, most)))

    def line(self, depth):
        name = self.rng.choice(SIZES + SWITCHES[:1])
        kinds = ["define", "define", "undef", "default", "constant", "push"]
        match self.rng.choice(kinds + ["if", "if", "include", "include", "rare"] * (depth < 3)):
            case "define":
                return f"#undef {name}\n#define {name} {self.value()}\n"
            case "undef":
                return f"#undef {name}\n"
            case "default" if name in SIZES:
                return self.default(name)
            case "constant" if self.undeclared:
                scope, constant = self.undeclared.pop()
                return f"namespace {scope} {{ constexpr int {constant} = {self.value()}; }}\n"
            case "push":
                inner = f"#undef {name}\n#define {name} {self.value()}\n{self.lines(1, depth + 1)}"
                return f'#pragma push_macro("{name}")\n{inner}#pragma pop_macro("{name}")\n'
            case "if":
                arms = [self.condition(), *self.rng.choice([[], ["#else"], ["#elif Y@", "#else"]])]
                return "".join(f"{arm}\n{self.lines(2, depth + 1)}" for arm in arms) + "#endif\n"
            case "include":
                return self.include(depth + 1)
            case "rare":
                return self.rare(name)
        return ""

    def rare(self, name):
        define = f"#undef {name}\n#define {name} {self.value()}\n"
        match self.rng.choice(["some of three", "pragma", "self", "next"]):
            case "some of three":
                self.headers += 1
                marks = [f"SAW{self.headers}_{switch}" for switch in SWITCHES[:3]]
                text = "".join(
                    f"#ifdef {switch}\n#define {mark} 1\n#else\n#define {mark} 0\n#endif\n"
                    for switch, mark in zip(SWITCHES, marks, strict=False)
                )
                return f"{text}#if {' + '.join(marks)} == 2\n{define}#endif\n"
            case "pragma":
                return f'_Pragma("push_macro(\\"{name}\\")")\n{define}#pragma pop_macro("{name}")\n'
            case "self":
                self.headers += 1
                file, mark = f"again{self.headers}_@.h", f"AGAIN{self.headers}_@"
                self.files[f"op/op_host/{file}"] = (
                    f'#ifndef {mark}\n#define {mark}\n#include "{file}"\n#else\n{define}#endif\n'
                )
                self.flags.append("-Ip@/op/op_host")
                return f'#include "{file}"\n'
        self.headers += 1
        file = f"next{self.headers}_@.h"
        self.files[f"first/{file}"] = f"#include_next <{file}>\n"
        self.files[f"second/{file}"] = define
        self.flags += ["-Ip@/first", "-Ip@/second"]
        return f"#include <{file}>\n"

    def default(self, name):
        test = self.rng.choice([f"#ifndef {name}", f"#if !defined({name})"])
        return f"{test}\n#define {name} {self.value()}\n#endif\n"

    def condition(self):
        a, b = self.rng.sample(SWITCHES + SIZES[:1], 2)
        return self.rng.choice(
            [
                f"#ifdef {a}",
                f"#if !defined {a} && 1",
                f"#if {a}",
                f"#if {a} == 2",
                f"#if defined({a}) && !{b}",
                f"#if defined({a}) || defined({b})",
                f"#if {a} * 0x7fffffff * 2 > 0",
                "#if 0xFFFFFFFF > -1",
                "#if -1 < 0u",
                "#if (1 << 40) > 0",
                "#if __has_include(<vector>)",
                '#if __has_include("absent.h")',
            ]
        )

    def include(self, depth):
        """A header in one or two folders, which CMake may name."""
        self.headers += 1
        name = f"part{self.headers}_@.h"
        folders = [f"{place}/inc{self.headers}" for place in ("common", "op", "other/op_host")]
        folders = self.rng.sample(folders, self.rng.choice([1, 1, 2]))
        self.flags += [f"-Ip@/{folder}" for folder in folders]
        command = f"include_directories({' '.join(f'../../{folder}' for folder in folders)})"
        self.cmake += self.rng.choice([[], [command], [f"if(NEW)\n{command}\nendif()"]])
        for folder in folders:
            self.files[f"{folder}/{name}"] = self.guarded(self.lines(2, depth))
        return self.rng.choice([f'#include "{name}"\n', f"#include <{name}>\n"])

    def guarded(self, text):
        self.headers += 1
        guard = f"GUARD{self.headers}_@_H"
        # g++ takes two files with the same text for one, hence the comment.
        once = f"#pragma once // {guard}\n{text}"
        return self.rng.choice([text, once, f"#ifndef {guard}\n#define {guard}\n{text}#endif\n"])
