import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image
from report.reports import ODD_NAMES, STUDIES, Report, label_faults, wide_study
from studies import TRUTH, noisy, write_study

from simverdict.regression.transform import Transform
from simverdict.report.figures.axis_scale import LOGARITHMIC, AxisScale, set_scales
from simverdict.report.figures.canvas import dots
from simverdict.report.layout import any_letters, distinguished, shortened, width_of
from simverdict.report.ruler import Ruler
from simverdict.report.style import new_figure, save_figure, themed

ALWAYS = {"densities", "boxes", "quantiles"}
PAIRED = ALWAYS | {"gaps", "leaders", "checks", "taylor", "diagnostics_1", "diagnostics_2"}


def texts_of(drawing):
    return [text.get_text() for text in drawing.figure.findobj(Text)]


def assert_legible(report):
    with themed(), any_letters():
        for drawing in report.drawings.values():
            drawing.figure.draw_without_rendering()  # which puts each label in its final place
        faults = {name: label_faults(drawing.figure) for name, drawing in report.drawings.items()}
    assert {name: found for name, found in faults.items() if found} == {}


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("name", STUDIES)
def test_no_label_overlaps_or_is_cut_off(report_of, name):
    assert_legible(report_of(name))


def test_nor_with_the_real_cmip6_names(public, tmp_path):
    observed = f"{{path: {public}/cmip6/obs_annual.csv, where: {{Source: GISTEMP}}}}"
    settings = "aggregate: year\nanomaly: [1961, 1990]\nmin_coverage: 0.5"
    report = Report(write_study(tmp_path, settings, observed, public / "cmip6" / "models" / "*.csv"))
    assert_legible(report)
    assert report.context.ranked == 35
    assert set(report.context.names) <= set(texts_of(report.drawings["gaps"]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("erosion", PAIRED | {"maps", "parameters"}),
        ("globe", PAIRED | {"maps", "series"}),
        ("scattered", PAIRED | {"maps"}),
        ("stations", PAIRED | {"series"}),
        ("distributions", ALWAYS | {"gaps", "leaders", "checks", "moments"}),
        ("grids_as_distributions", ALWAYS | {"gaps", "leaders", "checks", "moments", "maps"}),
        ("one_run", ALWAYS | {"series", "taylor", "diagnostics_1"}),
    ],
)
def test_the_figures_suit_the_study(report_of, name, expected):
    assert set(report_of(name).drawings) == expected


def test_names_are_text_in_the_files(report_of):
    folder = report_of("odd_names").path.parent / "figures"
    for name in ("gaps", "densities", "boxes", "checks"):
        drawing = ElementTree.parse(folder / f"{name}.svg")
        assert set(ODD_NAMES) <= {each.text for each in drawing.iterfind(".//{*}text")}
        assert drawing.find(".//{*}script") is None


def test_a_blown_up_run_flattens_no_figure(report_of):
    drawings = report_of("odd_names").drawings
    for name in ("gaps", "densities", "boxes", "quantiles", "taylor"):
        axes = drawings[name].figure.axes[0]
        assert np.abs([axes.get_xlim(), axes.get_ylim()]).max() < 50, name
    assert "blown" in drawings["taylor"].caption


def test_the_taylor_diagram_puts_a_run_at_its_centred_error_from_the_observations(report_of):
    report = report_of("long_names")
    best, sd = report.results.ranking.iloc[0], report.context.site.observed_sd
    ((x, y),) = report.drawings["taylor"].figure.axes[0].collections[-1].get_offsets()  # the best is drawn last
    centred = np.sqrt((best["rmse"] ** 2 - best["bias"] ** 2) * 200 / 199)
    assert np.hypot(x - 1, y) == pytest.approx(centred / sd)


def test_a_gap_is_drawn_with_the_interval_that_decides_its_tie(report_of):
    report = report_of("erosion")
    bars = np.array(report.drawings["gaps"].figure.axes[0].collections[-1].get_segments())[:16, :, 0]
    ranked = report.results.ranking.iloc[:16]
    np.testing.assert_allclose(bars.mean(axis=1), ranked["gap"], atol=1e-9)
    assert list(bars[:, 0] > 0) == list(ranked["untied_by"] == "gap")


def test_every_plot_of_a_panel_says_what_is_good(report_of):
    texts = texts_of(report_of("erosion").drawings["diagnostics_1"])
    assert sum(text.startswith("Good: ") for text in texts) == 9


def test_a_parameter_is_on_a_log_axis_only_if_it_was_swept_on_one(report_of):
    texts = set(texts_of(report_of("ten_thousand").drawings["parameters"]))
    assert {"rate (log scale)", "gain"} <= texts


@pytest.mark.parametrize("transform", [Transform(), LOGARITHMIC, Transform("sqrt", floor=1e-12)])
def test_a_tick_stands_where_its_label_says(transform):
    random, axes = np.random.default_rng(0), new_figure(4, 3).subplots()
    for _ in range(100):
        low = 10 ** random.uniform(-9, 9)
        ends = np.array([low, low * (1 + 10 ** random.uniform(-5, 6))])
        axis = [axes.xaxis, axes.yaxis][random.integers(2)]
        AxisScale.over(ends, transform=transform).set_on(axis)
        values = np.array([float(each.get_text().replace(",", "").replace("−", "-")) for each in axis.get_ticklabels()])
        places, span = axis.get_transform().transform(axis.get_ticklocs()), np.ptp(transform.apply(ends))
        assert values.size
        np.testing.assert_allclose(places, transform.apply(values), rtol=0, atol=1e-6 * span)


