"""What each `--method` means. The rest of keepunder asks these questions, and never a method's name."""

from typing import NamedTuple


class Approach(NamedTuple):
    steers: bool = False  # one steered price for each limit, a guard, and the job's own learners and mixer
    saddles: bool = False  # each expert solves for its own multipliers, as in the paper
    graded: bool = True  # its own matcher has an expert for each of `--resolutions`

    @property
    def prices(self) -> bool:
        """Whether limits are kept at all. The classic strategies only measure them."""
        return self.steers or self.saddles


CLASSIC = Approach()
APPROACHES = {
    "auto": Approach(steers=True, graded=False),
    "mha": Approach(saddles=True),
    "corn": Approach(graded=False),
}
