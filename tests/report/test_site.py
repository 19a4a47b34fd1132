"""The page in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.records import HEALTHY, compiled, record, wheel_set
from wheelproof.records.model import Source, Throughput

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
HOSTILE = '"><img src=x onerror="document.title=1"></script><script>document.title=1</script>'

pytestmark = pytest.mark.skipif(
    not (CHROMIUM or os.environ.get("CI")), reason="needs Chromium on PATH"
)


@pytest.fixture
def page(project):
    broken = record("gfx1151-broken", HEALTHY | {"matmul": "fail"}, label=HOSTILE)
    broken.stage("matmul").attempts[0].log = "matmul.log"
    project.keep(broken)
    project.write("results/gfx1151-broken/matmul.log", f"the last words {HOSTILE}")
    speed = Throughput(workload="step", env="Op3Joystick", environments=16, on="GPU", median=1234)
    source = Source(credit=f"\x07{HOSTILE}", url="javascript:alert(1)", note="\x1b]")
    project.keep(record("gfx1151-good", kind="reported", source=source, throughput=[speed]))
    project.keep(record(set=wheel_set("cpu-a", platform="cpu", target=None), gpu=None))
    project.keep(compiled("gfx1151-compiled"))
    project.run("site", status=0)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM) as browser,
    ):
        page = browser.new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((project.root / "site/index.html").as_uri())
        yield page
    assert errors == []
    assert all(url.startswith("file:") and "index.html" in url for url in requests)


def test_the_recommendation_comes_first_and_a_cell_opens(page):
    expect(page.locator(".pick").first).to_have_text("gfx1151-good")
    expect(page.get_by_text("the last words")).to_be_hidden()
    page.locator("summary", has_text="✕ fail").press("Enter")
    expect(page.get_by_text("the last words")).to_contain_text(HOSTILE)
    expect(page.get_by_text("Do not use this set")).to_be_visible()
    expect(page.locator(".bar")).to_contain_text("1,234")
    assert page.title().startswith("wheelproof")
    assert page.locator("img, a[href^=javascript]").count() == 0


def test_filters_live_in_the_address(page):
    page.select_option("[name=gpu]", "gfx1151")
    page.select_option("[name=result]", "bad")
    assert page.url.endswith("?gpu=gfx1151&result=bad")
    page.goto(page.url)
    expect(page.locator(".row:visible")).to_have_attribute("data-name", "gfx1151-broken")
    page.fill("[name=q]", "nothing like it")
    expect(page.get_by_role("status")).to_be_visible()


def test_what_only_compiles_has_a_colour_and_a_filter_of_its_own(page):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours = {
            page.locator(f".{tone} > summary").first.evaluate(
                "cell => getComputedStyle(cell).backgroundColor"
            )
            for tone in ("ok", "compiled", "bad", "set")
        }
        assert len(colours) == 4
    page.select_option("[name=result]", "compiled")
    expect(page.locator(".row:visible")).to_have_attribute("data-name", "gfx1151-compiled")
    page.locator("summary", has_text="◇ compiles").first.click()
    expect(page.get_by_text("Compiled, not run").first).to_be_visible()


def test_it_fits_a_phone_and_follows_the_colour_scheme(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("summary", has_text="✕ fail").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
