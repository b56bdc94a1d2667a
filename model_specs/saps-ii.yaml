format: 1
name: saps-ii
title: SAPS II
outcome: Death in hospital
citation: >-
  Le Gall JR, Lemeshow S, Saulnier F. A new Simplified Acute Physiology Score (SAPS II) based on a
  European/North American multicenter study. JAMA 1993;270(24):2957–2963.
population: 12,997 admissions to 137 intensive care units in Europe and North America, 1991–1992.
corroboration:
  level: strong
  note: >-
    Checked against public reproductions, not the original paper. Two independent sources agree on every band,
    and two on the equation. The exclusions are those of Harrison et al. 2006.
notes:
  - Readings are the extremes of the first 24 hours in intensive care. Give a single reading as both.
  - Scale urine to 24 hours for a shorter stay. For a sedated patient, use the coma score before sedation.
  - The printed SI limits for urea are 10 and 30 mmol/L. Map urea as urea * 2.8 to keep those edges.
inputs:
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  heart_rate_min: {type: number, unit: beats/min, min: 0, max: 400, optional: true}
  heart_rate_max: {type: number, unit: beats/min, min: 0, max: 400, optional: true}
  systolic_bp_mmhg_min: {type: number, unit: mmHg, min: 0, max: 400, optional: true}
  systolic_bp_mmhg_max: {type: number, unit: mmHg, min: 0, max: 400, optional: true}
  temperature_c_max: {type: number, unit: °C, min: 10, max: 47, optional: true}
  ventilated_or_cpap: {type: boolean, label: Ventilated or on CPAP}
  pao2_fio2_mmhg_min:
    {type: number, label: Lowest PaO2 ÷ FiO2 as a fraction, unit: mmHg, min: 10, max: 3500, optional: true}
  urine_ml_24h: {type: number, unit: mL in 24 h, min: 0, max: 60000, optional: true}
  bun_mg_dl_max: {type: number, label: Highest blood urea nitrogen, unit: mg/dL, min: 0, max: 600, optional: true}
  wbc_1e9_l_min: {type: number, unit: 10⁹/L, min: 0, max: 1500, optional: true}
  wbc_1e9_l_max: {type: number, unit: 10⁹/L, min: 0, max: 1500, optional: true}
  potassium_mmol_l_min: {type: number, unit: mmol/L, min: 0.5, max: 15, optional: true}
  potassium_mmol_l_max: {type: number, unit: mmol/L, min: 0.5, max: 15, optional: true}
  sodium_mmol_l_min: {type: number, unit: mmol/L, min: 70, max: 260, optional: true}
  sodium_mmol_l_max: {type: number, unit: mmol/L, min: 70, max: 260, optional: true}
  bicarbonate_mmol_l_min: {type: number, unit: mmol/L, min: 0, max: 100, optional: true}
  bilirubin_mg_dl_max: {type: number, unit: mg/dL, min: 0, max: 120, optional: true}
  gcs: {type: number, label: Lowest Glasgow Coma Scale, min: 3, max: 15, whole: true, optional: true}
  aids: {type: boolean, label: HIV with a clinical complication}
  haematological_malignancy: {type: boolean, label: "Lymphoma, acute leukaemia or myeloma"}
  metastatic_cancer: {type: boolean, label: Metastatic cancer}
  admission_type: {type: category, levels: [scheduled_surgical, medical, unscheduled_surgical]}
  coronary_care: {type: boolean, label: Admitted for coronary care}
  burns: {type: boolean, label: Admitted with burns}
  cardiac_surgery: {type: boolean, label: Admitted after cardiac surgery}
  transferred_out: {type: boolean, label: Transferred to another hospital's ICU}
  readmission: {type: boolean, label: Readmitted in the same hospital stay}
derived:
  age_points:
    of: age_years
    bands: {"<40": 0, 40 to <60: 7, 60 to <70: 12, 70 to <75: 15, 75 to <80: 16, ">=80": 18}
  heart_rate_points:
    of: [heart_rate_min, heart_rate_max]
    bands: {"<40": 11, 40 to <70: 2, 70 to <120: 0, 120 to <160: 4, ">=160": 7}
    missing: 0
  systolic_bp_points:
    of: [systolic_bp_mmhg_min, systolic_bp_mmhg_max]
    bands: {"<70": 13, 70 to <100: 5, 100 to <200: 0, ">=200": 2}
    missing: 0
  temperature_points:
    of: temperature_c_max
    bands: {"<39": 0, ">=39": 3}
    missing: 0
  oxygenation_points:
    when: ventilated_or_cpap
    of: pao2_fio2_mmhg_min
    bands: {"<100": 11, 100 to <200: 9, ">=200": 6}
  urine_points:
    of: urine_ml_24h
    bands: {"<500": 11, 500 to <1000: 4, ">=1000": 0}
    missing: 0
  bun_points:
    of: bun_mg_dl_max
    bands: {"<28": 0, 28 to <84: 6, ">=84": 10}
    missing: 0
  wbc_points:
    of: [wbc_1e9_l_min, wbc_1e9_l_max]
    bands: {"<1": 12, 1 to <20: 0, ">=20": 3}
    missing: 0
  potassium_points:
    of: [potassium_mmol_l_min, potassium_mmol_l_max]
    bands: {"<3": 3, 3 to <5: 0, ">=5": 3}
    missing: 0
  sodium_points:
    of: [sodium_mmol_l_min, sodium_mmol_l_max]
    bands: {"<125": 5, 125 to <145: 0, ">=145": 1}
    missing: 0
  bicarbonate_points:
    of: bicarbonate_mmol_l_min
    bands: {"<15": 6, 15 to <20: 3, ">=20": 0}
    missing: 0
  bilirubin_points:
    of: bilirubin_mg_dl_max
    bands: {"<4": 0, 4 to <6: 4, ">=6": 9}
    missing: 0
  gcs_points:
    of: gcs
    bands: {3 to 5: 26, 6 to 8: 13, 9 to 10: 7, 11 to 13: 5, 14 to 15: 0}
    missing: 0
  chronic_disease_points: max(17 * aids, 10 * haematological_malignancy, 9 * metastatic_cancer)
  admission_points:
    of: admission_type
    levels: {scheduled_surgical: 0, medical: 6, unscheduled_surgical: 8}
  log_score: {label: ln(score + 1), value: log(score + 1)}
score:
  label: SAPS II score
  components: [age_points, heart_rate_points, systolic_bp_points, temperature_points, oxygenation_points,
               urine_points, bun_points, wbc_points, potassium_points, sodium_points, bicarbonate_points,
               bilirubin_points, gcs_points, chronic_disease_points, admission_points]
exclude:
  - {when: age_years < 18, reason: Age under 18}
  - {when: coronary_care, reason: Coronary care}
  - {when: burns, reason: Burns}
  - {when: cardiac_surgery, reason: Cardiac surgery}
  - {when: missing(admission_type), reason: Missing surgical status}
  - when: missing(ventilated_or_cpap) or (ventilated_or_cpap and missing(pao2_fio2_mmhg_min))
    reason: Missing ventilation status or PaO2/FiO2
  - {when: transferred_out, reason: Transfer to an ICU in another hospital}
  - {when: readmission, reason: Readmission within the same hospital stay}
intercept: -7.7631
coefficients:
  score: 0.0737
  log_score: 0.9971
development: {patients: 12997}
