"""From a cohort to a result: validation, comparison of updates, units and the recommendation."""
