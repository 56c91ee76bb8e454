from pytest_arena import Answer, report_usage


def paid(number):
    with open("calls.log", "a") as log:
        print(number, file=log)
    report_usage(input_tokens=10, output_tokens=2, cost=0.25)


def loud(inputs):
    paid(1)
    call = {"id": "1", "function": {"name": "look_up", "arguments": "{}"}}
    return Answer(inputs["word"].upper(), [{"role": "assistant", "tool_calls": [call]}])


def shy(inputs):
    paid(2)
    if inputs["word"] == "emu":
        raise OSError("no emus")
    return inputs["word"].upper() if len(inputs["word"]) < 6 else "hm"
