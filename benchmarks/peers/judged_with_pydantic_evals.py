import csv
import os
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import LLMJudge

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="none")
agent = Agent(OpenAIChatModel("agent", provider=provider))
rows = list(csv.DictReader(Path("questions.csv").read_text().splitlines()))
judge = LLMJudge(rows[0]["rubric"], OpenAIChatModel("judge", provider=provider), include_input=True)


async def answer(question):
    return (await agent.run(question)).output


cases = [Case(inputs=row["question"]) for row in rows]
dataset = Dataset(name="questions", cases=cases, evaluators=[judge])
report = dataset.evaluate_sync(answer, max_concurrency=int(os.environ["IN_FLIGHT"]), progress=False)
print("score", report.averages().assertions)
