format: 1
name: supplied-risk
title: Supplied risk
notes:
  - The risks come from elsewhere, such as a vendor's model. Nothing here checks how they were made.
inputs:
  probability: {type: number, label: Predicted probability of the outcome, min: 0, max: 1}
derived:
  supplied_log_odds: {label: Log odds of the supplied risk, value: logit(probability)}
intercept: 0
coefficients:
  supplied_log_odds: 1
