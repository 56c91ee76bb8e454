# Scores a selector: a function from {request, events, token_budget} to a context text.
# Name yours with --arena-agent. Without one, the structured policy runs.
domain: coding_continuation
min_score: 0.8
gates:
  - {metric: leaks, max: 0}
  - {metric: over_budget, max: 0}
