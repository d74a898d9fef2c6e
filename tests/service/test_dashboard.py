"""The dashboard, in Chromium."""

import os
import re
import shutil
import signal

import pytest
from playwright.sync_api import expect, sync_playwright

from servers import Server, eventually

MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "Install Chromium (`make setup` does), or name it in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """It must throw nothing, break no policy, and ask only our own servers."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda m: re.search("Policy|Trusted", m.text) and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield page
        assert not faults


def visit(page, server, view):
    page.goto(f"{server.url}/#{view}")
    expect(page.locator("#state")).to_contain_text("Live")


def picks(page):
    return page.locator(".pick").evaluate_all("nodes => nodes.map(node => node.dataset.item)")


def test_a_click_in_the_explorer_changes_the_list_and_says_why(page, server):
    visit(page, server, "overview")
    page.get_by_role("link", name="Users").click()
    page.get_by_label("User id").fill("a/b 🛒")
    page.get_by_role("button", name="Show").click()
    expect(page).to_have_url(re.compile("id=a%2Fb"))
    expect(page.get_by_text("No history yet")).to_be_visible()
    expect(page.locator(".pick")).to_have_count(9)
    before = picks(page)
    assert before == server.ids("/v1/recommend", user="a/b 🛒", n=9)
    title = page.locator(".pick .label b").first.inner_text()

    page.locator(".pick").first.click()
    expect(page.locator(".history")).to_contain_text(title)
    expect(page.locator(".pick .why", has_text=f"Because of {title}").first).to_be_visible()
    after = picks(page)
    assert after == server.ids("/v1/recommend", user="a/b 🛒", n=9)
    assert before[0] not in after
    expect(page.locator(".move.new")).to_have_count(len(set(after) - set(before)))

    page.locator(".history a").click()
    expect(page.locator(".about")).to_contain_text(title)
    expect(page.locator(".counters")).to_contain_text("clicks")
    nearest = server.ids("/v1/similar", item=before[0])[0]
    expect(page.locator(".neighbours a").first).to_contain_text(nearest)


def test_markup_shows_as_text_in_every_view(page, server):
    server.post("/v1/items", {"item": MARKUP, "title": MARKUP, "category": MARKUP, MARKUP: MARKUP})
    crowd = [{"user": f"fan {n}", "item": item} for n in range(300) for item in (MARKUP, "mate")]
    server.post("/v1/events", [*crowd, {"user": MARKUP, "item": "mate"}, {"item": MARKUP}])
    for view, places in {
        "overview": [".trending", ".rejects"],
        "users": [".picks", ".who"],
        "users?id=fan+1": [".history"],
        "items?id=mate": [".neighbours"],
        f"items?id={MARKUP}": [".about dt"],
    }.items():
        visit(page, server, view)
        for place in places:
            expect(page.locator(place)).to_contain_text(MARKUP)
        assert page.locator("main script, main img").count() == 0
        assert page.evaluate("window.ran") is None
    assert "default-src 'none'" in server.get("/").headers["Content-Security-Policy"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_fits_a_phone(page, server, scheme):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme=scheme)
    parts = {"overview": ".trending a", "users": ".pick", "items": ".score", "api": "details"}
    for view, part in parts.items():
        visit(page, server, view)
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    assert is_dark() == (scheme == "dark")
    page.get_by_label("Switch between light and dark").click()
    assert is_dark() != (scheme == "dark")


def test_a_route_can_be_tried(page, server):
    page.goto(f"{server.url}/docs")
    route = page.locator("details", has=page.get_by_text("/v1/similar"))
    route.locator("summary").click()
    route.locator("[name=n]").fill("1")
    route.get_by_role("button", name="Send").click()
    expect(route.locator("pre")).to_contain_text(server.ids("/v1/similar", item="sku-1001")[0])


def test_it_asks_for_the_key_shows_an_empty_store_and_notices_an_outage(page):
    key = "the-admin-key-of-this-test"
    with Server("serve", "--db", "empty.db", STORMREC_ADMIN_KEY=key) as server:
        page.goto(server.url)
        page.get_by_label("Enter the admin key").fill(key)
        page.get_by_role("button", name="Unlock").click()
        for view, words in {
            "overview": "Nothing is trending",
            "users": "Nothing to recommend",
            "items": "No neighbours yet",
        }.items():
            visit(page, server, view)
            expect(page.get_by_text(words)).to_be_visible()
    expect(page.get_by_role("alert")).to_have_text("The service does not answer.")


def test_the_demo_ends_on_a_live_dashboard(page):
    with Server("demo", "--seconds", "inf") as demo:
        assert "One event arrives" in demo.printed
        visit(page, demo, "overview")
        learned = page.locator(".tiles b").first
        expect(learned).not_to_have_text(learned.inner_text())
        for part in (".curve.events", ".curve.delay", ".entry", ".trending a"):
            expect(page.locator(part).first).to_be_attached()
        eventually(lambda: demo.get("/v1/status").json["load"]["pairs"] > 0)
        assert (demo.stop(signal.SIGINT), "Traceback" in demo.log) == (0, False)


def test_the_demo_stops_by_itself():
    with Server("demo", "--seconds", "0.5") as demo:
        assert demo.process.wait(30) == 0
