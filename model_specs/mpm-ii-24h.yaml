format: 1
name: mpm-ii-24h
title: MPM II at 24 hours
outcome: Death in hospital
citation: >-
  Lemeshow S, Teres D, Klar J, Avrunin JS, Gehlbach SH, Rapoport J. Mortality Probability Models (MPM II) based on
  an international cohort of intensive care unit patients. JAMA 1993;270(20):2478–2486.
population: 19,124 intensive care admissions in 12 countries, 1989–1992, of which 12,610 were for development.
corroboration:
  level: good
  note: >-
    Checked against public reproductions, not the original paper. Two programs agree on every coefficient. The
    paper's full definitions were not seen. The exclusions are those of Harrison et al. 2006.
notes:
  - Coma, ventilation and the readings are from the first 24 hours; the rest are as at admission.
inputs:
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  medical_or_unscheduled_surgery: {type: boolean, label: Any admission but surgery booked 24 hours ahead}
  cirrhosis: {type: boolean, label: Cirrhosis}
  metastatic_neoplasm: {type: boolean, label: Distant metastases}
  intracranial_mass_effect: {type: boolean, label: Intracranial mass effect}
  coma_or_deep_stupor: {type: boolean, label: "Glasgow score 3 to 5, not from an overdose or sedation"}
  confirmed_infection: {type: boolean, label: Confirmed infection}
  mechanical_ventilation: {type: boolean, label: Ventilated}
  vasoactive_drugs: {type: boolean, label: Vasoactive infusion for an hour or more}
  creatinine_mg_dl_max: {type: number, unit: mg/dL, min: 0, max: 60, optional: true}
  pao2_mmhg_min: {type: number, unit: mmHg, min: 5, max: 800, optional: true}
  prothrombin_time_excess_s: {type: number, unit: s above the reference, min: -20, max: 400, optional: true}
  urine_ml_8h_min: {type: number, unit: mL in 8 h, min: 0, max: 20000, optional: true}
  icu_stay_hours: {type: number, label: Length of the ICU stay, unit: hours, min: 0, max: 100000}
  coronary_care: {type: boolean, label: Admitted for coronary care}
  burns: {type: boolean, label: Admitted with burns}
  cardiac_surgery: {type: boolean, label: Admitted after cardiac surgery}
  transferred_out: {type: boolean, label: Transferred to another hospital's ICU}
  readmission: {type: boolean, label: Readmitted in the same hospital stay}
derived:
  high_creatinine: {value: creatinine_mg_dl_max > 2, missing: false}
  low_pao2: {value: pao2_mmhg_min < 60, missing: false}
  long_prothrombin_time: {value: prothrombin_time_excess_s > 3, missing: false}
  low_urine: {value: urine_ml_8h_min < 150, missing: false}
exclude:
  - {when: age_years < 18, reason: Age under 18}
  - {when: coronary_care, reason: Coronary care}
  - {when: burns, reason: Burns}
  - {when: cardiac_surgery, reason: Cardiac surgery}
  - {when: transferred_out, reason: Transfer to an ICU in another hospital}
  - {when: readmission, reason: Readmission within the same hospital stay}
  - {when: icu_stay_hours < 24, reason: ICU stay under 24 hours}
intercept: -5.64592
coefficients:
  age_years: 0.03268
  medical_or_unscheduled_surgery: 0.83404
  cirrhosis: 1.08745
  metastatic_neoplasm: 1.16109
  intracranial_mass_effect: 0.91314
  coma_or_deep_stupor: 1.68790
  confirmed_infection: 0.49742
  mechanical_ventilation: 0.80845
  vasoactive_drugs: 0.71628
  high_creatinine: 0.72283
  low_pao2: 0.46677
  long_prothrombin_time: 0.55352
  low_urine: 0.82286
development: {patients: 10357}
