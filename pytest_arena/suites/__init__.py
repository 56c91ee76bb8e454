"""Suite files: a domain's name and its settings."""

from pytest_arena.suites.loading import Suite, build_suite, domain_of, load_suite, suite_named

__all__ = ["Suite", "build_suite", "domain_of", "load_suite", "suite_named"]
