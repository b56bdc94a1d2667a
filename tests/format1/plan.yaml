format: 1
name: audit
model: supplied-risk
every: 2 years
simulated: true
strategies: [intercept, dynamic]
designs:
- units:
    splits: 3
    strategies: [intercept]
backtest: intercept
subgroups:
  Risk:
    of: probability
    cuts: [0.1]
data: {path: data.csv, outcome: died, unit: unit, date: date}
