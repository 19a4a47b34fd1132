"""The site in a real browser. The tests share one site, one server and one Chromium."""

import functools
import json
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urldefrag

import msgspec
import pytest
from playwright.sync_api import expect, sync_playwright

from support.project import PYTHON, Project
from support.records import HEALTHY, compiled, emulated, record, stage, wheel_set
from wheelproof.diagnosis import catalogue, explain_log, finding, may_be_noise
from wheelproof.host.model import Host
from wheelproof.records.model import Source, Throughput

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
HOSTILE = '"><img src=x onerror="document.title=1"></script><script>document.title=1</script>'
REPOSITORY = "https://forge.invalid/owner/wheelproof"
REPORT = "https://forge.invalid/owner/upstream/issues/1"
PACKAGES = ["jax==1", "a-package-with-a-name-that-is-far-wider-than-the-screen-of-any-phone==1"]
INSTALL = "scripts/run invoke install gfx1151-good --venv jax-env"
UV = "https://docs.astral.sh/uv/getting-started/installation/"
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]  # Emulating one is slow.
PHONE = {"width": 360, "height": 700}

pytestmark = [
    pytest.mark.processes,
    pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs Chromium on PATH"),
]


def defined(project, name, target="gfx1151"):
    """Write a session file, and return its set."""
    packages = [f"{name}==1", *PACKAGES]
    project.session(name, packages, f'target = "{target}"', platform="rocm")
    return wheel_set(name, target=target, python=PYTHON, packages=packages)


def fill(project):
    """Give a project a row of each kind, and a set for a GPU that has no row."""
    stages = [stage("devices", "ok"), stage("matmul", "fail", cause="aperture-violation")]
    stages.append(stage("ppo", "fault"))
    broken = record(set=defined(project, "gfx1151-broken"), stages=stages, label=HOSTILE)
    broken.stage("matmul").attempts[0].log = "matmul.log"
    project.keep(broken)
    project.keep(record(set=broken.set, stages=stages, machine="m2", label=HOSTILE))
    project.write("results/gfx1151-broken/matmul.log", f"{HOSTILE}\n{'.' * 4000}\nthe last words")
    speed = Throughput(workload="step", env="Op3Joystick", environments=16, on="GPU", median=1234)
    good = defined(project, "gfx1151-good")
    source = Source(credit=f"\x07{HOSTILE}", url="javascript:alert(1)", note="\x1b]")
    project.keep(record(set=good, kind="reported", source=source, stages={"devices": "ok"}))
    source = Source(credit="A. Tester", url=REPORT, note="The GPU was shared.")
    host = Host(system="Linux", cpu="First CPU")
    project.keep(record(set=good, kind="reported", source=source, host=host, throughput=[speed]))
    project.session("cpu-a", ["jax==1"])
    cpu = {"set": wheel_set("cpu-a", platform="cpu", target=None, python=PYTHON), "gpu": None}
    stages = [stage(*pair) for pair in (HEALTHY | {"defect_theirs": "fail"}).items()]
    project.keep(record(stages=[*stages, stage("ppo", "fail", cure="brax-shim")], **cpu))
    timed = stage("step_16_cpu1", "ok")
    timed.details["meshes"] = "stand-in"
    speed = msgspec.structs.replace(speed, on="1 CPU device", median=99)
    host = Host(system="Linux", cpu="Second CPU")
    project.keep(record(kind="bench", stages=[timed], throughput=[speed], host=host, **cpu))
    project.keep(compiled("gfx1151-compiled"))
    project.keep(emulated("gfx1151-emulated"))
    project.keep(record("gfx1151-linked", {"link": "ok"}, kind="link-only", gpu=None))
    defined(project, "gfx1100-untried", "gfx1100")


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def built(tmp_path_factory, _tools):
    """A folder with the site in `linked`, and in `bare` the same without a repository."""
    project = Project(tmp_path_factory.mktemp("site"))
    fill(project)
    project.run("site", "--out", "linked", "--repository", f"{REPOSITORY}.git", status=0)
    project.run("site", "--out", "bare", status=0, WHEELPROOF_REPOSITORY="")
    project.stop_all()
    return project.root


