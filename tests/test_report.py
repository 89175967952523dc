"""Reports: their figures against plain arithmetic, and the pages themselves in a real browser."""

import copy
import functools
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from daily import PROBLEMS, TRACKER, data_for, long_noise, noise, tracker_command

import keepunder as ku
from keepunder.cli import main
from keepunder.report.blocks import Chart, Trace
from keepunder.report.figures import figure_of
from keepunder.report.jobs import presenter_of
from keepunder.report.thinning import extremes, means, thinned

HOSTILE = "<script>alert(1)</script>"
MARKUP = "<b>a</b> &amp; %{y}"
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
QUIET += "--disable-component-update --disable-sync"


@functools.cache
def run_of(job):
    return ku.replay(PROBLEMS[job], data_for(job, 400))


def hostile_run(job):
    if job == "solve":
        return ku.replay(TRACKER, noise(300).assign(shop=HOSTILE), by="shop")
    if job == "portfolio":
        return ku.replay(PROBLEMS[job], data_for(job, 300).rename(columns={"AAPL": HOSTILE, "IBM": MARKUP}))
    target = PROBLEMS[job].target[0]
    return ku.replay(PROBLEMS[job], data_for(job, 300).rename(columns={target: HOSTILE}), target=[HOSTILE])


def baselines(record):
    table = presenter_of(record).baselines()[0]
    return pd.DataFrame([[cell.value for cell in row] for row in table.rows], columns=table.heads).set_index(
        "Rule"
    )


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        assert not os.environ.get("CI"), "CI needs chromium on PATH"
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture
def visit(browser, tmp_path):
    """Opens some HTML, and fails if that logs an error, opens a dialog or asks for anything."""
    path, troubles = tmp_path / "report.html", []
    tab = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
    tab.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    tab.on("pageerror", lambda error: troubles.append(error))
    tab.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))

    def opened(html):
        path.write_text(html, encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    yield opened
    tab.close()
    assert not troubles


@pytest.mark.parametrize("job", PROBLEMS)
def test_each_page_draws_offline_and_shows_names_as_text(job, visit):
    tab = visit(hostile_run(job).plot().html)
    assert "held" in tab.inner_text("h1").lower() or "EXCEEDED" in tab.inner_text("h1")
    assert HOSTILE in tab.inner_text("body")
    charts = tab.locator(".chart").all()
    assert len(charts) >= 3
    for chart in charts:
        chart.locator(".scatterlayer .trace path").first.wait_for(state="attached", timeout=10_000)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    if job == "portfolio":
        assert {HOSTILE, MARKUP} <= set(tab.locator(".legendtext").all_text_contents())
        charts[-1].hover()
        tab.locator(".hoverlayer text").first.wait_for()
        assert HOSTILE in tab.locator(".hoverlayer").last.text_content()
        assert MARKUP in tab.locator(".hoverlayer").last.text_content()


def test_an_overview_sorts_lists_failures_and_opens_a_series(visit):
    data = long_noise(100, "abcd")
    data.loc[data.shop == "d", "x"] = np.nan
    tab = visit(ku.replay(TRACKER, data, by="shop").plot().html)
    assert "1 series could not be run" in tab.inner_text("h1")
    assert "no row has a value" in tab.inner_text("table")
    table = tab.locator("table").nth(1)
    column = table.locator("th").all_inner_texts().index("Mean loss")
    for descending in (False, True):
        table.locator("th").nth(column).click()
        losses = list(map(float, table.locator(f"td:nth-child({column + 1})").all_inner_texts()))
        assert len(set(losses)) == 3
        assert losses == sorted(losses, reverse=descending)
    assert tab.locator(".scatterlayer").count() == 0
    table.get_by_role("link", name="b").click()
    tab.locator("details[open] .scatterlayer .trace").first.wait_for(state="attached")


def test_a_sweep_draws_its_curve_in_a_notebook_frame(visit):
    sweep = ku.sweep(PROBLEMS["portfolio"], data_for("portfolio", 300), cvar=[0.03, 0.01, 0.02])
    frame = visit(sweep.plot()._repr_html_()).frames[1]
    frame.wait_for_selector(".scatterlayer .point")
    x, y = frame.evaluate("['x', 'y'].map(k => [...document.querySelector('.chart')._fullData[0][k]])")
    assert x == [0.01, 0.02, 0.03]
    assert y == pytest.approx(sweep.table.sort_values("cvar")["growth"], abs=1e-3)
    for html in (frame.inner_text("table"), sweep._repr_html_()):
        assert "a period late" in html and "Break-even fee" in html


def test_the_next_decision_is_at_the_top_and_the_misses_are_dated(visit):
    data = data_for("stock", 400)
    run = ku.replay(ku.Stock(target="steak", stockouts=0.1), data)
    tab = visit(run.plot().html)
    assert tab.inner_text("h2") == "The next decision, for 2014-11-08 (row 400)"
    tab.get_by_text("Stock-outs, by date").click()
    missed = data["date"][data["steak"] > run.decisions["order"][:400]]
    assert tab.locator(".fold td:first-child").all_inner_texts() == missed.tolist()[::-1]


def test_a_hover_shows_one_day(visit):
    tab = visit(ku.replay(ku.Stock(target="steak", stockouts=0.1), data_for("stock", 700)).plot().html)
    chart = tab.locator("figure", has_text="The whole run").locator(".chart")
    for x in range(80, 330, 50):
        chart.hover(position={"x": x, "y": 150})
        tab.wait_for_timeout(80)  # plotly answers a mouse twenty times a second
        days = chart.evaluate("chart => chart._hoverdata.map(point => point.x)")
        assert len(days) == 2 and len(set(days)) == 1
        assert days[0] in chart.locator(".hoverlayer").text_content()


def test_a_swipe_on_a_chart_scrolls_the_page(browser):
    tab = browser.new_page(
        viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True, offline=True
    )
    tab.set_content(run_of("portfolio").plot().html)
    (chart := tab.locator(".chart").first).scroll_into_view_if_needed()
    box, before = chart.bounding_box(), tab.evaluate("scrollY")
    touch = functools.partial(tab.context.new_cdp_session(tab).send, "Input.dispatchTouchEvent")
    for step, kind in enumerate(["touchStart", *["touchMove"] * 8]):
        touch({"type": kind, "touchPoints": [{"x": 200, "y": box["y"] + box["height"] / 2 - 15 * step}]})
    touch({"type": "touchEnd", "touchPoints": []})
    tab.wait_for_function(f"() => scrollY > {before + 50}", timeout=5_000)
    tab.close()


def test_hidden_columns_are_named_and_settings_sort_as_numbers(visit):
    sweep = ku.sweep(PROBLEMS["portfolio"], data_for("portfolio", 60), cvar=[0.015, 0.02, 0.0125])
    tab = visit(sweep.plot().html)
    assert "Deepest fall" in tab.locator(".more").first.inner_text()
    tab.locator("th").first.click()
    assert tab.locator("table").first.locator("td:first-child").all_inner_texts() == ["1.25%", "1.5%", "2%"]
    tab.set_viewport_size({"width": 1200, "height": 800})
    tab.locator(".more").first.wait_for(state="hidden")


def test_dark_on_screen_and_light_and_unfolded_in_print(visit):
    tab = visit(ku.replay(TRACKER, long_noise(60, "ab"), by="shop").plot().html)
    colours = (
        "[getComputedStyle(document.documentElement).backgroundColor, getComputedStyle(document.body).color]"
    )
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate(colours) == ["rgb(20, 20, 20)", "rgb(227, 231, 236)"]
    tab.evaluate(
        """addEventListener("beforeprint", () => { window.printed = [...document.querySelectorAll(".chart")]
            .map(chart => chart.checkVisibility() && chart.querySelector("svg").getAttribute("width")) })"""
    )
    tab.pdf()
    assert set(tab.evaluate("printed")) == {"660"}
    assert tab.locator("details[open]").count() == 0
    tab.emulate_media(media="print")
    assert tab.evaluate(colours) == ["rgb(255, 255, 255)", "rgb(29, 35, 42)"]


@pytest.mark.parametrize("job", ["interval", "stock", "alarm", "solve"])
def test_keepunders_row_among_the_rules_is_the_verdicts(job):
    record = run_of(job).records[0]
    for i, name in enumerate(record.limit_names):
        worst = (min if record.standings[i].floor else max)(each.realised for each in record.standings_of(i))
        assert baselines(record).loc["keepunder", name] == worst


def test_thinned_lines_keep_each_misss_round_and_say_so():
    rng, rounds = np.random.default_rng(0), np.arange(50_000)
    order, demand = rng.normal(3, 1, (2, len(rounds))) - [[0], [4]]
    missed = rounds[demand > order]
    traces = [
        Trace("a", rounds, order),
        Trace("b", rounds, demand),
        Trace("", missed, demand[missed], style="dots"),
    ]
    orders, demands, dots = thinned(traces, 2_000)
    assert len(orders.x) < 2_000 and set(missed) == set(dots.x) <= set(orders.x) == set(demands.x)
    assert (orders.y == order[orders.x]).all()
    assert "thinned" in figure_of(Chart("", traces), 2_000)["note"]
    assert not figure_of(Chart("", traces), 50_000)["note"]


def test_a_notebook_table_is_small_and_escaped():
    html = hostile_run("stock")._repr_html_()
    assert "<script" not in html and "&lt;script&gt;" in html and len(html) < 5_000


def test_a_broken_limit_leads_the_page():
    problem = ku.Formula(decision={"y": (0, 1)}, minimize="(y - x)**2", subject_to=["y + x <= 0.1"])
    assert "<h1>The limit was EXCEEDED: mean of" in ku.replay(problem, noise(200)).plot().html


@pytest.mark.parametrize("rows", [1, 2, 6])
@pytest.mark.parametrize("job", PROBLEMS)
def test_a_run_of_a_few_rows_has_a_page(job, rows):
    run = ku.replay(PROBLEMS[job], data_for(job, rows))
    assert "The next decision" in run.plot().html and "<table" in run._repr_html_()


def test_a_rolling_baseline_uses_only_the_past():
    demand = data_for("stock", 400)["steak"].to_numpy(float)
    (record,) = ku.replay(ku.Stock(stockouts=0.1, delay=3), demand).records
    rivals = presenter_of(record).rivals()
    orders = rivals["Quantile of the last 200 rounds"][:, 0]
    assert orders[300] == pytest.approx(np.quantile(demand[97:297], 0.9))
    orders, shared = (
        np.where(np.isnan(orders), record.journal.decisions[: len(orders), 0], orders),
        record.scored,
    )
    line = baselines(record).loc["Quantile of the last 200 rounds"]
    assert line["Mean left over"] == pytest.approx((orders[:400] - demand)[shared].clip(min=0).mean())
    assert line["stock-outs"] == pytest.approx((demand > orders[:400])[shared].mean())


def test_the_best_fixed_order_just_meets_a_fill_rate():
    (record,) = ku.replay(ku.Stock(target="steak", fill_rate=0.95), data_for("stock", 400)).records
    assert baselines(record).loc["Best fixed choice (hindsight)", "fill rate"] == pytest.approx(0.95)


def test_the_best_fixed_decision_of_a_formula_is_found():
    line = baselines(run_of("solve").records[0]).loc["Best fixed decision found (hindsight)"]
    assert line["Mean loss"] == pytest.approx(((0.25 - noise(400)["x"]) ** 2).mean(), rel=1e-4)


def test_never_and_always_alarming_are_the_extremes():
    table = baselines(run_of("alarm").records[0])[["Incidents missed", "false alarms"]]
    assert table.loc[["Never alarm", "Always alarm"]].to_numpy().tolist() == [[1, 0], [0, 1]]


def test_thinning_keeps_extremes_and_lone_dots():
    y = np.random.default_rng(0).normal(size=1_000_000)
    y[[123_456, 654_321]] = 50, -50
    kept = extremes(np.arange(len(y)), y, 1_000)
    assert len(kept) <= 1_000 and {0, 123_456, 654_321, len(y) - 1} <= set(kept)
    x = np.r_[np.arange(10_000), 500_000, 1_000_000]
    assert 10_000 in extremes(x, np.zeros(len(x)), 100)
    assert means(np.arange(6), np.arange(6.0), 2)[1].tolist() == [1, 4]


def test_a_long_chart_is_small():
    rounds = np.arange(1_000_000)
    chart = Chart("long", [Trace("a", rounds, np.sin(rounds))], times=rounds * 60.0)
    assert len(str(figure_of(chart, 4_000))) < 40 * 4_000


def test_a_thousand_series_fit_in_ten_megabytes():
    (panel,) = ku.replay(TRACKER, noise(5_000)).panels
    twins = [copy.copy(panel) for _ in range(1_000)]
    for i, twin in enumerate(twins):
        twin.names = panel.names._replace(series=[panel.names.series[0]._replace(name=f"shop {i}")])
    page = ku.Run(twins).plot()
    assert len(page.html.encode()) < 10e6 and "shop 999" in page.html


def test_the_command_writes_a_report_and_refuses_a_bad_name_first(tmp_path, capsys):
    words = tracker_command(tmp_path, noise(60))
    assert main([*words, "--report", str(tmp_path / "page.html")]) == 0
    assert "<h1>The limit held" in (tmp_path / "page.html").read_text(encoding="utf-8")
    for name in ("page.pdf", "data.csv", "missing/page.html"):
        assert main([*words, "--out", str(tmp_path / "out.csv"), "--report", str(tmp_path / name)]) == 2
        assert name in capsys.readouterr().err and not (tmp_path / "out.csv").exists()
