"""Models in other forms: coefficient tables, fitted objects and SQL."""
