import csv
import io
import re
from datetime import datetime
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.support.browser import wait_for_charts, watched_page
from tests.viewer.stories import lookups, send, story, unique


def test_the_count_is_true_and_the_pages_hold_each_run_once(site, page):
    agent = unique("many")
    traces = [story(agent, minutes_ago=minutes) for minutes in range(1, 61)]
    send(site, *traces)
    page.goto(f"{site.url}/runs?agent={agent}")
    expect(page.locator("#matches")).to_have_text("60 runs")
    links = page.locator("a[id^=run-]")
    first = links.evaluate_all("links => links.map(link => link.id)")
    page.get_by_role("link", name="Next page").click()
    expect(links).to_have_count(10)
    expect(page.locator("#matches")).to_have_text("60 runs")
    assert first + links.evaluate_all("links => links.map(link => link.id)") == [f"run-{each.id}" for each in traces]


def test_filters_and_the_order_add_up_in_the_address(site, page):
    agent = unique("mixed")
    capped = [story(agent, lookups(n), attributes={"turnscope.outcome": "turn_cap"}) for n in (3, 1)]
    send(site, *capped, story(agent, lookups(5)), story(agent, attributes={"turnscope.outcome": "error"}))
    page.goto(f"{site.url}/runs")
    page.get_by_label("Agent", exact=True).select_option(agent)
    expect(page.locator("#matches")).to_have_text("4 runs")
    page.get_by_role("link", name="Failed").click()
    expect(page.locator("#matches")).to_have_text("3 runs")
    page.get_by_role("link", name="Hit cap").click()
    page.get_by_role("link", name="Turns", exact=True).click()
    expect(page).to_have_url(f"{site.url}/runs?agent={agent}&outcome=turn_cap&order=turns")
    expect(page.locator("a[id^=run-]").first).to_have_id(f"run-{capped[0].id}")


def test_a_new_run_appears_by_itself(site, page):
    agent = unique("live")
    page.goto(f"{site.url}/runs?agent={agent}")
    expect(page.get_by_text("No run matches")).to_be_visible()
    send(site, story(agent, goal="Fresh off the wire"))
    expect(page.get_by_role("link", name="Fresh off the wire")).to_be_visible()


def test_times_are_shown_and_typed_in_the_readers_zone(site, browser):
    agent = unique("zoned")
    late, early = story(agent, minutes_ago=10), story(agent, minutes_ago=100)
    send(site, late, early)
    start = datetime.fromisoformat(site.run(late.id)["started_at"]).astimezone(ZoneInfo("Asia/Kathmandu"))
    with watched_page(browser, timezone_id="Asia/Kathmandu") as page:
        page.goto(f"{site.url}/runs?agent={agent}")
        expect(page.locator("tbody time").first).to_contain_text(start.strftime("%H:%M"))
        page.get_by_role("button", name="More filters").click()
        page.get_by_label("From").fill(start.strftime("%Y-%m-%dT%H:%M"))
        page.get_by_role("button", name="Show runs").click()
        expect(page.locator("a[id^=run-]")).to_have_count(1)
        expect(page.locator(f"#run-{late.id}")).to_be_visible()


def test_the_chosen_theme_outlasts_the_page(site, page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.goto(f"{site.url}/alerts")
    light = background()
    page.get_by_role("button", name="Switch between light and dark").click()
    dark = background()
    page.goto(f"{site.url}/tools")
    assert light != dark == background()


def test_a_bar_of_the_overview_leads_to_exactly_its_runs(site, page):
    agent = unique("barred")
    send(site, *(story(agent, minutes_ago=minutes) for minutes in (30, 30, 30, 200)))
    page.goto(f"{site.url}/?agent={agent}")
    wait_for_charts(page)
    page.get_by_label("Runs by outcome over time").locator(".point").last.click(force=True)
    expect(page.locator("#matches")).to_have_text("3 runs")


def test_old_runs_widen_the_period_until_they_show(site):
    agent = unique("archived")
    send(site, story(agent, minutes_ago=90 * 24 * 60))
    assert "Latest loops" in site.http.get("/", params={"agent": agent}).text
    assert "No runs in this period" in site.http.get("/", params={"agent": agent, "period": "7d"}).text


def test_the_export_holds_every_match_and_no_formula(site):
    agent = unique("=cmd")
    goals = ["=HYPERLINK(A1)", " +1", "-2", "@SUM(1)", "\t=1", "＝1", "a;=1", 'Café, "crème"\nbrûlée']
    send(site, *(story(agent, goal=goal, minutes_ago=10 + n) for n, goal in enumerate(goals)))
    link = re.search(r'href="(/api/v1/runs\.csv[^"]*)"', site.http.get("/runs", params={"agent": agent}).text)[1]
    rows = list(csv.DictReader(io.StringIO(site.http.get(link).content.decode("utf-8-sig"))))
    assert [row["goal"] for row in rows] == [
        *("'=HYPERLINK(A1)", "' +1", "'-2", "'@SUM(1)", "' =1", "'＝1", "a;'=1", 'Café, "crème" brûlée')
    ]
    assert {row["agent"] for row in rows} == {f"'{agent}"}
    assert float(rows[0]["cost_usd"]) == 0.000021
