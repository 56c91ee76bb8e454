domain: own.py:Twice
agent: own.py
num_workers: 1
