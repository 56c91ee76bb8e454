"""Small model-written traces, in each form that can be imported."""

import json

TASK = "Refund the lamp that I ordered. My account is ACC-100."
NOISE = "\n".join(f"Policy {n}: goods must come back in their own box." for n in range(30))


def steps(number=0):
    """Each is a call's name, its arguments and its result."""
    order = {"item": "lamp", "order_id": f"ORD-77{number}", "colour": "green"}
    return [
        ("find_order", {"account": "ACC-100"}, json.dumps(order)),
        ("read_policy", {}, NOISE),
        ("refund", {"order_id": order["order_id"], "account": "ACC-100"}, "Receipt RC-AFTER"),
    ]


def openai(steps, task=TASK):
    messages = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": task}]
    for name, arguments, result in steps:
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": "1", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "1", "content": result})
    return messages


def anthropic(steps):
    messages = [{"role": "user", "content": [{"type": "text", "text": TASK}]}]
    for name, arguments, result in steps:
        call = {"type": "tool_use", "id": "1", "name": name, "input": arguments}
        content = [{"type": "text", "text": result}]
        answer = {"type": "tool_result", "tool_use_id": "1", "content": content}
        messages.append({"role": "assistant", "content": [{"type": "thinking"}, call]})
        messages.append({"role": "user", "content": [answer]})
    return messages


def responses(steps):
    items = [{"role": "user", "content": [{"type": "input_text", "text": TASK}]}]
    for name, arguments, result in steps:
        call = {"call_id": "1", "name": name, "arguments": json.dumps(arguments)}
        items.append({"type": "function_call", **call})
        items.append({"type": "function_call_output", "call_id": "1", "output": result})
    return items


ISSUE = "Totals come out a cent too low."
FIX = "return round(total, 2)"
PATCH = "diff --git a/t.py b/t.py\n--- a/t.py\n+++ b/t.py\n"
PATCH += f"@@ -1 +1 @@\n-    return total\n+    {FIX}\n"
#: Each is a command, its exit status and its output.
COMMANDS = [
    ("pytest", 1, "collected 2 items\nFAILED test_sum - assert 9 == 10"),
    ("grep -rl total .", 0, f"found in shop/tax_rules.py\n{NOISE}"),
    ("cat > shop/tax_rules.py <<END\nimport half_done\nEND", 0, ""),
    ("git diff", 0, PATCH),
    ("cat shop/tax_rules.py", 0, f"def add():\n    {FIX}"),
    ("pytest", 0, "2 passed"),
    ("git add shop/tax_rules.py", 0, ""),
]


def swe_agent():
    task = f"Here is the text:\nISSUE:\n{ISSUE}\n\nINSTRUCTIONS:\nSolve it."
    demo = {"role": "user", "content": "ISSUE:\nAnother.\nINSTRUCTIONS:", "is_demo": True}
    return {
        "trajectory": [{"action": c, "observation": o, "thought": "Next."} for c, _, o in COMMANDS],
        "history": [demo, {"role": "user", "content": task}],
        "info": {"submission": PATCH},
    }


def mini(as_calls=False):
    task = f"Please solve this issue: {ISSUE}\n\nYou can execute bash commands."
    if as_calls:
        outputs = [json.dumps({"returncode": s, "output": o}) for _, s, o in COMMANDS]
        calls = [("bash", {"command": c[0]}, o) for c, o in zip(COMMANDS, outputs, strict=True)]
        messages = openai(calls, task)
    else:
        messages = [{"role": "user", "content": task}]
        for command, status, output in COMMANDS:
            said = f"Next.\n```mswea_bash_command\n{command}\n```"
            seen = f"<returncode>{status}</returncode>\n<output>\n{output}</output>"
            messages += [{"role": "assistant", "content": said}, {"role": "user", "content": seen}]
    return {"info": {"submission": PATCH}, "messages": messages}
