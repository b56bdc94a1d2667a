"""The built-in strategies and metrics. They use only the public plugin API."""
