from picker import IN_FLIGHT, async_agent, questions
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

cases = [Case(name=key, inputs=inputs, expected_output=label) for key, inputs, label in questions()]
dataset = Dataset(name="pairs", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(async_agent, max_concurrency=IN_FLIGHT, progress=False)
print("score", report.averages().assertions)
