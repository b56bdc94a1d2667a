format: 1
name: mpm-ii-admission
title: MPM II at admission
outcome: Death in hospital
citation: >-
  Lemeshow S, Teres D, Klar J, Avrunin JS, Gehlbach SH, Rapoport J. Mortality Probability Models (MPM II) based on
  an international cohort of intensive care unit patients. JAMA 1993;270(20):2478–2486.
population: 19,124 intensive care admissions in 12 countries, 1989–1992, of which 12,610 were for development.
corroboration:
  level: good
  note: >-
    Checked against public reproductions, not the original paper. Two programs agree on every coefficient. The full
    definitions of the five acute diagnoses were not seen. The exclusions are those of Harrison et al. 2006.
notes:
  - Readings are from an hour either side of admission.
  - For acute on chronic renal failure, record only acute_renal_failure.
inputs:
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  coma_or_deep_stupor: {type: boolean, label: "Glasgow score 3 to 5, not from an overdose or sedation"}
  chronic_renal_insufficiency: {type: boolean, label: Chronic creatinine above 2 mg/dL}
  cirrhosis: {type: boolean, label: Cirrhosis}
  metastatic_neoplasm: {type: boolean, label: Distant metastases}
  acute_renal_failure: {type: boolean, label: "Acute, or acute on chronic, renal failure"}
  cardiac_dysrhythmia: {type: boolean, label: Acute dysrhythmia}
  cerebrovascular_incident: {type: boolean, label: Acute cerebrovascular incident}
  gi_bleeding: {type: boolean, label: Acute gastrointestinal bleeding}
  intracranial_mass_effect: {type: boolean, label: Intracranial mass effect}
  cpr_before_admission: {type: boolean, label: Resuscitated in the 24 hours before admission}
  mechanical_ventilation: {type: boolean, label: Ventilated}
  medical_or_unscheduled_surgery: {type: boolean, label: Any admission but surgery booked 24 hours ahead}
  heart_rate_max: {type: number, unit: beats/min, min: 0, max: 400, optional: true}
  systolic_bp_mmhg_min: {type: number, unit: mmHg, min: 0, max: 400, optional: true}
  coronary_care: {type: boolean, label: Admitted for coronary care}
  burns: {type: boolean, label: Admitted with burns}
  cardiac_surgery: {type: boolean, label: Admitted after cardiac surgery}
  transferred_out: {type: boolean, label: Transferred to another hospital's ICU}
  readmission: {type: boolean, label: Readmitted in the same hospital stay}
derived:
  tachycardia: {value: heart_rate_max >= 150, missing: false}
  hypotension: {value: systolic_bp_mmhg_min <= 90, missing: false}
exclude:
  - {when: age_years < 18, reason: Age under 18}
  - {when: coronary_care, reason: Coronary care}
  - {when: burns, reason: Burns}
  - {when: cardiac_surgery, reason: Cardiac surgery}
  - {when: transferred_out, reason: Transfer to an ICU in another hospital}
  - {when: readmission, reason: Readmission within the same hospital stay}
intercept: -5.46836
coefficients:
  age_years: 0.03057
  tachycardia: 0.45603
  hypotension: 1.06127
  coma_or_deep_stupor: 1.48592
  chronic_renal_insufficiency: 0.91906
  cirrhosis: 1.13681
  metastatic_neoplasm: 1.19979
  acute_renal_failure: 1.48210
  cardiac_dysrhythmia: 0.28095
  cerebrovascular_incident: 0.21338
  gi_bleeding: 0.39653
  intracranial_mass_effect: 0.86533
  cpr_before_admission: 0.56995
  mechanical_ventilation: 0.79105
  medical_or_unscheduled_surgery: 1.19098
development: {patients: 12610}
