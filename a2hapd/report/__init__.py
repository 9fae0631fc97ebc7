"""One self-contained HTML page about a record or a study."""
