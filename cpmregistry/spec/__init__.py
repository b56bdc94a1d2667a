"""What a model is: its schema, its expressions and its scoring."""
