dataset: doubles.csv
id_column: id
input_columns: [n]
agents:
  good: {agent: "bots.py:good"}
  poor: {agent: "bots.py:poor"}
judge: {agent: "bots.py:judge"}
scorers:
  right: {type: number, field: twice}
  positive: {type: judge, rubric: The number is positive.}
slices: [size]
race: true
num_workers: 1
gates:
  - {metric: positive, min: 0.9}
