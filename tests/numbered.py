"""Evaluations in which the right answer to each row is its number."""

from pytest_arena import evaluate

KEYS = {"id_column": "id", "input_columns": ["q"], "scorers": "exact"}


def rows(size, **columns):
    """Each further column is a function of the row's number."""
    return [
        {"id": n, "q": n, "label": n} | {name: cell(n) for name, cell in columns.items()}
        for n in range(size)
    ]


def run(table, answer=str, **settings):
    """`table` may be a size, and `answer` is a function of the row's number."""
    agent = {} if "answers" in settings else {"agent": lambda inputs: answer(int(inputs["q"]))}
    return evaluate(rows(table) if isinstance(table, int) else table, **KEYS | agent | settings)


def right_below(limit):
    return lambda number: str(number) if number < limit else "-"


def erring_below(limit, otherwise=str):
    return lambda number: 1 / 0 if number < limit else otherwise(number)


def never(number):
    raise KeyboardInterrupt("the agent was to be spared")


def stored_text(folder):
    return "".join(f.read_text(errors="replace") for f in folder.rglob("*") if f.is_file())
