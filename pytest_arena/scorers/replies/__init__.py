"""The one reader of replies. It takes a label where a reply plainly gives one, and never guesses.

A reply loses its reasoning and what it copies (`quotations`). The rest is searched
for `declarations` and `remarks` that name one of the `labels`, each is checked in its `context`,
and the `reader` decides which of these `statements` stands.
"""

from pytest_arena.core.thinking import without_thinking
from pytest_arena.scorers.replies.reader import exact_label, find_label, find_option

__all__ = ["exact_label", "find_label", "find_option", "without_thinking"]
