from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver
from picker import IN_FLIGHT, async_agent, questions


@solver
def judge():
    async def solve(state, generate):
        first, _, second = state.input_text.partition("\n\n")
        answer = await async_agent({"messages_a": first, "messages_b": second})
        state.output = ModelOutput.from_content("judge", answer)
        return state

    return solve


samples = [
    Sample(id=key, input="\n\n".join(inputs.values()), target=label)
    for key, inputs, label in questions()
]
task = Task(dataset=samples, solver=judge(), scorer=match(location="exact"))
[log] = eval(task, model="mockllm/model", max_samples=IN_FLIGHT, display="none")
print("score", log.results.scores[0].metrics["accuracy"].value)
