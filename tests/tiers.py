"""Marks for single cases of a test. docs/development.md says what each tier is for."""

import pytest


def smoke(*values):
    return pytest.param(*values, marks=pytest.mark.smoke)


def plain(*values):
    return pytest.param(*values, marks=pytest.mark.plain)


def exhaustive(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


def on(backends, *values):
    """For a case that is too slow to repeat on the test's other backends."""
    return pytest.param(*values, marks=pytest.mark.backends(*backends.split()))


not_serial = pytest.mark.backends("portable", "gpu")  # where another test has run the same body
not_on_gpu = pytest.mark.backends("portable", "serial")  # where it would reach nothing new
