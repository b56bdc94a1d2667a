format: 1
name: pim3
title: PIM3
outcome: Death in the intensive care unit
citation: >-
  Straney L, et al. Paediatric Index of Mortality 3: an updated model for predicting mortality in pediatric
  intensive care. Pediatr Crit Care Med 2013;14:673–681.
population: Children admitted to intensive care.
corroboration:
  level: strong
  note: >-
    Checked against public reproductions, not the original paper. Three programs agree on every coefficient. They
    differ on the oxygen ratio when it is unknown: 0.23 here and in one, 0 in two, a difference of 0.097 in log
    odds. The full diagnosis lists have a single source. The outcome, the exclusions and the details of the citation
    are unverified.
notes:
  - Use the first reading, not the worst, from first contact with intensive care or retrieval to an hour after
    arrival.
  - Only the highest diagnosis group counts. Very high means cardiac arrest before admission, severe combined immune
    deficiency, leukaemia or lymphoma after first induction, bone marrow transplant, or liver failure as the main
    reason.
  - High means spontaneous cerebral haemorrhage, cardiomyopathy or myocarditis, hypoplastic left heart,
    neurodegenerative disorder or necrotising enterocolitis.
  - Low means admission mainly for asthma, bronchiolitis, croup, obstructive sleep apnoea, diabetic ketoacidosis or
    seizure disorder.
inputs:
  systolic_bp_mmhg:
    type: number
    label: "0 in cardiac arrest, 30 if shock makes it unmeasurable"
    unit: mmHg
    min: 0
    max: 400
    missing: 120
  base_excess_mmol_l: {type: number, unit: mmol/L, min: -60, max: 60, missing: 0}
  fio2: {type: number, label: "Inspired oxygen, as a fraction", min: 0.21, max: 1, optional: true}
  pao2_mmhg: {type: number, unit: mmHg, min: 5, max: 800, optional: true}
  pupils_fixed: {type: boolean, label: "Both pupils over 3 mm and fixed, not from drugs, toxins or eye injury"}
  mechanical_ventilation: {type: boolean, label: "Ventilated, or on CPAP or BiPAP, in the first hour"}
  elective_admission: {type: boolean, label: "Planned, and could have waited over 6 hours"}
  recovery_category:
    type: category
    label: The procedure, if recovery from one is the main reason for admission
    levels: [none, cardiac_bypass, cardiac_non_bypass, non_cardiac]
  diagnosis_risk:
    type: category
    levels: [none, low, high, very_high]
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  transferred_out: {type: boolean, label: Transferred to another ICU}
derived:
  systolic_bp_squared: systolic_bp_mmhg ** 2 / 1000
  base_excess_size: abs(base_excess_mmol_l)
  oxygen_ratio: {value: 100 * fio2 / pao2_mmhg, missing: 0.23}
exclude:
  - {when: age_years >= 16, reason: Age 16 or over}
  - {when: transferred_out, reason: Transfer to another ICU}
intercept: -1.7928
coefficients:
  systolic_bp_mmhg: -0.0431
  systolic_bp_squared: 0.1716
  base_excess_size: 0.0671
  oxygen_ratio: 0.4214
  pupils_fixed: 3.8233
  mechanical_ventilation: 0.9763
  elective_admission: -0.5378
  recovery_category: {cardiac_bypass: -1.2246, cardiac_non_bypass: -0.8762, non_cardiac: -1.5164}
  diagnosis_risk: {low: -2.1766, high: 1.0725, very_high: 1.6225}
