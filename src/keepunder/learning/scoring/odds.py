"""Between probabilities and log-odds."""

import math

from keepunder.jit import clip, kernel

SURE = 15.0  # log-odds are kept within this, so that no single mistake outweighs all other evidence


@kernel
def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@kernel
def logit(chance: float) -> float:
    return clip(math.log(chance / (1 - chance)), -SURE, SURE)


@kernel
def log_loss(log_odds: float, label: float) -> float:
    return max(log_odds, 0.0) + math.log1p(math.exp(-abs(log_odds))) - label * log_odds
