"""Tables and figures as Markdown, CSV, LaTeX, PDF and PNG."""