@pytest.fixture(scope="module")
def server(built):
    handler = functools.partial(QuietHandler, directory=built)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.fixture(scope="module")
def tab():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=NO_GPU) as browser,
    ):
        yield browser.new_page(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def watched(tab, server):
    """The tab. It must raise no error, and ask no other host for anything."""
    requests, errors = [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "pageerror": lambda error: errors.append(error),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(color_scheme="light")
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert errors == []
    assert [url for url in requests if not url.startswith((server, "file:"))] == []


@pytest.fixture
def page(watched, server):
    watched.goto(f"{server}/linked/index.html")
    return watched


def row(page, name):
    return page.locator(f".row[data-name={name}]")


def visible(page, selector):
    return page.locator(f"{selector}:visible").evaluate_all("all => all.map(e => e.dataset.name)")


def open_afresh(page, address):
    page.goto("about:blank")
    page.goto(address)


def test_the_recommendation_comes_first_with_the_outlook_for_training(page):
    card = page.locator(".card").first
    expect(card.locator(".pick")).to_have_text("Install gfx1151-good")
    expect(card.locator(".warning")).to_contain_text("MJX training has failed on gfx1151")
    expect(card.locator("dl")).to_contain_text("by A. Tester")
    expect(page.locator("#install pre").first).to_contain_text(f"git clone {REPOSITORY} ")
    assert "uv pip install" not in page.content()
    expect(page.locator(".set > summary").first).to_contain_text("gfx1151-good recommended")


def test_a_partly_tested_column_names_what_is_untested(page):
    cell = row(page, "gfx1151-good").locator(".cell", has_text="mjx_step")
    expect(cell.locator("summary")).to_contain_text("2 of 3 stages tested")
    expect(cell).to_contain_text("Untested: mjx_rollout")


def test_a_link_under_avoid_opens_on_the_cause_the_fix_and_the_set_to_use_instead(page):
    avoided = page.locator(".avoid li")
    expect(avoided).to_contain_text("gfx1151-broken: matmul: fail (aperture-violation)")
    avoided.get_by_role("link").click()
    panel = row(page, "gfx1151-broken").locator(".set .panel")
    for text in ("Avoid this set", "A kernel reached outside", "Fix:", "Use instead"):
        expect(panel.locator("p", has_text=text)).to_be_in_viewport()
    expect(panel.locator("pre")).to_have_text(INSTALL)


def test_a_cell_leads_to_its_log_its_record_and_its_report_which_stay_text(page):
    cell = row(page, "gfx1151-broken").locator(".cell", has_text="✕ fail")
    expect(cell.get_by_text("the last words")).to_be_hidden()
    cell.locator("summary").press("Enter")
    upstream = finding("aperture-violation").cause.source
    expect(cell.get_by_role("link", name="Upstream report")).to_have_attribute("href", upstream)
    assert row(page, "gfx1151-good").locator(f".cell a[href='{REPORT}']").count() == 3
    assert page.locator("img, a[href^=javascript]").count() == 0
    for name, text in [("The whole log", HOSTILE), ("record run", '"name": "gfx1151-broken"')]:
        cell.get_by_role("link", name=name).first.click()
        expect(page.locator("body > pre")).to_contain_text(text)
        assert page.evaluate("document.contentType") == "text/plain"
        page.go_back()
        expect(cell.get_by_text("the last words")).to_be_visible()
    assert page.title().startswith("wheelproof")


def addresses_in(page):
    return set(page.locator("a").evaluate_all("links => links.map(link => link.href)"))


def test_every_internal_link_leads_somewhere(page, server):
    home, addresses = page.url, addresses_in(page)
    internal = {address for address in addresses if address.startswith(f"{server}/linked/")}
    places = {urldefrag(address).fragment for address in internal if address.startswith(home)}
    files = {address for address in internal if not address.startswith(home)}
    assert {"add", "stages", "stages-Math"} <= places
    assert len(files) >= 7
    for address in files:
        assert page.request.get(address).headers["content-type"] == "text/plain", address
    follow = """async places => {
        const missed = [];
        for (const place of places) {
            const arrived = new Promise(done => addEventListener("hashchange", done, {once: true}));
            document.querySelector(`a[href="#${place}"]`).click();
            await arrived;
            const [found, twin] = document.querySelectorAll(`[id="${place}"]`);
            const top = found?.checkVisibility() ? found.getBoundingClientRect().top : -1;
            if (twin || top < 0 || top > innerHeight) missed.push(place);
        }
        return missed;
    }"""
    assert page.evaluate(follow, sorted(places)) == []
    sources = {finding(each).cause.source for each in ("aperture-violation", "brax-needs-old-jax")}
    external = addresses - internal - {REPORT, UV, *sources}
    documents = ["CONTRIBUTING.md#a-row", "docs/stages.md", "docs/troubleshooting.md"]
    in_the_repository = {REPOSITORY, *(f"{REPOSITORY}/blob/HEAD/{name}" for name in documents)}
    assert external == in_the_repository
    assert all((Path(__file__).parents[2] / urldefrag(name).url).exists() for name in documents)
    page.goto(f"{server}/bare/index.html")
    as_if_linked = {address.replace("/bare/", "/linked/") for address in addresses_in(page)}
    assert as_if_linked == addresses - in_the_repository


def test_a_gpu_is_chosen_by_its_cards_name_and_one_without_results_gets_what_to_try(page):
    card = page.locator(".card:visible")
    expect(card).to_have_count(2)
    page.select_option("[name=gpu]", "Radeon RX 7900 XTX")
    page.reload()
    expect(page.locator("[name=gpu]")).to_have_value("Radeon RX 7900 XTX")
    expect(card.locator("pre")).to_have_text(INSTALL.replace("1151-good", "1100-untried"))
    expect(card).to_contain_text("It is not known to work")
    expect(page.get_by_role("status")).to_be_visible()
    page.select_option("[name=gpu]", "Radeon RX 5700")
    expect(card).to_contain_text("Run JAX on the CPU")
    page.select_option("[name=gpu]", "Radeon 8060S")
    expect(card.locator(".pick")).to_have_text("Install gfx1151-good")


def test_only_what_ran_on_a_gpu_has_passed_on_one(page):
    names = {"ok": "gfx1151-good", "cpu": "cpu-a", "loads": "gfx1151-linked"}
    names |= {"compiled": "gfx1151-compiled", "bad": "gfx1151-broken"}
    names |= {"emulated": "gfx1151-emulated", "caution": "cpu-a"}
    for result, name in names.items():
        page.select_option("[name=result]", result)
        assert visible(page, ".row") == [name]


def test_filters_live_in_the_address_and_back_undoes_each(page):
    everything = visible(page, ".row")
    page.select_option("[name=gpu]", "gfx1151")
    page.locator("[name=q]").press_sequentially("bro")
    assert page.url.endswith("?gpu=gfx1151&q=bro")
    page.reload()
    assert visible(page, ".row") == ["gfx1151-broken"]
    page.go_back()
    expect(page.locator("[name=q]")).to_have_value("")
    expect(page.locator(".row:visible")).to_have_count(5)
    page.go_back()
    expect(page.locator("[name=gpu]")).to_have_value("")
    assert visible(page, ".row") == everything
    page.goto(f"{page.url}?gpu=no-such-gpu&result=nor-this")
    assert visible(page, ".row") == everything


def test_the_filters_stay_put(page):
    for scrolled in (0, 1200):
        page.select_option("[name=gpu]", "")
        page.evaluate("y => scrollTo(0, y)", scrolled)
        before = page.locator("[name=gpu]").bounding_box()
        assert before["y"] >= 0
        page.select_option("[name=gpu]", "Radeon RX 5700")
        assert page.locator("[name=gpu]").bounding_box() == before


def test_typing_in_the_set_box_scrolls_nothing(page):
    page.get_by_role("link", name="The matrix").click()
    before = page.evaluate("scrollY")
    page.locator("[name=q]").press_sequentially("gfx", delay=20)
    assert page.evaluate("scrollY") == before
    assert page.url.endswith("?q=gfx#matrix")


def test_a_filter_that_takes_the_rows_out_of_view_goes_back_to_them(page):
    page.set_viewport_size(PHONE)
    row(page, "cpu-a").evaluate("row => row.scrollIntoView()")
    page.fill("[name=q]", "broken")
    expect(row(page, "gfx1151-broken")).to_be_in_viewport()


def test_choosing_a_gpu_brings_its_card_into_view(page):
    page.locator("#add").scroll_into_view_if_needed()
    page.select_option("[name=gpu]", "Radeon RX 7900 XTX")
    expect(page.locator(".card:visible .pick")).to_be_in_viewport()


def test_a_filter_keeps_the_open_cell_in_the_address_unless_it_hides_it(page):
    row(page, "gfx1151-broken").locator("summary", has_text="✕ fail").click()
    cell = urldefrag(page.url).fragment
    page.select_option("[name=result]", "bad")
    assert page.url.endswith(f"?result=bad#{cell}")
    page.select_option("[name=result]", "ok")
    assert page.url.endswith("?result=ok")


def test_typing_in_the_list_of_gpus_is_one_step_back(page):
    page.locator("[name=gpu]").press_sequentially("Radeon RX 79")
    assert "gpu=Radeon+RX+79" in page.url
    page.go_back()
    assert page.url.endswith("index.html")


def test_the_set_box_knows_a_gpus_names_and_takes_words_in_any_order(page):
    for words, rows in {"strix": 5, "8060s Broken": 1, "max+395": 5, "7900": 0, "CPU a": 1}.items():
        page.fill("[name=q]", words)
        assert len(visible(page, ".row")) == rows, words


def test_a_name_that_two_targets_share_keeps_its_target(page):
    labels = page.locator("[name=gpu] option").all_text_contents()
    assert len(set(labels)) == len(labels)
    page.select_option("[name=gpu]", "Radeon 840M (gfx1153)")
    page.reload()
    expect(page.locator(".card:visible h3")).to_have_text("gfx1153")


def test_a_row_and_an_open_cell_can_be_linked_even_past_a_filter(page):
    broken = row(page, "gfx1151-broken")
    for summary, text in [("✕ fail", "the last words"), ("gfx1151-broken", "Avoid this set")]:
        broken.locator("summary", has_text=summary).click()
        open_afresh(page, page.url.replace("#", "?gpu=cpu#"))
        expect(broken.get_by_text(text)).to_be_in_viewport()
    assert page.url.endswith(f"index.html#{broken.get_attribute('id')}")


def test_the_browsers_search_opens_a_closed_cell(page):
    # No script can drive the find bar. A text fragment searches and reveals in the same way.
    open_afresh(page, f"{page.url}#:~:text=the%20last%20words")
    expect(page.get_by_text("the last words")).to_be_visible()


def test_focus_is_visible(page):
    row(page, "gfx1151-good").locator("summary").first.focus()
    page.keyboard.press("Tab")
    focused = page.locator(".cell > summary:focus")
    expect(focused).to_have_css("outline-style", "solid")
    expect(focused).to_have_css("outline-width", "3px")


def test_on_a_phone_commands_are_whole_and_can_be_copied(page):
    page.set_viewport_size(PHONE)
    page.locator("summary", has_text="✕ fail").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    block = page.locator(".card .commands").first
    is_whole = "e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight"
    assert block.locator("pre").evaluate(is_whole)
    block.get_by_role("button").click()
    expect(block.get_by_role("button")).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == INSTALL


def test_throughput_names_each_machine_keeps_its_caveats_and_follows_the_filters(page):
    on_gpu, on_cpu = page.locator("figure").all()
    for text in ("on First CPU", "The GPU was shared.", "reported by A. Tester", "1,234"):
        expect(on_gpu).to_contain_text(text)
    for text in ("on Second CPU", "With stand-in meshes."):
        expect(on_cpu).to_contain_text(text)
    page.select_option("[name=result]", "ok")
    assert visible(page, "figure") == ["gfx1151-good"]
    page.select_option("[name=gpu]", "cpu")
    expect(page.get_by_text("None of these sets has a benchmark")).to_be_visible()
    page.select_option("[name=result]", "")
    assert visible(page, "figure") == ["cpu-a"]


def test_each_tone_has_a_colour_of_its_own_in_both_schemes(page):
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        for tone in ("ok", "emulated", "compiled", "bad"):
            cell = page.locator(f".{tone} > summary").first
            colours.add(cell.evaluate("cell => getComputedStyle(cell).backgroundColor"))
    assert len(colours) == 8
    expect(page.locator(".emulated > summary").first).to_contain_text("≈ ok in emulation")


def test_a_pasted_error_gets_its_cause_even_from_a_file_on_disk(watched, built):
    page = watched
    page.goto((built / "bare/index.html").as_uri())
    answer = page.locator("#answer")
    page.fill("#error-text", f"libamdhip64.so.7: cannot open shared object file {HOSTILE}")
    expect(answer.locator("h3")).to_have_text("missing-library")
    for text in ("cannot find libamdhip64.so.7", "causes fit this text", "How to tell", HOSTILE):
        expect(answer).to_contain_text(text)
    assert page.locator("img").count() == 0
    page.fill("#error-text", "AttributeError: jax.device_put_replicated is deprecated")
    shim = catalogue().workarounds["brax-shim"].recipe
    assert answer.locator(".commands pre").text_content() == shim
    page.fill("#error-text", "Memory access fault")
    expect(answer.locator("h3").first).to_contain_text("page-fault")
    page.fill("#error-text", "all is well")
    expect(answer).to_contain_text("No known cause")


def as_explain_has_it(log):
    findings = explain_log([log.encode()])
    return [
        {
            "id": found.cause.id,
            "isFault": bool(found.cause.fault),
            "explanation": found.explanation,
            "fix": found.general_fix,
            "candidates": msgspec.to_builtins(found.candidates),
            "workarounds": found.workarounds,
            "source": found.source,
            "mayBeNoise": may_be_noise(found, findings),
        }
        for found in findings
    ]


def test_the_box_agrees_with_explain_on_every_public_log(page):
    logs = []
    for path in sorted((Path(__file__).parents[1] / "data").glob("*failure-logs.jsonl")):
        logs += [json.loads(line)["log"] for line in path.read_text().splitlines()]
    mangled = [
        f"\x1b[31m{log.upper()}".replace(" ", "\xa0\t").replace("\n", "\r\n") for log in logs
    ]
    logs += [*mangled, "\n".join(logs), "à" * 100_000 + logs[0]]
    explain_all = (
        "logs => JSON.stringify(logs.map(explainLog), (k, v) => k == 'line' ? undefined : v)"
    )
    answers = json.loads(page.evaluate(explain_all, logs))
    for log, answer in zip(logs, answers, strict=True):
        assert answer == as_explain_has_it(log), log[:500]
    assert sum(bool(answer and answer[0]["candidates"]) for answer in answers) > 10
    compile_hints = (
        "CATALOGUE.causes.flatMap(c => c.hints).map(h => RegExp(h.when, h.flags)).length"
    )
    assert page.evaluate(compile_hints) > 10
