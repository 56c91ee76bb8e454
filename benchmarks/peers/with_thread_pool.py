from concurrent.futures import ThreadPoolExecutor

from picker import IN_FLIGHT, agent, questions

with ThreadPoolExecutor(IN_FLIGHT) as pool:
    right = list(pool.map(lambda question: agent(question[1]) == question[2], questions()))
print("score", sum(right) / len(right))
