"""Plays a history again, for learners that were not kept."""

import numpy as np

from keepunder.engine.engine import Engine

PLAYED = ("decisions", "shares", "worst_amounts", "worst_bases")  # the parts of a journal that must stand


def relearn(engine: Engine, rounds: int) -> None:
    """Bring a new engine to that round. Its history and what was `PLAYED` must be in place.

    The recorded decisions stand, so the ledger counts what was really played.
    """
    history = engine.history
    for player in engine.players:
        player.standing[0] = rounds
    is_late = history.seen_at[:rounds] != np.arange(rounds) + 1 + history.delay
    engine.advance(int(is_late.argmax()) if is_late.any() else rounds)
    while engine.rounds < rounds:  # only single steps keep the experts' advice for outcomes that came late
        engine.step()
