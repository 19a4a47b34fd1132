"""From records to Markdown, HTML and advice. Pure functions: the same records, the same bytes."""
