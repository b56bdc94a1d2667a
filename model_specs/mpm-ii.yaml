format: 1
name: mpm-ii
title: MPM II
outcome: Death in hospital
citation: >-
  Lemeshow S, Teres D, Klar J, Avrunin JS, Gehlbach SH, Rapoport J. Mortality Probability Models (MPM II) based on
  an international cohort of intensive care unit patients. JAMA 1993;270(20):2478–2486.
population: 19,124 intensive care admissions in 12 countries, 1989–1992, of which 12,610 were for development.
corroboration:
  level: good
  note: >-
    Checked against public reproductions, not the original paper. Two programs agree on every coefficient. The full
    clinical definitions were not seen. Choosing the model by length of stay follows Harrison et al. 2006. The
    exclusions are those of Harrison et al. 2006.
notes:
  - A stay under 24 hours is scored by the admission model, and any other by the 24-hour model. A patient needs only
    the inputs of the model that applies.
  - Coma and ventilation are recorded twice, at admission and (with _24h) for the first 24 hours.
inputs:
  icu_stay_hours: {type: number, label: Length of the ICU stay, unit: hours, min: 0, max: 100000}
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  medical_or_unscheduled_surgery: {type: boolean, label: Any admission but surgery booked 24 hours ahead}
  cirrhosis: {type: boolean, label: Cirrhosis}
  metastatic_neoplasm: {type: boolean, label: Distant metastases}
  intracranial_mass_effect: {type: boolean, label: Intracranial mass effect}
  coma_or_deep_stupor: {type: boolean, label: "Glasgow score 3 to 5, not from an overdose or sedation", optional: true}
  chronic_renal_insufficiency: {type: boolean, label: Chronic creatinine above 2 mg/dL, optional: true}
  acute_renal_failure: {type: boolean, label: "Acute, or acute on chronic, renal failure", optional: true}
  cardiac_dysrhythmia: {type: boolean, label: Acute dysrhythmia, optional: true}
  cerebrovascular_incident: {type: boolean, label: Acute cerebrovascular incident, optional: true}
  gi_bleeding: {type: boolean, label: Acute gastrointestinal bleeding, optional: true}
  cpr_before_admission: {type: boolean, label: Resuscitated in the 24 hours before admission, optional: true}
  mechanical_ventilation: {type: boolean, label: Ventilated, optional: true}
  heart_rate_max: {type: number, unit: beats/min, min: 0, max: 400, optional: true}
  systolic_bp_mmhg_min: {type: number, unit: mmHg, min: 0, max: 400, optional: true}
  coma_or_deep_stupor_24h:
    type: boolean
    label: "Glasgow score 3 to 5, not from an overdose or sedation"
    optional: true
  confirmed_infection: {type: boolean, label: Confirmed infection, optional: true}
  mechanical_ventilation_24h: {type: boolean, label: Ventilated, optional: true}
  vasoactive_drugs: {type: boolean, label: Vasoactive infusion for an hour or more, optional: true}
  creatinine_mg_dl_max: {type: number, unit: mg/dL, min: 0, max: 60, optional: true}
  pao2_mmhg_min: {type: number, unit: mmHg, min: 5, max: 800, optional: true}
  prothrombin_time_excess_s: {type: number, unit: s above the reference, min: -20, max: 400, optional: true}
  urine_ml_8h_min: {type: number, unit: mL in 8 h, min: 0, max: 20000, optional: true}
  coronary_care: {type: boolean, label: Admitted for coronary care}
  burns: {type: boolean, label: Admitted with burns}
  cardiac_surgery: {type: boolean, label: Admitted after cardiac surgery}
  transferred_out: {type: boolean, label: Transferred to another hospital's ICU}
  readmission: {type: boolean, label: Readmitted in the same hospital stay}
derived:
  short_stay: icu_stay_hours < 24
  long_stay: icu_stay_hours >= 24
  admission_age_years: {when: short_stay, value: age_years}
  admission_coma_or_deep_stupor: {when: short_stay, value: coma_or_deep_stupor}
  admission_chronic_renal_insufficiency: {when: short_stay, value: chronic_renal_insufficiency}
  admission_cirrhosis: {when: short_stay, value: cirrhosis}
  admission_metastatic_neoplasm: {when: short_stay, value: metastatic_neoplasm}
  admission_acute_renal_failure: {when: short_stay, value: acute_renal_failure}
  admission_cardiac_dysrhythmia: {when: short_stay, value: cardiac_dysrhythmia}
  admission_cerebrovascular_incident: {when: short_stay, value: cerebrovascular_incident}
  admission_gi_bleeding: {when: short_stay, value: gi_bleeding}
  admission_intracranial_mass_effect: {when: short_stay, value: intracranial_mass_effect}
  admission_cpr_before_admission: {when: short_stay, value: cpr_before_admission}
  admission_mechanical_ventilation: {when: short_stay, value: mechanical_ventilation}
  admission_medical_or_unscheduled_surgery: {when: short_stay, value: medical_or_unscheduled_surgery}
  admission_tachycardia: {when: short_stay, value: heart_rate_max >= 150, missing: 0}
  admission_hypotension: {when: short_stay, value: systolic_bp_mmhg_min <= 90, missing: 0}
  day_age_years: {when: long_stay, value: age_years}
  day_medical_or_unscheduled_surgery: {when: long_stay, value: medical_or_unscheduled_surgery}
  day_cirrhosis: {when: long_stay, value: cirrhosis}
  day_metastatic_neoplasm: {when: long_stay, value: metastatic_neoplasm}
  day_intracranial_mass_effect: {when: long_stay, value: intracranial_mass_effect}
  day_coma_or_deep_stupor: {when: long_stay, value: coma_or_deep_stupor_24h}
  day_confirmed_infection: {when: long_stay, value: confirmed_infection}
  day_mechanical_ventilation: {when: long_stay, value: mechanical_ventilation_24h}
  day_vasoactive_drugs: {when: long_stay, value: vasoactive_drugs}
  day_high_creatinine: {when: long_stay, value: creatinine_mg_dl_max > 2, missing: 0}
  day_low_pao2: {when: long_stay, value: pao2_mmhg_min < 60, missing: 0}
  day_long_prothrombin_time: {when: long_stay, value: prothrombin_time_excess_s > 3, missing: 0}
  day_low_urine: {when: long_stay, value: urine_ml_8h_min < 150, missing: 0}
exclude:
  - {when: age_years < 18, reason: Age under 18}
  - {when: coronary_care, reason: Coronary care}
  - {when: burns, reason: Burns}
  - {when: cardiac_surgery, reason: Cardiac surgery}
  - {when: transferred_out, reason: Transfer to an ICU in another hospital}
  - {when: readmission, reason: Readmission within the same hospital stay}
intercept: -5.46836
coefficients:
  admission_age_years: 0.03057
  admission_coma_or_deep_stupor: 1.48592
  admission_chronic_renal_insufficiency: 0.91906
  admission_cirrhosis: 1.13681
  admission_metastatic_neoplasm: 1.19979
  admission_acute_renal_failure: 1.48210
  admission_cardiac_dysrhythmia: 0.28095
  admission_cerebrovascular_incident: 0.21338
  admission_gi_bleeding: 0.39653
  admission_intracranial_mass_effect: 0.86533
  admission_cpr_before_admission: 0.56995
  admission_mechanical_ventilation: 0.79105
  admission_medical_or_unscheduled_surgery: 1.19098
  admission_tachycardia: 0.45603
  admission_hypotension: 1.06127
  long_stay: -0.17756  # makes the intercept that of the 24-hour model, -5.64592
  day_age_years: 0.03268
  day_medical_or_unscheduled_surgery: 0.83404
  day_cirrhosis: 1.08745
  day_metastatic_neoplasm: 1.16109
  day_intracranial_mass_effect: 0.91314
  day_coma_or_deep_stupor: 1.68790
  day_confirmed_infection: 0.49742
  day_mechanical_ventilation: 0.80845
  day_vasoactive_drugs: 0.71628
  day_high_creatinine: 0.72283
  day_low_pao2: 0.46677
  day_long_prothrombin_time: 0.55352
  day_low_urine: 0.82286
development: {patients: 12610}
