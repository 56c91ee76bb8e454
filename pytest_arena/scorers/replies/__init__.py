"""The one reader of replies. It takes a label where a reply plainly gives one, and never guesses.

1. The reply's reasoning is dropped, and so is what it copies from the question (`quotations`).
2. The rest is searched for `statements` that name one of the `labels`: `declarations` such as
   "Answer: B", and `remarks` such as "B is better".
3. A statement with a doubt or a denial around it names no label (`hedges`).
4. The `reader` decides which statement stands.
"""

from pytest_arena.scorers.replies.reader import exact_label, find_label, find_option

__all__ = ["exact_label", "find_label", "find_option"]
