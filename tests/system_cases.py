"""A long sweep keeps a few of its cases in `make test`, and leaves the others to `make system-test`."""

import pytest


def system_except(cases, *quick):
    """Return the cases as parameters, of which all but the quick ones have the mark `system`."""
    assert all(each in cases for each in quick)
    return [pytest.param(case, marks=() if case in quick else pytest.mark.system) for case in cases]
