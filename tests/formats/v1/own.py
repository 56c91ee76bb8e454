from pytest_arena import Domain, Record, Sample, report_usage


class Once(Domain):
    def samples(self):
        return [Sample(id=str(n), inputs={"n": n}, label=str(2 * n)) for n in range(1, 4)]

    def ask(self, sample, agent):
        return agent(sample.inputs)

    def evaluate(self, sample, agent):
        answer = self.ask(sample, agent)
        return Record(outcome="passed" if answer == sample.label else "wrong", prediction=answer)


class Twice(Once):
    def ask(self, sample, agent):
        return agent({"n": int(agent(sample.inputs)) // 2})


class Kept(Once):
    def ask(self, sample, agent):
        return agent({"n": int(agent.checkpoint("first", lambda: agent(sample.inputs))) // 2})


def agent(inputs):
    with open("calls.log", "a") as log:
        print(inputs["n"], file=log)
    report_usage(cost=0.25)
    return min(2 * inputs["n"], 4)


def grader(inputs):
    with open("calls.log", "a") as log:
        print(0, file=log)
    return "correct" if "two" in inputs["problem"] else "partial"


def prover(inputs):
    return "By induction."
