dataset: words.csv
id_column: id
input_columns: [word]
agents: {loud: 'shouters.py:loud', shy: 'shouters.py:shy'}
domain: exact_match
min_score: 0.5
max_errors: 1
