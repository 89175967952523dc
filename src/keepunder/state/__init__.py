"""Saved state: what lets a run take up where the last one ended.

    file (settings, and a snapshot for each block of series) -> snapshot (a record, and a cache of learners)
    format 1 -> migration -> merging -> snapshot

The record is what happened and what was played, and every later release must read it. The cache is good
only for the code that wrote it: other code learns the record anew.
"""
