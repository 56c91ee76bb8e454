from pytest_arena import Domain, Record, Sample


class Notes(Domain):
    def samples(self):
        return [Sample(id=word, inputs={"word": word}) for word in ("ox", "emu", "otter")]

    def evaluate(self, sample, agent):
        draft = agent.checkpoint("draft", lambda: [agent(sample.inputs)])
        final = agent({"word": draft[0] + "s"})
        details = {"draft": draft}
        if len(final) > 4:
            return Record(outcome="wrong", score=0.5, prediction=final, message="long", details=details)
        return Record(outcome="passed", prediction=final, details=details)
