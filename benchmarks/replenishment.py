"""`replenish` beside a LightGBM quantile pipeline and the textbook rule, on one panel and one shelf.

uv run --group peers benchmarks/replenishment.py

The panel is simulated, with the size of the VN2 contest's: 599 items over 165 weeks, mostly slow movers, with
a common season and drifting levels. Each rival orders up to a level, and is tuned on the scored weeks.
"""

import lightgbm
import numpy as np
import pandas as pd
from timing import timed

import keepunder as ku

ITEMS, WEEKS, LEAD, HOLDING, SHORTAGE = 599, 165, 2, 0.2, 1.0
FIRST_FIT, REFIT, SCORED = 12, 4, 104  # weeks


def simulate(rng):
    season = np.exp(0.3 * np.cos(2 * np.pi * np.arange(WEEKS) / 52) + 0.7 * (np.arange(WEEKS) % 52 == 47))
    levels = np.exp(rng.normal(0.2, 1.1, ITEMS) + rng.normal(0, 0.05, (WEEKS, ITEMS)).cumsum(axis=0))
    return rng.poisson(season[:, None] * levels * rng.gamma(4, 1 / 4, levels.shape)).astype(float)


def cost(demand, order_in):
    """Of the scored weeks. `order_in` is given the week, and what is on hand and due."""
    stock, due, summed = np.zeros(ITEMS), [np.zeros(ITEMS)] * LEAD, 0.0
    for week, wanted in enumerate(demand):
        due.append(order_in(week, stock + sum(due)))
        stock = stock + due.pop(0)
        lost, stock = (wanted - stock).clip(min=0), (stock - wanted).clip(min=0)
        summed += (week >= SCORED) * (HOLDING * stock.sum() + SHORTAGE * lost.sum())
    return summed


def up_to(levels):
    return lambda week, position: (np.rint(np.nan_to_num(levels[week])) - position).clip(min=0)


def by_keepunder(demand):
    weeks = pd.date_range("2021-04-12", periods=WEEKS, freq="7D")
    table = pd.DataFrame(demand, weeks).rename_axis(index="week", columns="item").stack().rename("sold")
    problem = ku.Replenish(by="item", lead_time=LEAD, holding_cost=HOLDING, shortage_cost=SHORTAGE)
    lines = ku.replay(problem, table.reset_index()).decisions.astype({"series": int})
    return lines.pivot(index="row", columns="series", values="order").fillna(0).to_numpy()


def by_lightgbm(demand, level):
    """A quantile of the demand over the lead time and one week more, from one model for all items."""
    sold = pd.DataFrame(demand)
    past, ahead = sold.shift(), sold.rolling(LEAD + 1).sum().shift(-LEAD)
    scale = past.rolling(26, 1).mean() + 1
    columns = [past.shift(lag) for lag in range(4)] + [past.rolling(n, 1).mean() for n in (4, 8, 13, 52)]
    columns += [past.rolling(13, 2).std(), ahead.shift(52)]
    week = np.broadcast_to(np.arange(WEEKS)[:, None] % 52, demand.shape)
    inputs = np.stack([*(each / scale for each in columns), scale, week], axis=-1)
    targets, levels = (ahead / scale).to_numpy(), np.full(demand.shape, np.nan)
    settings = {"objective": "quantile", "alpha": level, "num_threads": 1, "verbose": -1}
    for now in range(FIRST_FIT, WEEKS, REFIT):
        seen, coming = slice(1, now - LEAD), slice(now, now + REFIT)
        model = lightgbm.train(
            settings, lightgbm.Dataset(np.vstack(inputs[seen]), targets[seen].ravel()), 100
        )
        levels[coming] = model.predict(np.vstack(inputs[coming]), num_threads=1).reshape(-1, ITEMS)
    return levels * scale.to_numpy()


if __name__ == "__main__":
    demand = simulate(np.random.default_rng(0))
    by_keepunder(demand)  # compiles
    orders, own_seconds = timed(by_keepunder, demand)
    levels, peer_seconds = timed(by_lightgbm, demand, 0.6)
    recent = pd.DataFrame(demand).shift().rolling(13, 2)
    mean, spread = (LEAD + 1) * recent.mean().to_numpy(), np.sqrt(LEAD + 1) * recent.std().to_numpy()
    boosted = min(cost(demand, up_to(levels * factor)) for factor in np.linspace(0.7, 1.3, 13))
    textbook = min(cost(demand, up_to(mean + z * spread)) for z in np.linspace(-0.5, 1.5, 21))
    print("| rule | cost | CPU seconds |\n|---|---|---|")
    print(f"| keepunder | {cost(demand, lambda week, _: orders[week]):,.0f} | {own_seconds:.1f} |")
    print(f"| LightGBM quantile, scaled with hindsight | {boosted:,.0f} | {peer_seconds:.1f} |")
    print(f"| normal safety stock, set with hindsight | {textbook:,.0f} | |")
    print(f"\nkeepunder takes {own_seconds / peer_seconds:.2f} of LightGBM's time.")
