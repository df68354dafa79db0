"""The page in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from report.reports import ODD_NAMES

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the PATH")


@pytest.fixture(scope="module")
def browser():
    from screenshot_report import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, report_of):
    """Open a report, and fail if it fetches anything, logs anything or raises a dialog while it is open."""

    @contextmanager
    def open_report(name, **options):
        url, faults = report_of(name).path.as_uri(), []
        with browser.new_page(**options) as page:
            page.on("request", lambda each: each.url == url or each.url.startswith("data:") or faults.append(each.url))
            page.on("console", lambda message: faults.append(message.text))
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.goto(url)
            yield page
        assert faults == []

    return open_report


def listed(page):
    return page.locator("#runs tbody bdi").all_text_contents()


@pytest.mark.parametrize("name", ["erosion", "distributions", "odd_names", "endless_names"])
def test_the_page_never_scrolls_sideways(opened, name):
    with opened(name) as page:
        page.check("#extra")
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        for width in (400, 1400):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_sorting_filtering_and_searching_cover_every_run(opened, report_of):
    ranking = report_of("erosion").results.ranking
    with opened("erosion") as page:
        assert listed(page) == list(ranking.index[:20])
        page.click("#more")
        assert listed(page) == list(ranking.index)
        for descending in (False, True):
            page.click("#runs th:has-text('Bias') button")
            bias = ranking.loc[listed(page), "bias"] * (-1 if descending else 1)
            assert bias.diff().min() > -0.1  # in order, but for rounding
        page.click("#runs th.name button")
        assert listed(page) == sorted(ranking.index)
        page.select_option("#filter", "best tied")
        assert listed(page) == sorted(report_of("erosion").results.summary["tied"])
        page.select_option("#filter", "")
        page.fill("#search", "SURF")
        assert listed(page) == ["starting_surface"]
        page.fill("#search", "no such run")
        assert (listed(page), page.text_content("#shown")) == ([], "No run matches.")


def test_the_top_reads_the_same_without_javascript(opened):
    tables = []
    for enabled in (False, True):
        with opened("odd_names", java_script_enabled=enabled) as page:
            tables.append(page.locator("#runs td").all_text_contents())
            assert page.locator("#search").is_visible() == enabled
    assert tables[0] == tables[1]
    assert len(tables[0]) > 100


def test_names_are_text_on_the_page_and_in_its_figures(opened):
    with opened("odd_names") as page:
        assert page.text_content("h1").startswith(ODD_NAMES[0])
        assert set(ODD_NAMES) <= set(listed(page))
        assert set(ODD_NAMES) <= set(page.locator("#figure-gaps text").all_text_contents())
        assert page.locator("script").count() == 2
        page.select_option("#filter", "incomplete failed")
        assert listed(page) == ["short", "empty"]


def test_any_of_ten_thousand_runs_is_found_by_name(opened, report_of):
    report = report_of("ten_thousand")
    ranking = report.results.ranking
    assert report.path.stat().st_size < 5_000_000
    with opened("ten_thousand") as page:
        # The last name is also the start of a thousand others.
        for name in (ranking.index[-1], ranking.index[5000], "a_fairly_long_name_for_a_run_1"):
            page.fill("#search", name)
            assert listed(page)[0] == name
            assert page.locator("#runs td").first.text_content() == f"{ranking.loc[name, 'rank']:,}"
