domain: imo_proof
dataset: proofs.csv
agent: own.py:prover
grader: own.py:grader
num_workers: 1
