"""Dropping the reasoning that some servers leave in a reply."""

import re

_NAMES = "think|thinking|thoughts?|reasoning|scratchpad"
_TAG = re.compile(
    rf"""(?<!`)(?:  # in backticks, a tag is only talked about
        [<◁](?P<slash>/)?(?:\w{{1,12}}:)?(?:{_NAMES})(?:\ \w+="[^"<>]*")*[>▷]
        | \[(?P<bracket_slash>/)?THINK\]
        | <\|(?:begin|start|(?P<end>end))_(?:of_)?(?:{_NAMES})\|>
    )(?!\ tags?\b)""",
    re.I | re.X,
)
_CHANNEL = re.compile(r"<\|channel\|>(analysis|commentary|final)")
_END_OF_MESSAGE = re.compile(r"<\|(?:return|end|call)\|>")


def without_thinking(reply: str) -> str:
    """The reply less its reasoning. Reasoning that is never closed runs to the end."""
    reply = _final_channel(reply)
    kept: list[str] = []
    position, is_thinking = 0, False
    for tag in _TAG.finditer(reply):
        closes = any(tag.groups())
        if not is_thinking and closes:  # the chat template opened it, before the reply began
            kept.clear()
        elif not is_thinking:
            kept.append(reply[position : tag.start()])
        position, is_thinking = tag.end(), not closes
    return "".join(kept) + ("" if is_thinking else reply[position:])


def _final_channel(reply: str) -> str:
    """In OpenAI's harmony format, only the channel `final` is meant for the user."""
    if reply.startswith("analysis") and "assistantfinal" in reply:  # special tokens were skipped
        return reply.rpartition("assistantfinal")[2]
    *earlier, last = _CHANNEL.split(reply)
    if not earlier:
        return reply
    message = last.partition("<|message|>")[2] if earlier[-1] == "final" else ""
    return _END_OF_MESSAGE.split(message)[0]
