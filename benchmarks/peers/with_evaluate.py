import sys

from pytest_arena import evaluate

run = evaluate(sys.argv[1], run_id="run", **dict(pair.split("=") for pair in sys.argv[2:]))
print("score", run.score)
