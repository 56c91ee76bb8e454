"""Drawing a report: terminal, Markdown, pages, JUnit and CSV. Nothing here decides."""
