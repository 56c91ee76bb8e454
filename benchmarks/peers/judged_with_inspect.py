import os

from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, csv_dataset
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import generate

in_flight = int(os.environ["IN_FLIGHT"])
config = GenerateConfig(max_connections=in_flight)
agent, judge = (
    get_model(
        f"openai-api/mock/{name}", base_url=os.environ["MODEL_URL"], api_key="none", config=config
    )
    for name in ("agent", "judge")
)
dataset = csv_dataset("questions.csv", FieldSpec(input="question", target="rubric"))
task = Task(dataset=dataset, solver=generate(), scorer=model_graded_qa(model=judge))
[log] = eval(task, model=agent, max_samples=in_flight, display="none")
print("score", log.results.scores[0].metrics["accuracy"].value)
