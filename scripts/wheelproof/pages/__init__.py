"""The evidence in words: for Markdown, HTML, the terminal and JSON."""
