domain: own.py:Once
agent: own.py
num_workers: 1
