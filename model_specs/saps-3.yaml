format: 1
name: saps-3
title: SAPS 3
outcome: Death in hospital
citation: >-
  Moreno RP, Metnitz PGH, Almeida E, et al. SAPS 3, Part 2. Intensive Care Med 2005;31:1345–1355.
population: 16,784 adult admissions to 303 intensive care units in 35 countries, late 2002.
corroboration:
  level: mixed
  note: >-
    Checked against public programs, not the original paper. Five agree on the global equation, three on
    Central and South America and two on North America. The other five equations have a single source, in which
    Southern Europe's b and c differ only in the last digit; confirm that row before relying on it. The
    exclusions and the details of the citation are unverified.
notes:
  - The score is an input, because public copies of its point table disagree.
inputs:
  saps3_score:
    type: number
    label: Total admission score, including the 16 points that every patient is given
    unit: points
    min: 0
    max: 217
  equation:
    type: category
    label: Global or regional equation
    levels: [global, central_south_america, north_america, australasia, central_western_europe,
             eastern_europe, north_europe, southern_europe]
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  readmission: {type: boolean, label: Readmitted to intensive care}
derived:
  a:
    of: equation
    levels:
      global: -32.6659
      central_south_america: -64.5990
      north_america: -18.8839
      australasia: -22.5717
      central_western_europe: -36.0877
      eastern_europe: -60.1771
      north_europe: -26.9065
      southern_europe: -23.8501
  b:
    of: equation
    levels:
      global: 20.5958
      central_south_america: 71.0599
      north_america: 1
      australasia: 1
      central_western_europe: 22.2655
      eastern_europe: 51.4043
      north_europe: 5.5077
      southern_europe: 5.5708
  c:
    of: equation
    levels:
      global: 7.3068
      central_south_america: 13.2322
      north_america: 4.3979
      australasia: 5.3163
      central_western_europe: 7.9867
      eastern_europe: 12.6847
      north_europe: 6.2746
      southern_europe: 5.5709
  published_log_odds:
    label: Log odds by the published equation
    value: a + c * log(saps3_score + b)
exclude:
  - {when: age_years < 16, reason: Age under 16}
  - {when: readmission, reason: Readmission}
intercept: 0
coefficients:
  published_log_odds: 1
development: {patients: 16784}
