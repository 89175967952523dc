"""Quantile averaging (Vincent's method) over the members, with exponential weights:

    weight = prior x exp(-KEENNESS x (its recent pinball loss / the network's - 1))

A series is judged by its own losses as far as it has any, and by the panel's otherwise. Weights that chase
the best blend do worse: all series err together, so a panel has much less evidence than it has cells.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, each_grown, grown, ints
from keepunder.jit import add_scaled, clip, compiled, fill
from keepunder.learning.perceptron import Singles
from keepunder.learning.pooling.fan import HIGH, KNOTS, LEVELS, LOW, MEDIAN
from keepunder.learning.pooling.members import NAMES, NETWORK

# As in `NAMES`. The plain rules serve as insurance, and a user's forecast is trusted from the start.
PRIORS = np.array([1.0, 0.5, 0.3, 0.2, 1.0, 3.0])
KEENNESS = 8.0  # a loss an eighth above the network's divides a weight by e
SCORED = ((LOW, 1.0), (MEDIAN, 0.4), (HIGH, 1.0))  # the knots that are scored, and what each counts for
WILD_LOSS = 5.0  # scales: no one outcome counts for more
OWN_MEMORY, PANEL_MEMORY = 200, 20  # rounds: a panel has many cells in each, and can afford to follow change
PANEL_WORTH = 15.0  # the panel's losses count as so many of a series' own, at the first step
ENDS = 2  # the first and the last step are scored, and the weights of the others lie between
LATENESS = 2  # rounds past its due that an outcome may come and still be scored


@compiled
class Losses(NamedTuple):
    """Fading sums, by series, end and member. The panel's are one more series, in a struct of their own."""

    excesses: Floats  # the member's loss less the network's,
    networks: Floats  # the network's in the same rounds,
    counts: Floats  # and their number

    def add(self, series: int, end: int, member: int, excess: float, network: float, memory: float) -> None:
        place, kept = (series, end, member), 1 - 1 / memory
        self.excesses[place] = kept * self.excesses[place] + excess
        self.networks[place] = kept * self.networks[place] + network
        self.counts[place] = kept * self.counts[place] + 1


