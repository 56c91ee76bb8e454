from shouters import paid


def judge(question):
    paid(100)
    return {"verdict": question["answer"].isupper(), "reason": "I listened."}


def brief(sample, answer):
    return 4 / max(len(answer.text), 4)
