from pytest_arena import Answer, report_usage


def good(inputs):
    report_usage(cost=0.01)
    function = {"name": "double", "arguments": f'{{"n": {inputs["n"]}}}'}
    called = {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]}
    return Answer({"twice": 2 * int(inputs["n"])}, messages=[called])


def poor(inputs):
    report_usage(cost=0.01)
    return {"twice": -1}


def judge(case):
    return "fail" if "-" in case["answer"] else "pass"
