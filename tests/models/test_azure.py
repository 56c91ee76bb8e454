"""Each address that Azure's portal shows."""

import sys

import pytest

from pytest_arena.models.addresses import Address
from pytest_arena.models.azure import chat_address
from tests.models.mock_server import failure
from tests.models.provider_mocks import Anthropic, Azure, Chat, Responses, on

HELLO = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}]}
DATED = "?api-version=2025-04-01-preview"
INFERENCE = "/models/chat/completions?api-version=2024-05-01-preview"
PROJECT = "/api/projects/mine"
NO_CHAT = failure(400, "The chatCompletion operation does not work.", "OperationNotSupported")


@on(Azure)
def test_chat_completions(mock, open_api):
    deployed = "/openai/deployments/{}/chat/completions" + DATED
    for given, asked in {
        "/": Azure.path,
        "/openai/v1/": Azure.path,
        "/openai/v1/responses": Azure.path,
        Azure.path: Azure.path,
        DATED: deployed.format("gpt-4o"),
        f"/openai/responses{DATED}": deployed.format("gpt-4o"),
        f"/openai/deployments/mine{DATED}": deployed.format("mine"),
        deployed.format("mine"): deployed.format("mine"),
        "/models": INFERENCE,
        INFERENCE: INFERENCE,
        PROJECT: PROJECT + Azure.path,
        f"{PROJECT}/openai/v1/responses": PROJECT + Azure.path,
    }.items():
        open_api(base_url=mock.url + given).send(HELLO, None)
        assert mock.requests[-1].path == asked


def test_a_serverless_model_is_asked_at_its_root():
    given = Address("azure", "https://phi.eastus2.models.ai.azure.com", "", "none")
    assert chat_address(given, "phi") == given


@on(Responses)
@pytest.mark.parametrize(
    ("given", "refusal", "asked"),
    [
        (f"/openai/responses{DATED}", NO_CHAT, f"/openai/responses{DATED}"),
        ("/openai/v1/responses", failure(404, "Resource not found"), "/openai/v1/responses"),
        (DATED, NO_CHAT, "/openai/v1/responses"),
    ],
)
def test_a_deployment_with_only_the_responses_api(put, mock, monkeypatch, given, refusal, asked):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azures-key")
    mock.vendor.check = lambda body: None
    mock.answers(refusal)
    put(provider="azure", base_url=mock.url + given, repeats=2, num_workers=1)
    assert put.report["counts"]["passed"] == 2
    sent = [(request.path, request.headers["api-key"]) for request in mock.requests[1:]]
    assert sent == [(asked, "azures-key")] * 2


@on(Azure)
def test_such_a_deployment_names_the_extra_that_it_needs(put, mock, monkeypatch):
    monkeypatch.setitem(sys.modules, "pytest_arena.models.providers.api", None)
    mock.answers(NO_CHAT)
    put()
    assert "only the Responses API" in put.report["stopped"]
    assert "pytest-arena[providers]" in put.report["stopped"]


@on(Anthropic)
@pytest.mark.parametrize("given", ["/anthropic", "/anthropic/v1/messages"])
def test_claude(put, mock, monkeypatch, given):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azures-key")
    assert put(provider="azure", base_url=mock.url + given).outcome == "passed"
    [sent] = mock.requests
    assert sent.path.partition("?")[0] == "/anthropic/v1/messages"
    assert sent.headers["x-api-key"] == "azures-key"


@on(Chat, Responses, Anthropic)
def test_any_provider_takes_the_whole_address_of_its_api(mock, open_api):
    open_api(base_url=mock.url + mock.vendor.path).send(HELLO, None)
    assert mock.requests[0].path.partition("?")[0] == mock.vendor.path
