import pytest

from pytest_arena.errors import ArenaError, BadValue

WESTERN = "Größe: 5 €, naïve “café”\xa0» d\u2019été, não, señor, così, Þórður, 3 m², 20°C"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", f"Title\r\nid;text\r\n1;{WESTERN}\r\n"),
        ("t.jsonl", f'{{"id": 1, "text": "{WESTERN}"}}'),
    ],
    ids=["csv", "jsonl"],
)
def test_encodings(read, encoding, name, text):
    table = read(text.encode(encoding), name)
    assert table.rows == [{"id": "1", "text": WESTERN}]
    if encoding.startswith("utf-8"):
        assert table.notes == []
    else:
        [note] = table.notes
        assert f"read as {encoding}, which gives 'Größe:'" in note
        assert "`encoding`" in note


def test_windows_1252_is_found_far_into_a_file(read):
    table = read(f"id,text\n1,{'x' * 600_000}\n2,café\n".encode("cp1252"))
    assert [row["text"][:4] for row in table.rows] == ["xxxx", "café"]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Не работает вход"),  # noqa: RUF001
        ("cp1253", "Δεν λειτουργεί"),
        ("cp1250", "Błąd połączenia"),
        ("cp1250", "Děkuji nemůžu"),
        ("cp1254", "Giriş başarısız"),  # noqa: RUF001
        ("shift_jis", "ログインできません"),
        ("gbk", "无法登录"),
        ("euc_kr", "로그인 실패"),
        ("mac_roman", "Café can\u2019t"),
        ("cp850", "Café für"),
    ],
    ids=ascii,
)
def test_other_encodings_need_the_key_and_are_never_misread_in_silence(read, encoding, text):
    content = f"id,text\n1,{text}\n".encode(encoding)
    try:
        [said] = read(content).notes
    except ArenaError as error:
        said = str(error)
    assert "the key `encoding`" in said
    table = read(content, encoding=encoding)
    assert (table.rows, table.notes) == ([{"id": "1", "text": text}], [])


def test_a_wrong_guess_is_told_when_it_hides_a_column(read):
    with pytest.raises(ArenaError, match=r"no column 'ответ'.*read as cp1252.*'îòâåò'"):
        read("id,ответ\n1,да\n".encode("cp1251"), columns=["ответ"])


@pytest.mark.parametrize("encoding", ["UTF8", "utf-16-le"])
@pytest.mark.parametrize(("name", "text"), [("t.csv", '"id"\n1'), ("t.txt", '{"id": 1}')])
def test_a_mark_is_no_part_of_the_text_when_the_encoding_is_given(read, encoding, name, text):
    assert read(f"\ufeff{text}".encode(encoding), name, encoding=encoding).rows == [{"id": "1"}]


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("klingon", "no encoding 'klingon'"),
        ("base64", "no encoding 'base64'"),
        ("utf-8", "line 3: this is not valid utf-8"),
        ("utf-16", "this is not valid utf-16"),
    ],
)
def test_a_given_encoding_that_does_not_fit(read, encoding, message):
    with pytest.raises(BadValue, match=message) as error:
        read("id\n1\ncafé\n".encode("cp1252"), encoding=encoding)
    assert error.value.keys == ("encoding",)


@pytest.mark.parametrize(
    "content",
    [
        "id,text\n1,é\n2,café".encode()[:-1],
        "id,text\n1,a\n2,b".encode("utf-16")[:-1],
    ],
    ids=["cut", "cut utf-16"],
)
def test_a_damaged_file_is_refused_with_its_line(read, content):
    with pytest.raises(ArenaError, match=r"line 3: this is not valid UTF-.*cut off, damaged"):
        read(content)


def test_a_file_in_two_encodings_is_never_read_in_silence(read):
    try:
        said = " ".join(read("id,text\n1,café\n".encode() + "2,café\n".encode("cp1252")).notes)
    except ArenaError as error:  # which of the two it is depends on chardet's release
        said = str(error)
    assert "cafÃ©" in said or "line 3: this is not valid" in said
