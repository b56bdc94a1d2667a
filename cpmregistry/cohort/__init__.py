"""Tables in, typed patients out, every row accounted for."""
