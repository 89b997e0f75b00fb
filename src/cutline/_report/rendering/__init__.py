"""Documents and charts, laid out for a terminal, Markdown, a notebook, the page and Matplotlib."""
