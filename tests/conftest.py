"""Compiling takes most of a cold run, so the two workers each start on the jobs that share their kernels.

A test goes with the first family that its name mentions. The others follow, and find the cache warm.
"""

import re

import pytest

from keepunder.errors import showing_flags

FAMILIES = re.compile(
    r"(?P<solvers>portfolio|solve|formula|own-problems|extending|matchers|guarantees|test_mha|test_cli\.)"
    r"|(?P<learners>alarm|classifiers|interval|stock|forecasting)"
)


@pytest.hookimpl(tryfirst=True)  # xdist reads the marks in the same hook
def pytest_collection_modifyitems(items):
    for item in items:
        if family := FAMILIES.search(item.nodeid):
            item.add_marker(pytest.mark.xdist_group(family.lastgroup))


@pytest.fixture(autouse=True)
def _errors_as_written():
    """Tests match a message's flags. test_errors.py checks that Python's users see keywords for them."""
    with showing_flags():
        yield
