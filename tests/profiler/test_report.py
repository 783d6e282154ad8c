"""report.html, as a person sees it in a browser."""

import re

import pytest
from harness import Graph, Project, run
from profiling import MARKUP

# Plotly's layer that takes the pointer's events over the first panel of a chart.
LANES = '#timeline .nsewdrag[data-subplot="xy"]'


def write_report(graph, folder, quantization_error=False):
    project = Project(graph, folder)
    project.compile("--target", "m1")
    flags = ["-m", project.model, "--input", project.samples] if quantization_error else []
    run("profile", project.program, "-o", folder / "profile", *flags)
    return folder / "profile/report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Layers of unlike cost and a host node. Every name has markup, so any finding shows some."""
    g = Graph()
    x = g.conv(g.input(1, 3, 48, 48), 8, 3, 3, 3, pads=[1] * 4, name=MARKUP)
    x = g.conv(x, 40, 8, 3, 3, pads=[1] * 4, name=f"{MARKUP} b")
    x = g.conv(x, 8, 40, 3, 3, strides=[3, 3], pads=[1] * 4, name=f"{MARKUP} c")
    g.Det(x, name=f"{MARKUP} on the host")
    return write_report(g, tmp_path_factory.mktemp("report"), quantization_error=True)


@pytest.fixture
def page(browser, report):
    """Whatever a test does to the page, it must log no error and ask for nothing."""
    yield browser.open(report)
    assert_quiet(browser)


def assert_quiet(page):
    page.settle()
    assert page.errors == []
    assert page.requests == []
    assert not re.search(r"\b(NaN|undefined|null|Infinity)\b|∞", page.one("main").text)


def data(page):
    return page.evaluate("JSON.parse(document.getElementById('profile').textContent)")


def titles(page):
    return page.texts("#layers th")


def cells(page, title):
    return page.texts(f"#layers td:nth-child({titles(page).index(title) + 1})")


def time_range(page):
    return page.evaluate("document.querySelector('#timeline .chart').layout.xaxis.range")


def tooltip_title(page):
    page.wait_for(page.one("#tooltip").is_displayed)
    assert page.all("b") == []
    return page.texts("#tooltip h3")[0]


def test_the_summary_calls_the_speed_modelled_and_an_upper_bound(page):
    tiles = page.one("#tiles").text
    assert "Modelled speed" in tiles
    assert "an upper bound" in tiles
    assert f"{data(page)['cycles']:,}" in tiles
    assert not page.one("#timing-only").is_displayed()


def test_the_policy_forbids_the_network(page):
    policy = page.one("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert "default-src 'none'" in policy
    assert set(re.findall(r"[^\s;]*[:*][^\s;]*", policy)) == {"data:"}


def test_the_charts_have_drawn(page):
    profile = data(page)
    lanes = page.one("#timeline .heatmaplayer image")
    assert lanes.get_attribute("href").startswith("data:image/png")
    assert lanes.rect["width"] > 500
    # The DRAM rate, and each core's SRAM.
    assert len(page.all("#timeline .js-line")) == 1 + profile["machine"]["cores"]
    assert len(page.all("#roofline .js-line")) == 1
    assert len(page.all("#roofline .point")) == sum(it["macs"] > 0 for it in profile["layers"])


@pytest.mark.parametrize(
    ("title", "key"), [("Busy", lambda text: int(text.replace(",", ""))), ("Layer", str)]
)
def test_a_column_sorts_both_ways(page, title, key):
    heading = page.all("#layers th")[titles(page).index(title)]
    orders = {}
    for _ in range(2):
        heading.click()
        orders[heading.get_attribute("aria-sort")] = [key(text) for text in cells(page, title)]
    values = sorted(orders["ascending"])
    assert len(set(values)) > 1
    assert orders == {"ascending": values, "descending": values[::-1]}


def test_the_filter_narrows_the_table(page):
    page.one("#layers input").send_keys('"X" <B>')
    assert MARKUP in cells(page, "Layer")
    page.one("#layers input").send_keys(" absent")
    assert cells(page, "Layer") == []


def test_dragging_zooms_the_timeline(page):
    cycles = data(page)["cycles"]
    page.pointer(page.one(LANES), 0.25).click_and_hold().move_by_offset(200, 0).release().perform()
    page.wait_for(lambda: time_range(page) != [0, cycles])
    start, end = time_range(page)
    assert 0.2 * cycles < start < end < 0.5 * cycles
    page.one("#timeline .action").click()
    page.wait_for(lambda: time_range(page) == [0, cycles])


def test_a_name_stays_text_in_the_tables_and_the_advice(page):
    assert MARKUP in cells(page, "Layer")
    assert page.texts("#placement td.names") == [f"{MARKUP} on the host"]
    assert any(MARKUP in name for name in page.texts("#advice .name"))
    assert page.all("b") == []


@pytest.mark.parametrize("section", ["#layers", "#advice"])
def test_a_name_stays_text_in_its_tooltip(page, section):
    page.point_at(next(name for name in page.all(f"{section} .name") if MARKUP in name.text))
    assert MARKUP in tooltip_title(page)


def test_a_name_stays_text_in_the_roofline(page):
    page.point_at(page.one("#roofline .point"))
    assert MARKUP in tooltip_title(page)


def test_a_name_leads_to_its_blocks_in_the_timeline(page):
    profile = data(page)
    index = [layer["name"] for layer in profile["layers"]].index(MARKUP)
    lanes = profile["timeline"]["lanes"]
    _, middle, row = max(
        (end - start, (start + end) / 2, row)
        for row, lane in enumerate(lanes)
        for start, end, layer in zip(lane["start"], lane["end"], lane["layer"], strict=True)
        if layer == index
    )
    page.all("#layers .name")[cells(page, "Layer").index(MARKUP)].click()
    assert page.texts("#timeline .name") == [MARKUP]
    start, end = time_range(page)
    page.point_at(page.one(LANES), (middle - start) / (end - start), (row + 0.5) / len(lanes))
    assert tooltip_title(page) == MARKUP


def test_the_error_is_listed_when_samples_are_given(page):
    assert any(text.endswith(" dB") for text in cells(page, "SQNR"))


def test_a_program_without_macs_or_samples(browser, g, tmp_path):
    g.MaxPool(g.input(1, 8, 16, 16), kernel_shape=[2, 2])
    page = browser.open(write_report(g, tmp_path))
    assert "SQNR" not in titles(page)
    assert "upper bound" not in page.one("main").text
    assert_quiet(page)


def test_a_program_that_runs_on_the_host_alone(browser, g, tmp_path):
    g.Det(g.input(1, 4, 4), name="determinant")
    page = browser.open(write_report(g, tmp_path))
    assert page.texts("#placement td.names") == ["determinant"]
    assert_quiet(page)
