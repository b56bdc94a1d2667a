"""The published models, as YAML."""
