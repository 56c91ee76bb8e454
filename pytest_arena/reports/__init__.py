"""What is made from a journal: report.json, its gates, the summaries and the page."""
