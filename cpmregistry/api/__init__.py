"""The verbs, which tie the other parts together. `cpmregistry` exports them."""
