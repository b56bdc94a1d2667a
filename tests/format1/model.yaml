format: 1
name: supplied-risk-updated
title: Supplied risk (updated)
notes: ["The risks come from elsewhere, such as a vendor's model. Nothing here checks how they were made."]
inputs:
  probability: {type: number, label: Predicted probability of the outcome, min: 0.0, max: 1.0}
derived:
  supplied_log_odds: {label: Log odds of the supplied risk, value: logit(probability)}
intercept: 0.7986564951277175
coefficients: {supplied_log_odds: 1.0}
updates:
- strategy: intercept
  plugin: cpmregistry 0.1.0.dev0 (cpmregistry.plugins.strategies)
  parents:
  - {name: supplied-risk, sha256: eefd83b9d89de0a08f1ebacb62afaa7e39af93075f2c1df9ea1145efccaad593}
  summary: The intercept moved by +0.799 (SE 0.041).
  data: {patients: 4000, events: 986, first_date: '2021-01-01', last_date: '2023-12-31', fingerprint: e1d9671ee39a85f77e79bc3a4fc52b671b2d770326cfc3fd1aa739ea583733b2}
