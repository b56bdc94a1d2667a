"""A result as figures, HTML, PDF and tables."""
