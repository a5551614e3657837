import re
import subprocess
import sys

from oppflow.reports.catalogue import all_rules


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return done.stdout.split()


def test_the_catalogue_misses_no_rule_and_neither_it_nor_a_rendering_loads_a_heavy_library():
    assert (
        python(
            """
import importlib, pkgutil, sys
import oppflow
from oppflow.core.rules import DECLARED
from oppflow.reports import catalogue, ci, html, markdown, tables, terminal

listed = set(catalogue.all_rules())
print(*{"prefect", "pandas", "jinja2", "rich"} & set(sys.modules))
for package in catalogue.AREAS:
    path = importlib.import_module(f"oppflow.{package}").__path__
    for module in pkgutil.walk_packages(path, f"oppflow.{package}."):
        importlib.import_module(module.name)
print(*set(DECLARED) - listed)
"""
        )
        == []
    )


def test_every_rule_has_a_kebab_case_name_and_explains_itself():
    for name, rule in all_rules().items():
        assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)
        assert all((rule.finds, rule.why, rule.fix)), name


def test_the_list_names_every_rule_under_its_area(oppflow):
    status, out, _ = oppflow("rules")
    assert status == 0
    assert out.startswith("Any file\n")
    assert re.findall(r"^  (\S+)  +(?:error|warning|info) ", out, re.MULTILINE) == list(all_rules())


def test_one_rule_is_explained(oppflow):
    assert oppflow("rules", "unreadable").out == (
        "unreadable: error, fatal (no override or baseline can make it pass)\n"
        "\n"
        "Finds: A file or folder that cannot be opened, or whose bytes are not text.\n"
        "Why:   Whatever it holds would be missing from the package.\n"
        "Fix:   make it readable and save it as UTF-8, or exclude it\n"
    )


def test_an_unknown_rule_gets_a_suggestion(oppflow):
    refusal = 'oppflow: no rule is named "unredable"; did you mean "unreadable"?\n'
    assert oppflow("rules", "unredable") == (2, "", refusal)
    assert oppflow("rules", "?").err.endswith("`oppflow rules` lists them\n")


def test_the_manual_has_a_section_for_every_rule(oppflow):
    manual = oppflow("rules", "--format", "markdown").out
    assert re.findall(r"^### (.+)", manual, re.MULTILINE) == list(all_rules())
    assert oppflow("rules", "unreadable", "--format", "markdown").out in manual
