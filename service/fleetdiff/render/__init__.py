"""Reports as text for terminals, Markdown, JUnit and CSV."""
