"""Real exports, from the command line to the decision: each gives its right result, or names the way on."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from daily import TRACKER, assert_same, joined, noise, tracker_command

import keepunder as ku
from keepunder.cli import main

STOCK = ku.Stock(target="qty", stockouts=0.1)


def daily_sales(days=120, items="ab"):
    dates = pd.date_range("2024-01-01", periods=days)
    whole = pd.DataFrame({"date": np.tile(dates, len(items)), "item": np.repeat([*items], days)})
    whole["qty"] = np.random.default_rng(0).poisson(0.8, len(whole)) + (whole["date"] == dates[0])
    whole.loc[days - 1, "qty"] = 2
    return whole


def each_sale(whole):
    sales = whole.loc[whole.index.repeat(whole["qty"])].assign(qty=1).reset_index(drop=True)
    seconds = np.random.default_rng(1).integers(8 * 3600, 18 * 3600, len(sales))
    return sales.assign(date=sales["date"] + pd.to_timedelta(seconds, "s"))


@pytest.fixture
def command(tmp_path, capsys):
    def command(job, text, *words):
        (tmp_path / "export.csv").write_text(text, encoding="utf-8")
        status = main([job, str(tmp_path / "export.csv"), *words])
        return status, "".join(capsys.readouterr())

    return command


def test_stock_logs_are_refused_until_they_are_explained():
    whole = daily_sales()
    expected = ku.replay(STOCK, whole, by="item").decisions
    for log, option, setting in (
        (whole[whole["qty"] > 0], "--absent zero", {"absent": "zero"}),
        (each_sale(whole), "--sum", {"sum": "day"}),
        (each_sale(whole).assign(date=lambda log: log["date"].dt.normalize()), "--sum", {"sum": "day"}),
    ):
        with pytest.raises(ku.DataError, match=option):
            ku.replay(STOCK, log, by="item")
        assert_same(ku.replay(STOCK, log, by="item", **setting).decisions, expected)
        assert len(ku.replay(STOCK, log, by="item", absent="unknown").decisions) >= len(log)


@pytest.mark.parametrize("setting", [{"absent": "zero"}, {"sum": "day"}])
def test_stock_goes_on_from_a_state_with_only_the_days_sales(tmp_path, setting):
    whole, problem = daily_sales(), STOCK.replace(by="item", **setting)
    log = whole[whole["qty"] > 0] if "absent" in setting else each_sale(whole)
    days = log["date"].clip(lower=pd.Timestamp("2024-04-15")).dt.normalize()
    parts = [ku.replay(problem, rows, state=tmp_path / "state").decisions for _, rows in log.groupby(days)]
    assert_same(joined(parts), ku.replay(STOCK, whole, by="item").decisions)


def test_stock_summaries_say_what_was_read_and_what_the_next_decision_needs(command, tmp_path):
    whole = daily_sales(40, "aA").astype({"qty": object}).assign(promo=0)
    whole.loc[[3, 4, 5], "qty"] = "n/a", "$ -", ""
    words = ["--by", "item", "--target", "qty", "--stockouts", "10%", "--known", "promo"]
    text, page = "Sales\n" + whole.to_csv(index=False), tmp_path / "page.html"
    _, shown = command("stock", text, *words, "--report", str(page))
    notes = json.loads(command("stock", text, *words, "--json")[1])["notes"]
    assert notes == [
        "skipped 1 line above the header",
        "took 2 cells of 'qty' as missing",
        "took 1 padded dash of 'qty' as zero",
        "kept 'a', 'A' in 'item' apart, though they differ only in letter case",
    ]
    for output in shown, page.read_text(encoding="utf-8"):
        assert "add a row for 2024-02-10 with promo filled in and qty empty" in output
        assert "skipped 1 line above the header; took 2 cells" in output
    assert "keepunder stock export.csv" in page.read_text(encoding="utf-8")


def test_stock_with_no_demand_has_not_held_a_fill_rate():
    whole = daily_sales(40).assign(qty=lambda sales: sales["qty"] * (sales["item"] == "a"))
    run = ku.replay(ku.Stock(target="qty", fill_rate=0.5), whole, by="item")
    assert "fill rate [b]: nothing to measure yet" in str(run) and "nan" not in str(run)
    assert "1 limit held, and 1 had nothing to measure" in str(run)
    assert "not tested" in run._repr_html_() and "nan%" not in run.plot().html


def test_an_interval_finds_its_column(command):
    frame = noise(40).assign(end=lambda rows: rows["date"]).rename(columns={"x": "up{a=1,b=2}"})
    for words in [], ["--target", "up{a=1,b=2}"]:
        assert command("interval", frame.to_csv(index=False), *words)[1].startswith("up{a=1,b=2}: ")


def test_an_interval_names_times_that_repeat_within_a_series():
    twice = pd.concat([noise(30), noise(30, 1)]).sort_values("date").assign(host="p1")
    with pytest.raises(ku.DataError, match=r"repeat within the series 'p1'.*--sum.*--time date") as refusal:
        ku.replay(ku.Interval(target="x", by="host"), twice)
    assert "--by" not in str(refusal.value)


def test_a_portfolio_is_of_a_downloads_tickers(command):
    prices = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, (40, 2)).cumsum(axis=0))
    closes = pd.DataFrame(prices, pd.bdate_range("2024-01-01", periods=40, name="Date"), ["AAA", "BBB"])
    download = pd.concat({"Close": closes, "High": closes + 1, "Volume": closes * 1e4}, axis=1)
    plain, stacked = (
        json.loads(command("portfolio", each.to_csv(), "--json")[1]) for each in (closes, download)
    )
    assert stacked["series"] == plain["series"]


def test_output_that_cannot_spell_a_name_escapes_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main([*tracker_command(tmp_path, noise(30).assign(shop="東京")), "--by", "shop"]) == 0
    assert rb"\u6771\u4eac" in stream.buffer.getvalue()


def test_sums_need_times_and_amounts():
    with pytest.raises(ku.SettingError, match="need a time column"):
        ku.replay(TRACKER, noise(9)[["x"]], sum="day")
    with pytest.raises(ku.SettingError, match="do not apply to portfolio"):
        ku.Portfolio(absent="zero")
