# ruff: noqa: F811 (the browser's fixtures are imported)
import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, assert_accessible, browser, page, watched_page  # noqa: F401
from tests.support.replay import EMPTY_ORDER, FOUND_ORDER, LOOK_UP, new_agent, scripted, send_releases, stored

SCRIPT = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def runs(server):
    agent = new_agent() + SCRIPT
    looping = [("get_order", {"id": 4512, SCRIPT: "x" * 300}, {})] * 5
    bad = scripted(LOOK_UP, *looping, agent=agent, answer=None, system=f"Be kind. {SCRIPT}", tools=[SCRIPT])
    good = scripted(LOOK_UP, FOUND_ORDER, agent=agent, system="Be kind.", tools=["get_order"], answer=SCRIPT)
    return stored(server, bad)["id"], stored(server, good)["id"]


@pytest.fixture(scope="module")
def agent(server):
    return send_releases(server)


def test_one_click_leads_from_a_bad_run_to_its_first_difference(server, runs, page):
    bad, good = runs
    page.goto(f"{server.url}/runs/{bad}")
    page.locator(f'a[href="/runs/{bad}/diff"]').first.click()
    expect(page).to_have_url(f"{server.url}/runs/{bad}/diff/{good}#first-difference")
    first = page.locator("#first-difference")
    expect(first).to_be_in_viewport()
    expect(first).to_contain_text("Differs in arguments, result")
    expect(first.locator("ins").last).to_contain_text("shipped")
    expect(page.locator("pre del")).to_contain_text(SCRIPT)
    expect(page.get_by_text("Inserted: only in A")).to_have_count(3)
    first.get_by_role("link", name="Turn 2").last.click()
    expect(page).to_have_url(f"{server.url}/runs/{good}?turn=2")


def test_without_a_good_run_the_reader_names_one(server, runs, page):
    lonely = stored(server, scripted(EMPTY_ORDER, agent=new_agent()))["id"]
    page.goto(f"{server.url}/runs/{lonely}/diff")
    expect(page.get_by_role("heading", name="No good run")).to_be_visible()
    page.get_by_label("Another run").fill(runs[1][:8])
    page.keyboard.press("Enter")
    expect(page.get_by_text("The runs part at turn 1")).to_be_visible()


def test_a_long_diff_opens_on_the_page_of_its_first_difference(server, page):
    pages = [("get_page", {"page": n}, [n]) for n in range(130)]
    a, b = (stored(server, scripted(*pages, last, agent="reader"))["id"] for last in (EMPTY_ORDER, FOUND_ORDER))
    page.goto(f"{server.url}/runs/{a}/diff/{b}")
    expect(page.locator("#first-difference")).to_contain_text("Turn 131")
    expect(page.get_by_text("30 turns are the same")).to_be_visible()
    page.get_by_role("link", name="Earlier").click()
    expect(page.get_by_text("Page 1 of 2")).to_be_visible()


def test_versions_are_chosen_and_compared(server, agent, page):
    page.goto(f"{server.url}/compare?agent={agent}")
    expect(page.get_by_text("Too few runs to tell.", exact=True)).to_be_visible()
    page.get_by_label("Baseline").select_option("v1")
    page.get_by_label("Candidate").select_option("v2")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("row", name="Success rate")).to_contain_text("worse -50.0 points", use_inner_text=True)
    page.get_by_role("link", name="Periods").click()
    page.get_by_label("Baseline").fill("yesterday")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Write a period as START..END")).to_be_visible()


@pytest.mark.parametrize(("viewport", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_the_pages_are_accessible(server, runs, agent, browser, viewport, scheme):
    with watched_page(browser, viewport=viewport, color_scheme=scheme) as watched:
        for path in (f"/runs/{runs[0]}/diff", f"/compare?agent={agent}&candidate=v2"):
            watched.goto(server.url + path)
            assert_accessible(watched)
