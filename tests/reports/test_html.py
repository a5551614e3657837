"""The report as a reader meets it: opened from disk, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from oppflow.reports.html import page
from oppflow.reports.record import Change, OpRecord, Shadowed, StepRecord
from oppflow.reports.tables import vendor_files
from tests.reports.records import MARKUP, finding, night, run, vendor

pytestmark = pytest.mark.xdist_group("browser")

QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a record's report. It must ask for nothing but itself, and log no error."""
    path = tmp_path / "index.html"
    requests, errors = set(), []
    context = browser.new_context()
    tab = context.new_page()
    tab.on("request", lambda request: requests.add(request.url.partition("#")[0]))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: errors.append(message.text))

    def open_report(record, fragment=""):
        path.write_bytes(page(record))
        tab.goto(path.as_uri() + fragment)
        return tab

    yield open_report
    context.close()
    assert (requests, errors) == ({path.as_uri()}, [])


def test_the_verdict_the_changes_and_the_file_to_fix_need_no_script():
    visible = page(night()).decode().partition("<script")[0]
    for text in (
        "Build failed",
        "1 of 2 vendors failed: acme (1 error, 1 new)",
        "Scale on ascend910b, ascend950: int8",
        "shape has no value",
        "No earlier run to compare with: zenith.",
        ">pad/pad.ini</a>",
        "errors in recent runs, oldest first: 0, 1",
        "pad.ini changed",
    ):
        assert text in visible
    for name in vendor_files(night().vendors[0]):
        assert f'href="./acme/{name}"' in visible


def test_long_lists_say_how_much_they_leave_out():
    busy = vendor(
        status="failed",
        compared=True,
        findings=[finding(path=f"op{n}.ini", new=True) for n in range(10)],
        changes=[Change("op-removed", f"Op{n}", "ascend950") for n in range(600)],
    )
    text = page(run(busy)).decode()
    for rest in ("6 more files", "6 more new findings", "596 more changes"):
        assert f">{rest}" in text
    assert "Op599 on ascend950" in text


def test_findings_are_filtered_and_searched(show):
    tab = show(night())
    section = tab.locator("#findings")
    shown = section.locator(".finding")
    expect(shown).to_contain_text(["flaot", '"name": "mode",'])
    expect(section.get_by_role("status")).to_have_text("3 findings")

    section.get_by_label("Severity").select_option("warning")
    expect(shown).to_contain_text(["Scale on ascend910b, ascend950"])
    section.get_by_label("SoC").select_option("ascend950")
    expect(section.get_by_role("status")).to_have_text("1 finding")

    section.get_by_role("link", name="Clear").click()
    expect(shown).to_have_count(2)
    section.get_by_label("Search").fill("PAD.ini:3 dtype")
    expect(section.get_by_role("status")).to_have_text("1 finding")
    section.get_by_label("Search").fill("")
    section.get_by_role("button", name="attribute-order 2").click()
    expect(section.get_by_role("status")).to_have_text("2 findings of attribute-order")

    tab.reload()
    expect(section.get_by_role("status")).to_have_text("2 findings of attribute-order")


def test_the_figures_of_a_vendor_lead_to_its_findings(show):
    tab = show(night())
    shown = tab.locator(".finding")
    for figure, message in (("1 fixed", "shape has no value"), ("1 baselined", '"half"')):
        tab.get_by_role("link", name=figure).click()
        expect(shown).to_contain_text([message])
        expect(shown).to_have_count(1)
    tab.locator(".card", has_text="zenith").get_by_role("link", name="0 errors").click()
    expect(shown).to_have_count(0)


def test_the_matrix_shadowing_and_torch_functions_fit_a_phone(show):
    tab = show(night())
    tab.set_viewport_size({"width": 360, "height": 700})
    matrix = tab.locator("#matrix")
    matrix.get_by_label("Search").fill("bfloat16")
    expect(matrix.locator("tbody tr > *")).to_have_text(
        ["Scale", "2", "3", "float16, float32 bfloat16 only on ascend950"], use_inner_text=True
    )
    expect(tab.locator("#shadowed td")).to_have_text(["Scale", "ascend950", "acme", "zenith"])
    expect(tab.locator("#torch td")).to_have_text(["acme", "Scale", "npu_scale, npu_scale.out"])
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_markup_in_users_text_stays_text(show):
    odd = finding(path=MARKUP, message=MARKUP, op=MARKUP, source=MARKUP, help="\udcff", new=True)
    broken = vendor(
        MARKUP,
        "failed",
        compared=True,
        findings=[odd],
        left_out=[MARKUP],
        notes=["$data"],
        steps=[StepRecord("convert", ran=1, summary=MARKUP, rebuilt={MARKUP: [MARKUP]})],
        ops=[OpRecord(MARKUP, MARKUP, (MARKUP,))],
        changes=[Change("op-removed", MARKUP, MARKUP)],
        torch_functions={MARKUP: [MARKUP]},
    )
    tab = show(run(broken, shadowed=[Shadowed(MARKUP, MARKUP, MARKUP, [MARKUP])], ops=[MARKUP]))
    tab.locator("#changes a").click()
    for part in ("h3 span >> nth=0", ".finding pre", "#matrix tbody th", "#torch td >> nth=1"):
        expect(tab.locator(part)).to_have_text(MARKUP)
    expect(tab.locator("img")).to_have_count(0)
    assert tab.evaluate("window.harmed") is None


def test_of_20000_findings_only_those_asked_for_are_drawn(show):
    findings = [finding(path=f"op{n}.ini", severity="warning") for n in range(20_000)]
    tab = show(run(vendor(findings=findings)))
    section = tab.locator("#findings")
    expect(section.get_by_role("status")).to_have_text("20,000 findings")
    expect(section.locator(".finding")).to_have_count(15)
    section.get_by_role("button", name="Show more").click()
    expect(section.locator(".finding")).to_have_count(115)
    section.get_by_label("Search").fill("op19999")
    expect(section.locator(".finding")).to_have_count(1)
    expect(section.get_by_role("button", name="Show more")).to_be_hidden()
    expect(tab.locator("#matrix")).to_be_hidden()
