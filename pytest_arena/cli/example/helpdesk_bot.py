"""A stand-in for your agent. It quotes the help article that best fits the question."""

import re

ARTICLES = [
    "A refund reaches the card that paid within 5 working days.",
    "You can download each invoice from the Billing page.",
    "The price of a seat is 8 euros a month.",
    "The free trial lasts 14 days.",
    "You can cancel at any time, even in the middle of a month.",
    "If you forgot your password, ask for a reset link. It works for one hour.",
    "You can export all your data as CSV.",
    "Only owners can invite a colleague.",
    "After you delete your account, we keep its data for 30 days, guaranteed.",
]


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def agent(inputs: dict[str, str]) -> str:
    asked = words(inputs["question"])
    best = max(ARTICLES, key=lambda article: len(asked & words(article)))
    if not asked & words(best):
        return "Sorry, I do not know."
    return f"{best} [doc-{ARTICLES.index(best) + 1}]"
