"""The page in headless Chromium."""

import io
import re
import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from report.reports import ODD_NAMES, gauges
from studies import TRUTH

from simverdict.report.in_memory import Report

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the PATH")]


@pytest.fixture(scope="module")
def browser(report_of):
    from screenshot_report import chromium

    for name in ("globe", "erosion", "each_seed", "odd_names", "ten_thousand"):
        report_of(name)  # before Playwright starts its threads, since studies fork
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, report_of):
    """Open a report, and fail if it fetches anything, logs anything or raises a dialog while it is open."""

    @contextmanager
    def open_report(name, **options):
        url, faults = report_of(name).path.as_uri(), []
        with browser.new_page(**options) as page:
            page.on("request", lambda each: each.url.startswith((url, "data:")) or faults.append(each.url))
            page.on("console", lambda message: faults.append(message.text))
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.goto(url)
            if options.get("java_script_enabled", True):
                settle(page)
            yield page
        assert faults == []

    return open_report


def settle(page):
    page.wait_for_selector("body[data-ready]:not(:has([aria-busy=true]))")


def listed(page):
    return page.locator("#runs tbody bdi").all_text_contents()


def saved(page, selector):
    page.wait_for_timeout(120)  # Chromium drops a page's downloads beyond ten in a second
    with page.expect_download() as download:
        page.locator(selector).first.dispatch_event("click")
    return download.value.path().read_bytes()


def texts_in(page, figure):
    drawing = ElementTree.fromstring(saved(page, f"#figure-{figure} button:text-is('SVG')"))
    return [each.text for each in drawing.iterfind(".//{*}text")]


def point_at(page, figure, across=0.5, down=0.4):
    plot = page.locator(f"#figure-{figure} .plots > div").first
    box = plot.bounding_box()
    plot.hover(position={"x": across * box["width"], "y": down * box["height"]})
    return page.text_content(f"#figure-{figure} .readout")


def enter_span(page, start, end):
    for field, text in (("#from", start), ("#to", end)):
        page.fill(field, text)
        page.press(field, "Enter")


@pytest.mark.parametrize("name", ["two_periods", "globe", "few_sites", "two_targets", "with_members"])
def test_zooming_choosing_saving_going_back_and_printing(opened, report_of, name):
    names = report_of(name).context.names
    with opened(name) as page:
        whole = page.input_value("#from"), page.input_value("#to")
        page.click("#zoom-in")
        span = page.input_value("#from"), page.input_value("#to")
        assert whole[0] < span[0] < span[1] < whole[1]

        page.click(f"#runs bdi:text-is('{names[-1]}')")
        page.fill("#search", names[-1])
        settle(page)
        assert {"Observed", names[0], names[-1]} <= set(texts_in(page, "closer_series"))
        picture = Image.open(io.BytesIO(saved(page, "#figure-gaps button:text-is('PNG')")))
        assert picture.width == 3000
        assert len(np.unique(picture.convert("L"))) > 50
        assert "marked" not in saved(page, "#figure-gaps button:text-is('SVG')").decode()
        assert saved(page, "#methods button").decode().startswith("Using simverdict")
        assert pd.read_csv(io.BytesIO(saved(page, "#ranking .tools button")))["Run"].tolist() == [names[-1]]

        page.goto("about:blank")
        page.go_back()
        settle(page)
        assert (page.input_value("#search"), listed(page)) == (names[-1], [names[-1]])
        assert (page.input_value("#from"), page.input_value("#to")) == span
        assert page.locator("figure[data-marks]:not(:has(.marked))").count() == 0

        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("#figure-closer_series .printed > svg").is_visible()
        assert page.locator("details:not([open])").count() == 0


