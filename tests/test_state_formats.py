"""A state of any released format opens whole, and goes on."""

import numpy as np
import pandas as pd
import pytest
from released import CASES, STATES, contents, rows_of

import keepunder as ku
from keepunder.state.file import FORMAT, read_state


@pytest.mark.parametrize(("format", "case"), [(format, case) for format in CASES for case in CASES[format]])
def test_a_released_state_opens_and_goes_on(format, case, tmp_path):
    folder, state = STATES / str(format), tmp_path / "run.state"
    state.write_bytes((folder / f"{case}.state").read_bytes())
    assert read_state(state).format == format
    expected = pd.read_csv(folder / f"{case}.csv", parse_dates=["time"], float_precision="round_trip")
    decisions, realised = contents(state)
    pd.testing.assert_frame_equal(decisions, expected, check_exact=True, check_dtype=False)
    figures = pd.read_csv(folder / "limits.csv").query("job == @case").realised
    assert np.allclose(realised, figures, rtol=1e-12)

    later = ku.replay(CASES[format][case], rows_of(case, is_later=True), state=state).decisions
    keys = [name for name in ("series", "row", "step") if name in expected]
    assert later.row.max() >= expected.row.max() + 30
    assert later.merge(expected, on=keys).empty
    assert later.drop(columns="time").notna().all(axis=None)
    assert read_state(state).format == FORMAT


def test_the_present_format_has_its_files():
    assert {path.stem for path in (STATES / str(FORMAT)).glob("*.state")} == set(CASES[FORMAT])
