domain: own.py:Kept
agent: own.py
num_workers: 1
