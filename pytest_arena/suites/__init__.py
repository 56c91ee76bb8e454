"""From a suite file, options and keywords to a typed `Suite`."""

from pytest_arena.suites.loading import build_suite, domain_of, load_suite, suite_named
from pytest_arena.suites.suite import Suite

__all__ = ["Suite", "build_suite", "domain_of", "load_suite", "suite_named"]