def test_tick_labels_stand_where_matplotlib_would_put_them():
    def places(svg):
        texts = ElementTree.fromstring(svg).iterfind(".//{*}text[@x]")
        return {each.text: (float(each.get("x")), float(each.get("y"))) for each in texts}

    with themed():
        axes = (figure := new_figure(4, 3)).subplots()
        set_scales(axes, AxisScale(2e3, 3e6, transform=LOGARITHMIC), AxisScale(45, -12))
        ours = places(save_figure(figure, None, "ours", ""))
        for ruler in figure.findobj(Ruler):
            ruler.axis.set_visible(True)
            ruler.remove()
        figure.savefig(file := io.StringIO(), format="svg")
    theirs = places(file.getvalue())
    assert len(theirs) > 6
    assert ours == {label: pytest.approx(at, abs=0.5) for label, at in theirs.items()}


@pytest.mark.parametrize("kind", ["cloud", "rasterized", "image"])
def test_pixels_stand_where_their_values_lie(kind):
    with themed():
        axes = (figure := new_figure(4, 3)).subplots()
        if kind == "image":
            pixels = np.zeros((10, 10, 4))
            pixels[2, 1] = 1, 0, 0, 1
            axes.imshow(pixels, extent=(0, 10, 0, 10), interpolation="none")
        elif kind == "cloud":
            dots(axes, np.full(500, 1.5), np.full(500, 7.5), color="red")
        else:
            axes.scatter([0.5, 2], [6.5, 8], [9, 18], "red", linewidths=0, rasterized=True)
        set_scales(axes, AxisScale(0, 10), AxisScale(0, 10))
        image = ElementTree.fromstring(save_figure(figure, None, kind, "")).find(".//{*}image")
    png = base64.b64decode(image.get("{http://www.w3.org/1999/xlink}href").partition(",")[2])
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGBA"))
    rows, columns = np.nonzero(pixels[..., 3] > 127)
    assert (pixels[rows, columns, :3] == (255, 0, 0)).all()
    across, _, _, down, left, top = map(float, re.findall(r"[-+.e\d]+", image.get("transform")))
    centre = left + across * (columns.mean() + 0.5), 3 * 72 - top - down * (rows.mean() + 0.5)
    assert axes.transData.inverted().transform(centre) == pytest.approx((1.5, 7.5), abs=0.06)


def test_a_share_off_the_scale_is_written_at_the_end_where_it_lies(tmp_path):
    spiked = np.arange(TRUTH.size) % 20 == 0
    runs = {"sinks": noisy(1) - 500 * spiked, "soars": noisy(1) + 900 * spiked}
    remarks = Report(wide_study(tmp_path, runs)).drawings["densities"].figure.axes[0].texts
    found = {text.get_position(): text.get_text() for text in remarks if "off the scale" in text.get_text()}
    assert found == {(0, 0): "← 5% off the scale", (1, 1): "5% off the scale →"}


def test_a_long_name_keeps_both_ends():
    short = shortened(f"start\n{'x' * 500}end", 1.5)
    assert (short[:6], short[-3:]) == ("start ", "end")
    assert 1.3 < width_of(short) <= 1.5


def test_shortened_names_keep_the_words_in_which_they_differ():
    random = np.random.default_rng(0)
    for _ in range(30):
        words = [f"setting{at}={random.integers(1000)}" for at in range(9)]
        first, second = random.choice(9, 2, replace=False)
        kept = [(f"K={k}", f"D={d}") for k in ("1e-05", "2e-05") for d in ("0.01", "0.03")]
        names = ["_".join({first: k, second: d}.get(at, word) for at, word in enumerate(words)) for k, d in kept]
        *short, other = distinguished([*names, "the_surface_from_which_all_of_the_runs_started"], 1.7)
        assert all(k in name and d in name for name, (k, d) in zip(short, kept, strict=True)), short
        assert max(map(width_of, [*short, other])) <= 1.7


def test_the_caption_on_spread_agrees_with_the_ranking(report_of):
    report = report_of("with_members")
    ratio = report.context.column("spread_ratio")[0]
    assert f"The best run's spread is {ratio:.2g}" in report.drawings["members"].caption
    assert "0.67 to 1.5 times the real error, which is about right" in report.drawings["members"].caption


def test_a_saved_figure_says_which_period_and_dates_it_shows(report_of):
    drawing = ElementTree.parse(report_of("floods").path.parent / "figures" / "taylor.svg")
    assert drawing.findall(".//{*}text")[-1].text == "1990-01-31 to 1998-03-19"
    drawings = report_of("few_sites").drawings
    assert drawings["portrait"].when == drawings["site_1_series"].when == "calibration, 2001-01-01 to 2001-04-30"
    assert drawings["portrait_2"].when == "validation, 2001-05-01 to 2001-07-19"
