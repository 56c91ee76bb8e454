dataset: words.csv
id_column: id
input_columns: [word]
agent: shouters.py:loud
judge: checks.py
slices: [size]
scorers:
  right: {type: exact, case_sensitive: true}
  heard: {type: judge, rubric: It is loud.}
  brief: {type: 'checks.py:brief', advisory: true}
gates: [{metric: heard, min: 0.5}]
max_errors: 1
