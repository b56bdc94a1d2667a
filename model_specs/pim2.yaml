format: 1
name: pim2
title: PIM2
outcome: Death in the intensive care unit
citation: >-
  Slater A, Shann F, Pearson G. PIM2: a revised version of the Paediatric Index of Mortality. Intensive Care Med
  2003;29(2):278–285.
population: Children admitted to intensive care.
corroboration:
  level: strong
  note: >-
    Checked against public reproductions, not the original paper. Two programs agree on every coefficient. They
    differ on a patient with both a high-risk and a low-risk diagnosis, and on recovery after bypass; both terms
    apply here in each case. The outcome, the exclusions, and the CPAP and 6-hour details are unverified.
notes:
  - Use the first reading, not the worst, from first contact with intensive care or retrieval to an hour after
    arrival.
  - High risk means cardiac arrest before admission, severe combined immune deficiency, leukaemia or lymphoma after
    first induction, spontaneous cerebral haemorrhage, cardiomyopathy or myocarditis, hypoplastic left heart, HIV,
    liver failure as the main reason, or neurodegenerative disorder.
  - Low risk means admission mainly for asthma, bronchiolitis, croup, obstructive sleep apnoea or diabetic
    ketoacidosis.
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
  recovery_from_procedure: {type: boolean, label: Admitted mainly to recover from a procedure}
  cardiac_bypass: {type: boolean, label: Admitted after cardiac bypass}
  high_risk_diagnosis: {type: boolean}
  low_risk_diagnosis: {type: boolean}
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  transferred_out: {type: boolean, label: Transferred to another ICU}
derived:
  systolic_bp_deviation: abs(systolic_bp_mmhg - 120)
  base_excess_size: abs(base_excess_mmol_l)
  oxygen_ratio: {value: 100 * fio2 / pao2_mmhg, missing: 0}
exclude:
  - {when: age_years >= 16, reason: Age 16 or over}
  - {when: transferred_out, reason: Transfer to another ICU}
intercept: -4.8841
coefficients:
  systolic_bp_deviation: 0.01395
  base_excess_size: 0.1040
  oxygen_ratio: 0.2888
  pupils_fixed: 3.0791
  mechanical_ventilation: 1.3352
  elective_admission: -0.9282
  recovery_from_procedure: -1.0244
  cardiac_bypass: 0.7507
  high_risk_diagnosis: 1.6829
  low_risk_diagnosis: -1.5770
