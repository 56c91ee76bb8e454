from pytest_arena.domains.text_table import text_table


def test_columns_line_up_and_text_stays_text(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "10")
    rows = [("[bold]a :smile:", "1.0", "x"), ("迷路", "100.0", "a long last cell")]
    assert text_table(rows, right_aligned=[1]) == [
        "[bold]a :smile:    1.0  x",
        "迷路             100.0  a long last cell",
    ]