@compiled
class Blend(NamedTuple):
    alongs: (
        Floats  # for each target: how far it lies from the first to the last, in the logarithm of its step
    )
    own: Losses
    panel: Losses
    newest: Ints  # for each series: its last row that has been settled
    rows: Ints  # series x slot: a ring of the rows whose forecasts await their outcomes,
    units: Floats  # their scales,
    centres: Floats  # x end: the network's medians,
    quantiles: Singles  # and x member x scored knot: the quantiles, from that median and in that scale
    evidence: Floats  # scratch, end x member: the log of the weight over the prior
    weights: Floats  # scratch, for each member

    def mix(self, series: int, row: int, scale: float, fans: Floats, out: Floats) -> None:
        """Write each target's fan."""
        last = len(fans) - 1
        self.keep(series, row, scale, fans)
        for end in range(min(ENDS, len(fans))):
            for member in range(len(NAMES)):
                self.evidence[end, member] = -KEENNESS * self.relative_excess(
                    series, end, member, 1 + end * last
                )
        for target in range(len(fans)):
            self.weigh(self.alongs[target], fans[target])
            fill(out[target], 0.0)
            for member, weight in enumerate(self.weights):
                if weight > 0:
                    add_scaled(weight, fans[target, member], out[target])
            # Only the network has seen enough outcomes to know the far tails.
            fan, network = out[target], fans[target, NETWORK]
            fan[0] = min(fan[0], fan[1] + network[0] - network[1])
            fan[KNOTS - 1] = max(fan[KNOTS - 1], fan[KNOTS - 2] + network[KNOTS - 1] - network[KNOTS - 2])

    def keep(self, series: int, row: int, scale: float, fans: Floats) -> None:
        """Keep the members' quantiles, unless the slot's last forecast still awaits its outcomes."""
        slot, last = row % self.rows.shape[1], len(fans) - 1
        if self.rows[series, slot] >= 0 and self.rows[series, slot] + last > self.newest[series]:
            return
        self.rows[series, slot], self.units[series, slot] = row, scale
        for end in range(min(ENDS, len(fans))):
            own, quantiles = fans[end * last], self.quantiles[series, slot, end]
            centre = self.centres[series, slot, end] = own[NETWORK, MEDIAN]
            for member in range(len(NAMES)):
                for i, (knot, _) in enumerate(SCORED):
                    quantiles[member, i] = clip(
                        (own[member, knot] - centre) / scale, -1e30, 1e30
                    )  # fits 32 bits

    def relative_excess(self, series: int, end: int, member: int, step: int) -> float:
        """Forecasts of a far step overlap, so a series' own losses there prove less."""
        panel, own, place = self.panel, self.own, (series, end, member)
        pooled = panel.excesses[0, end, member] / (panel.networks[0, end, member] + 3)
        usual = (panel.networks[0, end, member] + 1) / (panel.counts[0, end, member] + 1)
        worth = PANEL_WORTH * math.sqrt(step) * usual
        return max((own.excesses[place] + worth * pooled) / (own.networks[place] + worth), -1.0)

    def weigh(self, along: float, fans: Floats) -> None:
        mass = 0.0
        for member in range(len(NAMES)):
            evidence = self.evidence[0, member] + along * (
                self.evidence[1, member] - self.evidence[0, member]
            )
            self.weights[member] = (
                0.0 if np.isnan(fans[member, MEDIAN]) else PRIORS[member] * math.exp(evidence)
            )
            mass += self.weights[member]
        for member in range(len(NAMES)):
            self.weights[member] /= mass

    def score(self, series: int, row: int, end: int, outcome: float, panel_size: int) -> None:
        """Take the outcome of the first or last step of the forecast that was made in that row."""
        slot = row % self.rows.shape[1]
        if row < 0 or self.rows[series, slot] != row:
            return
        outcome, network = (outcome - self.centres[series, slot, end]) / self.units[series, slot], 0.0
        for member in range(len(NAMES)):
            loss = 0.0
            for i, (knot, weight) in enumerate(SCORED):
                over = self.quantiles[series, slot, end, member, i] - outcome
                loss += weight * over * ((over > 0) - LEVELS[knot])
            network = loss if member == NETWORK else network
            if not np.isnan(loss):
                excess, usual = clip(loss - network, -WILD_LOSS, WILD_LOSS), min(network, WILD_LOSS)
                self.own.add(series, end, member, excess, usual, OWN_MEMORY)
                self.panel.add(0, end, member, excess, usual, 2 * OWN_MEMORY + PANEL_MEMORY * panel_size)


def new_blend(targets: int, wait: int) -> Blend:
    """`wait` is the most rounds from a forecast to its last outcome."""
    depth, members = wait + LATENESS, len(NAMES)
    own, panel = (Losses(*(np.zeros((count, ENDS, members)) for _ in range(3))) for count in (0, 1))
    rings = ints(0, depth), np.zeros((0, depth)), np.zeros((0, depth, ENDS))
    quantiles = np.zeros((0, depth, ENDS, members, len(SCORED)), np.float32)
    alongs = np.log1p(np.arange(targets)) / math.log(max(targets, 2))
    return Blend(alongs, own, panel, ints(0), *rings, quantiles, np.zeros((ENDS, members)), np.zeros(members))


def blend_with_room(blend: Blend, series: int) -> Blend:
    return blend._replace(
        own=Losses(**each_grown(blend.own, Losses._fields, series)),
        newest=grown(blend.newest, series, -1),
        rows=grown(blend.rows, series, -1),
        **each_grown(blend, ("units", "centres", "quantiles"), series),
    )
