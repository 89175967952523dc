"""Saved state: what lets a run take up where the last one ended.

    file (settings, and each series' snapshot) -> snapshot (a record, and a cache of the learners) -> Stream
    a later table -> overlap (which rows are old) -> revisions (whether they have changed) -> the new rows

The record is what happened and what was played, and every later release must read it. The cache is good
only for the code that wrote it: other code learns the record anew.
"""

from keepunder.state.file import Entry, State, locked, read_state, write_state
from keepunder.state.overlap import new_rows
from keepunder.state.settings import check_settings, saved_problem, settings_of
from keepunder.state.snapshot import pack, unpack

__all__ = [
    "Entry",
    "State",
    "check_settings",
    "locked",
    "new_rows",
    "pack",
    "read_state",
    "saved_problem",
    "settings_of",
    "unpack",
    "write_state",
]
