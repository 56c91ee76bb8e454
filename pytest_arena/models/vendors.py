"""Where each provider's own SDK looks for its key and its server."""

from typing import NamedTuple


class Vendor(NamedTuple):
    key_variables: tuple[str, ...]
    url_variable: str
    #: Empty where that depends on the user's resource or region.
    own_url: str = ""
    #: What the SDK adds to an address. Users often copy an address that has it already.
    path: str = ""


_OPENAI = (("OPENAI_API_KEY",), "OPENAI_BASE_URL", "https://api.openai.com/v1")

VENDORS = {
    "openai": Vendor(*_OPENAI, "/chat/completions"),
    "openai-responses": Vendor(*_OPENAI, "/responses"),
    "azure": Vendor(("AZURE_OPENAI_API_KEY",), "AZURE_OPENAI_ENDPOINT"),
    "anthropic": Vendor(
        ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "/messages"
    ),
    "google": Vendor(
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com/",
    ),
    "bedrock": Vendor(("AWS_BEARER_TOKEN_BEDROCK",), "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
}
