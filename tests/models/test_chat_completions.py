"""What users of OpenAI's own SDK rely on holds without it."""

import pytest

from pytest_arena.models.retries import ServerFault
from tests.models.provider_mocks import Azure, Chat, on

HELLO = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}]}


@on(Chat, Azure)
def test_the_sdks_variables_become_headers(mock, open_api, monkeypatch):
    open_api().send(HELLO, None)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_2")
    custom = "X-Team: a: b\r\n\nno header\nauthorization: Token gateway"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom)
    open_api().send(HELLO, None)
    names = ("OpenAI-Organization", "OpenAI-Project", "X-Team", "Authorization")
    assert [[sent.headers.get_all(name) for name in names] for sent in mock.requests] == [
        [None, None, None, ["Bearer none"]],
        [["org-1"], ["proj_2"], ["a: b"], ["Token gateway"]],
    ]


@on(Chat)
@pytest.mark.parametrize(
    ("path", "known_as"),
    [("", ""), ("/v1", "/v1/"), ("/v1//", "/v1//"), ("/a b/chat/completions?key=k", "/a%20b/")],
)
def test_the_address_in_cache_keys_stays_as_it_was_released(mock, open_api, path, known_as):
    assert open_api(base_url=mock.url + path).url == mock.url + known_as


@on(Chat)
def test_a_rate_limit_with_status_200_is_one(mock, open_api):
    for error in ({"code": 429}, {"code": "rate_limit_exceeded"}, {"type": "rate_limit_error"}):
        mock.answers({"error": error})
        with pytest.raises(ServerFault, match="HTTP 429"):
            open_api().send(HELLO, None)