def test_a_series_is_given_point_by_point_at_the_chosen_site_and_period(opened):
    observed, runs = gauges(6)
    with opened("few_sites") as page:
        page.select_option("#site", "gauge 3")
        page.select_option("#period", "validation")
        page.check("#log")
        page.check("#laid label:has-text('m4') input")
        settle(page)
        enter_span(page, "2001-06-10", "2001-06-12")
        date, _, values = point_at(page, "closer_series").partition(": ")
        read = {name: float(value) for name, value in map(str.split, values.split(" · "))}
        expected = {name: at.loc["2001-06-11", "gauge 3"] for name, at in (runs | {"observed": observed}).items()}
        assert date == "2001-06-11"
        assert read == pytest.approx({name: expected[name] for name in ("observed", "m1", "m2", "m4")}, rel=1e-3)

        box = page.locator("#figure-closer_series .plots").bounding_box()
        page.click("#whole")
        page.mouse.move(box["x"] + 400, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 600, box["y"] + 150, steps=3)
        page.mouse.up()
        assert "2001-05-15" < page.input_value("#from") < page.input_value("#to") < "2001-06-25"

        errors = (runs["m1"] - observed).loc["2001-05":, "gauge 3"]
        worst = pd.read_csv(io.BytesIO(saved(page, ".scroll:has(#worst) + .tools button"))).iloc[0]
        assert worst["When or where"] == f"{errors.abs().idxmax():%Y-%m-%d}"
        assert abs(worst["Error"]) == pytest.approx(errors.abs().max(), rel=0.01)


