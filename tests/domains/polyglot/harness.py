"""Running the domain in this process."""

from pathlib import Path

from pytest_arena.domains.polyglot import Polyglot


def polyglot(dataset=None, **settings):
    dataset = dataset and str(dataset)
    return Polyglot(Polyglot.settings_class(domain="polyglot", dataset=dataset, **settings))


class Editor:
    """An agent that writes these files, or calls this function with its folder."""

    def __init__(self, edit):
        self.edit = edit
        self.calls = []

    def __call__(self, inputs):
        self.calls.append(inputs)
        folder = Path(inputs["git_tempdir"])
        if callable(self.edit):
            return self.edit(folder)
        for name, text in self.edit.items():
            (folder / name).write_text(text)
        return ""

    def checkpoint(self, name, compute):
        return compute()


def solve(domain, edit):
    """The record of the domain's first exercise."""
    agent = edit if isinstance(edit, Editor) else Editor(edit)
    return domain.evaluate(domain.samples()[0], agent)


def verdict(record):
    return record.outcome, record.message.partition("\n")[0]
