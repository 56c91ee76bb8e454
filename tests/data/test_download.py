from pytest_arena.data.download import Origin, fetch_table


def test_a_tables_notes_are_printed(tmp_path, capsys):
    (source := tmp_path / "t.csv").write_text("id,text\n1,café\n", encoding="utf-16")
    fetch_table(Origin(address="unused", notice=""), str(source), ["id"], encoding="cp1252")
    assert "`encoding` has no effect" in capsys.readouterr().err