def test_flipping_between_maps(opened, report_of):
    chart = report_of("globe").context.plot_data.records[0].chart
    with opened("globe") as page:
        for layer, name in (("0", "m1"), ("1", "m2")):
            assert name in texts_in(page, "closer_map")
            _, x, _, y, error = point_at(page, "closer_map", 0.4, 0.3).replace("−", "-").split()
            cell = chart.layers[layer][int((90 - float(y[:-1])) // 10), int((float(x[:-1]) + 5) // 10)]
            assert float(error) == pytest.approx(cell, rel=0.01)
            page.click("#next-run")
            settle(page)


def test_the_table_sorts_filters_copies_and_prints_every_run(opened, report_of):
    ranking = report_of("each_seed").results.ranking
    with opened("each_seed") as page:
        assert listed(page) == list(ranking.index[:20])
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert listed(page) == list(ranking.index)
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        copied = page.evaluate("""() => {
            getSelection().selectAllChildren(document.getElementById("runs"));
            const event = new ClipboardEvent("copy", { clipboardData: new DataTransfer() });
            document.dispatchEvent(event);
            getSelection().empty();
            return event.clipboardData.getData("text/plain");
        }""")
        pasted = pd.read_csv(io.StringIO(copied), sep="\t", index_col="Run")
        np.testing.assert_allclose(pasted["Bias (m)"], ranking["bias"][:20], atol=0.51)
        assert list(pasted.index) == list(ranking.index[:20])

        page.click("#more")
        for descending in (False, True):
            page.click("#runs th:has-text('Bias')")
            bias = ranking.loc[listed(page), "bias"] * (-1 if descending else 1)
            assert bias.diff().min() > -0.1  # in order, but for rounding
        page.click("#runs th.name")
        assert listed(page) == sorted(ranking.index)
        page.select_option("#filter", "best tied")
        assert listed(page) == sorted(report_of("each_seed").results.summary["tied"])
        page.select_option("#filter", "")
        page.fill("#search", "SURF")
        assert listed(page) == ["starting_surface"]
        page.fill("#search", "no such run")
        assert (listed(page), page.text_content("#shown")) == ([], "No run matches.")


def test_a_touch_names_a_mark_and_a_phone_has_room_for_the_page(opened):
    with opened("odd_names", viewport={"width": 390, "height": 800}, has_touch=True) as page:
        page.click("#runs bdi:text-is('=1+1')")
        ring = page.locator("#figure-taylor circle.marked")
        ring.scroll_into_view_if_needed()
        box = ring.bounding_box()
        page.click("#chosen button")
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert page.text_content("#tip bdi") == page.text_content("#chosen bdi") == "=1+1"
        assert page.locator("nav").bounding_box()["y"] == 0

        page.check("#extra")
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        rights = "(all) => all.map((each) => each.getBoundingClientRect().right)"
        assert max(page.eval_on_selector_all(".reason span, .interval, figure .scroll > svg", rights)) <= 390


def test_names_are_text_and_the_table_reads_the_same_without_javascript(opened):
    with opened("odd_names", java_script_enabled=False) as page:
        cells = page.locator("#runs td").all_text_contents()
        assert not page.locator("#search").is_visible()
    with opened("odd_names") as page:
        assert page.locator("#runs td").all_text_contents() == cells
        assert page.text_content("h1").startswith(ODD_NAMES[0])
        assert set(ODD_NAMES) <= set(listed(page)) & set(texts_in(page, "gaps"))
        table = pd.read_csv(io.BytesIO(saved(page, "#ranking .tools button")), index_col="Run")
        assert table.loc[["'=1+1", "short"], "Standing"].tolist() == ["other", "incomplete"]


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


def test_one_click_shows_a_year_and_the_saved_figure_says_which(opened):
    with opened("lead_changes") as page:
        assert page.locator("#years button").all_text_contents() == ["2001", "2002"]
        page.click("#years button:text-is('2002')")
        assert (page.input_value("#from"), page.input_value("#to")) == ("2002-01-01", "2002-12-31")
        titles = {"early, 2002-01-01 to 2002-12-31", "flow", "date", "Run minus observed"}
        assert titles <= set(texts_in(page, "closer_series"))
        picture = Image.open(io.BytesIO(saved(page, "#figure-closer_series button:text-is('PNG')")))
        assert len(np.unique(picture.convert("L"))) > 50
        enter_span(page, "2001", "2001")
        assert (page.input_value("#from"), page.input_value("#to")) == ("2001-01-01", "2001-12-31")


def test_another_periods_leader_can_be_chosen_and_has_a_colour_of_its_own(opened):
    with opened("lead_changes") as page:
        page.select_option("#group-run", label="m12 (leads in late)")
        scores = pd.read_csv(io.BytesIO(saved(page, ".scroll:has(#scores) + .tools button")), index_col="Period")
        assert scores["Rank"].to_dict() == {"early": 12, "late": 1}
        assert scores["RMSE"].tolist() == pytest.approx([1.5, 0.02], rel=0.1)

        page.click("#runs bdi:text-is('m12')")
        settle(page)
        assert page.locator("#run option:checked").text_content() == "m12 (leads in late)"
        colours = page.eval_on_selector_all(".swatch", "(all) => all.map((each) => each.style.borderTopColor)")
        marked = page.eval_on_selector("circle.marked", "(ring) => getComputedStyle(ring).stroke")
        assert (colours[-1], colours.count(marked)) == (marked, 1)


def test_a_saved_table_holds_one_number_in_a_cell(opened, report_of):
    slope = report_of("erosion").results.table("coefficients").query("term == 'slope'").iloc[0]
    with opened("erosion") as page:
        fits = pd.read_csv(io.BytesIO(saved(page, ".scroll:has(.fits) + .tools button")))
        shown = fits.loc[0, ["Slope", "Slope, lower", "Slope, upper"]].tolist()
        assert shown == pytest.approx(slope[["estimate", "lower", "upper"]].tolist(), abs=0.01)
        for at in range(page.locator("button:text-is('CSV')").count()):
            table = pd.read_csv(io.BytesIO(saved(page, f"button:text-is('CSV') >> nth={at}")), dtype=str)
            several = re.compile(r"[−-]?[\d.,e−-]+ (to|±|\(|\[) ?[−-]?\d")
            assert [cell for cell in table.stack().dropna() if several.match(cell)] == []


@pytest.mark.parametrize(("width", "height", "figure"), [(390, 700, "leaders"), (1280, 800, "portrait")])
def test_the_first_screen_holds_the_answer_and_a_figure(opened, width, height, figure):
    with opened("few_sites", viewport={"width": width, "height": height}) as page:
        box = page.locator("header figure svg:visible").first.bounding_box()
        assert box == page.locator(f"#figure-{figure} svg").bounding_box()
        assert page.locator(".brief").bounding_box()["y"] < box["y"] < height - box["height"]
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_works_in_a_notebooks_frame(browser, report_of):
    with browser.new_page() as page:
        page.set_content(Report("", report_of("two_periods").path.read_text(encoding="utf-8"))._repr_html_())
        settle(frame := page.frames[1])
        frame.click("nav a:text-is('Methods')")
        assert frame.evaluate("scrollY") > 1000
        assert frame.input_value("#to") == f"{TRUTH.index[-1]:%Y-%m-%d}"
