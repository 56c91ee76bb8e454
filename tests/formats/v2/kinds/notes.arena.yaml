domain: notes.py:Notes
agent: shouters.py:loud
min_score: 0.5
