"""What a response says of its price, from every source."""

import importlib.util
from decimal import Decimal
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price
from openai.types.chat import ChatCompletion

from pytest_arena import evaluate, report_usage
from tests.models.mock_server import completion

ROW = {"data": [{"q": "?", "label": "yes"}], "scorers": "exact"}
COUNTS = {"input_tokens": 100_000, "output_tokens": 10}
CHAT = {"prompt_tokens": 100_000, "completion_tokens": 10}
GEMINI = {"prompt_token_count": 100_000, "candidates_token_count": 10}
GPT, CLAUDE, GOOGLE = "gpt-5", "claude-sonnet-4-5", "gemini-2.5-flash"
FLEXIBLE = "gemini-4-argon"  # the table has tiers for few of Google's models


def listed(model, tier=None, **tokens):
    cost = calc_price(Usage(**COUNTS, **tokens), model, price_context=tier).total_price
    assert cost != calc_price(Usage(**COUNTS), model).total_price, "the case shows nothing"
    return float(cost)


def langchain(details, **about):
    usage = COUNTS | {"input_token_details": details}
    return SimpleNamespace(usage_metadata=usage, response_metadata=about)


CACHED = listed(GPT, cache_read_tokens=90_000)
PRIORITY = {"service_tier": "priority"}
RESPONSES = {
    "openai tier": (
        ChatCompletion.construct(model=GPT, usage=CHAT, **PRIORITY),
        listed(GPT, PRIORITY),
    ),
    "anthropic batch": (
        {"model": CLAUDE, "usage": COUNTS | {"service_tier": "batch"}},
        listed(CLAUDE, {"processing": "batch"}),
    ),
    "gemini in python's spelling": (
        {"model_version": GOOGLE, "usage_metadata": GEMINI | {"cached_content_token_count": 9000}},
        listed(GOOGLE, cache_read_tokens=9000),
    ),
    "vertex flex": (
        {"model_version": FLEXIBLE, "usage_metadata": GEMINI | {"traffic_type": "ON_DEMAND_FLEX"}},
        listed(FLEXIBLE, {"service_tier": "flex"}),
    ),
    "langchain": (langchain({"cache_read": 90_000}, model_name=GPT), CACHED),
    "langchain tier": (
        langchain({"priority_cache_read": 90_000, "priority": 10_000}, model_name=GPT, **PRIORITY),
        listed(GPT, PRIORITY, cache_read_tokens=90_000),
    ),
    "langchain hour": (
        langchain({"cache_creation": 0, "ephemeral_1h_input_tokens": 9000}, model=CLAUDE),
        listed(CLAUDE, cache_write_tokens=9000, cache_write_1h_tokens=9000),
    ),
    "langchain stated": (langchain({}, token_usage=CHAT | {"cost": 0.5}), 0.5),
    "pydantic-ai": ({"model_name": GPT, "usage": COUNTS | {"cache_read_tokens": 90_000}}, CACHED),
    "pydantic-ai's bare usage": (SimpleNamespace(**COUNTS, cost=Decimal("0.5")), 0.5),
    "litellm's claude": (
        {"model": CLAUDE, "usage": CHAT | {"cache_creation_input_tokens": 9000}},
        listed(CLAUDE, cache_write_tokens=9000),
    ),
    "litellm": (SimpleNamespace(usage=CHAT, _hidden_params={"response_cost": 0.5}), 0.5),
    "litellm unpriced": (SimpleNamespace(usage=CHAT, _hidden_params={"response_cost": 0.0}), None),
    "openrouter": ({"model": GPT, "usage": CHAT | {"cost": 0.5}}, 0.5),
    "openrouter free": ({"model": GPT, "usage": CHAT | {"cost": 0}}, 0),
    "openrouter with one's own key": (
        {
            "usage": CHAT
            | {"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 20}}
        },
        21,
    ),
    "perplexity": ({"usage": CHAT | {"cost": {"total_cost": 0.5}}}, 0.5),
    "xai": ({"usage": CHAT | {"cost_in_usd_ticks": 5 * 10**9}}, 0.5),
    "an absurd cost": ({"usage": CHAT | {"cost": -1}}, None),
    "a cost in words": ({"usage": CHAT | {"cost": "two cents"}}, None),
    "more cached than read": ({"model": GPT, "usage": CHAT | {"cached_tokens": 10**6}}, None),
}


@pytest.mark.parametrize(("response", "cost"), RESPONSES.values(), ids=RESPONSES)
def test_report_usage(project, response, cost):
    usage = evaluate(**ROW, agent=lambda inputs: report_usage(response)).report["usage"]
    assert (usage["input_tokens"], usage["cost"]) == (100_000, cost and pytest.approx(cost))


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
def test_a_real_result_of_pydantic_ai(project, server, require):
    require(importlib.util.find_spec("pydantic_ai"), "pydantic-ai")
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    body = completion("yes")[1] | {"id": "x", "object": "chat.completion", "created": 1}
    body |= {"model": GPT, "usage": CHAT | {"total_tokens": 100_010}, **PRIORITY}
    body["choices"][0]["index"] = 0
    server.answers((200, body, {}))
    bot = Agent(OpenAIChatModel(GPT, provider=OpenAIProvider(base_url=server.url, api_key="none")))

    async def agent(inputs):
        report_usage(await bot.run("Well?"))

    cost = evaluate(**ROW, agent=agent).report["usage"]["cost"]
    assert cost == pytest.approx(listed(GPT, PRIORITY))


OWN_PRICES = {"input_price": 1, "output_price": 0}


@pytest.mark.parametrize(
    ("body", "headers", "settings", "cost"),
    [
        (PRIORITY, {}, {}, listed(GPT, PRIORITY)),
        ({"usage": CHAT | {"cost": 0.5}}, {}, OWN_PRICES, 0.5),
        ({}, {"X-LiteLLM-Response-Cost": "0.5"}, {"model": "an alias"}, 0.5),
        ({}, {"X-LiteLLM-Response-Cost": "None"}, OWN_PRICES, 0.1),
        ({"usage": CHAT | {"cost": 0}}, {}, OWN_PRICES, 0.1),
    ],
)
def test_the_built_in_agent(project, server, body, headers, settings, cost):
    server.answers((200, completion("yes")[1] | {"usage": CHAT} | body, headers))
    run = evaluate(**ROW, base_url=server.url, **{"model": GPT} | settings)
    assert run.report["usage"]["cost"] == pytest.approx(cost)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.5}, 0.5),
        ({"inputTokens": 100_000, "outputTokens": 10, "cachedInputTokens": 90_000}, CACHED),
    ],
)
def test_a_service(project, server, usage, cost):
    server.answers((200, {"text": "yes", "model": GPT, "usage": usage}, {}))
    run = evaluate(**ROW, agent={"url": server.url, "answer": "text"})
    assert run.report["usage"]["cost"] == pytest.approx(cost)
