"""The cases of which `states/` keeps a saved state. Run this file to write those of a new format."""

from pathlib import Path

import pandas as pd
from daily import PROBLEMS, data_for

import keepunder as ku
from keepunder.state.file import FORMAT, read_state, write_state
from keepunder.state.snapshot import block_of, snapshot_of

STATES = Path(__file__).parent / "states"
DISHES = {"by": "dish", "target": "sold"}
PANELS = {
    "horizon": ku.Interval(**DISHES, horizon=2, overall=True, known="is_holiday", start="2013-10-10"),
    "shared": ku.Stock(**DISHES, fill_rate=0.95, overall=True, every="month"),
    "replenish": ku.Replenish(**DISHES, lead_time=2, fill_rate=0.95, overall=True),
}
CASES = {
    1: PROBLEMS,
    2: PROBLEMS
    | PANELS
    | {
        "alarm-capped": ku.Alarm(target="rain", max_alarms=3, every="week", precision=0.5, past="wind"),
        "portfolio-mandate": ku.Portfolio(
            volatility="12%/yr", drawdown=0.25, fee=0.001, mandate={"assets": {"GOOG": {"max": 0.2}}}
        ),
    },
}


def rows_of(case, is_later=False):
    """Those that the state holds, or those and thirty more."""
    if case not in PANELS:
        return data_for(case.partition("-")[0], 100 + 30 * is_later)
    days = data_for("stock", 40 + 30 * is_later)
    return days.melt(["date", "is_holiday"], ["lamb", "steak", "koefte"], "dish", "sold").drop(range(5))


def contents(path):
    """The decisions and the realised figures that a state holds."""
    state = read_state(path)
    names = state.series.values() if state.format == 1 else [None]
    runs = [ku.load(path, series=name).run() for name in names]
    decisions = pd.concat([run.decisions for run in runs], ignore_index=True)
    return decisions, pd.concat([run.limits for run in runs]).realised


if __name__ == "__main__":
    (folder := STATES / str(FORMAT)).mkdir()
    figures = {}
    for case, problem in CASES[FORMAT].items():
        path = folder / f"{case}.state"
        ku.replay(problem, rows_of(case), state=path)
        decisions, figures[case] = contents(path)
        decisions.to_csv(path.with_suffix(".csv"), index=False)
        if case != "solve":
            state = read_state(path)
            write_state(state._replace(blocks=[block_of(snapshot_of(each)) for each in state.blocks]), path)
        path.with_name(f".{path.name}.lock").unlink(missing_ok=True)
    pd.concat(figures, names=["job", None]).droplevel(1).to_csv(folder / "limits.csv")
