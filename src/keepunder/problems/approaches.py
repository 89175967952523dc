"""What each `--method` means. The rest of keepunder asks these questions, and never a method's name."""

from typing import NamedTuple


class Approach(NamedTuple):
    steers: bool = False  # one steered price for each limit, a guard, and the job's own learners and mixer
    saddles: bool = False  # each expert solves for its own multipliers, as in the paper
    matcher: str | None = None  # the one that it was published with, by its name for `--matcher`

    @property
    def prices(self) -> bool:
        """Whether limits are kept at all. The classic strategies only measure them."""
        return self.steers or self.saddles

    @property
    def graded(self) -> bool:
        """Whether its matcher has an expert for each of `--resolutions`."""
        return self.matcher not in (None, "correlation")


APPROACHES = {
    "auto": Approach(steers=True),
    "mha": Approach(saddles=True, matcher="histogram"),
    "bnn": Approach(matcher="neighbours"),
    "bk": Approach(matcher="kernel"),
    "bh": Approach(matcher="histogram"),
    "corn": Approach(matcher="correlation"),
}
