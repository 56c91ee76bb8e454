import gzip

import pytest

from pytest_arena.core.errors import BadValue

WESTERN = "Größe: 5 €, naïve “café”\xa0» d\u2019été, não, señor, così, Þórður, 3 m², 20°C"
FORMATS = {
    "t.csv": "id;text\r\n1;{}\r\n",
    "t.jsonl": '{{"id": 1, "text": "{}"}}',
    "t.json": '[{{"id": 1, "text": "{}"}}]',
    "t.yaml": "- id: 1\n  text: '{}'",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", FORMATS)
def test_a_mark_names_the_encoding(read, encoding, name):
    table = read(f"\ufeff{FORMATS[name].format(WESTERN)}".encode(encoding), name)
    assert (table.rows, table.notices) == ([{"id": "1", "text": WESTERN}], [])


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", WESTERN),
        ("cp1251", "Где мой заказ"),
        ("cp1250", "Błąd połączenia"),
        ("shift_jis", "ログインできません"),
        ("gbk", "无法登录"),
        ("mac_roman", "Café can\u2019t"),
        ("utf-16-le", "Где мой заказ"),
        ("utf-16-be", "plain"),
        ("utf-32", "Café"),
    ],
    ids=lambda value: value if value.isascii() else "",
)
def test_any_other_encoding_must_be_named(read, name, encoding, text):
    content = FORMATS[name].format(text).encode(encoding)
    with pytest.raises(BadValue, match=r'line \d: .*"CSV UTF-8".*key `encoding`.*--encoding'):
        read(content, name)
    table = read(content, name, encoding=encoding)
    assert (table.rows, table.notices) == ([{"id": "1", "text": text}], [])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["t.csv", "t.json"])
def test_the_line_is_right_far_into_a_file(read, name, pack, end):
    lines = f"id,text{end}" + f"1,{'é' * 200}\ufffd{end}" * 3000
    with pytest.raises(BadValue, match=rf"{name}, line 3002: this is not valid UTF-8"):
        read(pack(lines.encode() + f"2,café{end}3,x{end}".encode("cp1252")), name)


@pytest.mark.parametrize(("saved", "given"), [("utf-8", "utf-8-sig"), ("utf-16-be", "UTF16")])
def test_a_key_that_agrees_with_the_mark(read, saved, given):
    table = read('\ufeff"id"\né'.encode(saved), encoding=given)
    assert (table.rows, table.notices) == ([{"id": "é"}], [])


def test_a_file_that_was_saved_again_as_utf_8_is_not_garbled_by_the_old_key(read):
    table = read("id\nда".encode("utf-8-sig"), encoding="cp1251")  # noqa: RUF001
    assert table.rows == [{"id": "да"}]
    assert table.notices == ["`encoding` has no effect on t.csv, which is marked as UTF-8."]


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("klingon", "no encoding 'klingon'"),
        ("base64", "no encoding 'base64'"),
        ("ascii", "line 3: this is not valid ASCII"),
        ("utf-16", "this is not valid UTF-16"),
    ],
)
def test_a_given_encoding_that_does_not_fit(read, encoding, message):
    with pytest.raises(BadValue, match=message) as error:
        read("id\n1\ncafé\n".encode("cp1252"), encoding=encoding)
    assert error.value.keys == ("encoding",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_that_is_cut_off_within_a_letter(read, encoding):
    with pytest.raises(BadValue, match="line 3: this is not valid UTF-"):
        read("id,text\n1,é\n2,café".encode(encoding)[:-1])
