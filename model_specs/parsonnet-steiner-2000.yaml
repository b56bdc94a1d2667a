format: 1
name: parsonnet-steiner-2000
title: Parsonnet score, with the equation of Steiner et al.
outcome: Death within 30 days of cardiac surgery
citation: >-
  Steiner SH, Cook RJ, Farewell VT, Treasure T. Monitoring surgical performance using risk-adjusted cumulative sum
  charts. Biostatistics 2000;1(4):441–452.
population: One cardiac surgery centre in the United Kingdom.
corroboration:
  level: single source
  note: >-
    Seen in one public program, not the original paper. That program tests both numbers against CUSUM weights that
    Steiner printed. Another publication uses an intercept of −3.67.
notes:
  - This is one centre's fit, not Parsonnet's own model. The score is an input.
inputs:
  parsonnet_score: {type: number, label: Additive Parsonnet score, unit: points, min: 0, max: 200}
intercept: -3.68
coefficients:
  parsonnet_score: 0.077
