format: 1
name: apache-iii-structure
title: Model with the structure of APACHE III
never_called: [APACHE III, APACHE 3]
outcome: Death in hospital
citation: >-
  The structure as Harrison et al. describe it (Crit Care Med 2006;34:1378–1388, Box 2), from Knaus WA, Wagner DP,
  Draper EA, et al. The APACHE III prognostic system. Chest 1991;100(6):1619–1636.
corroboration:
  level: structure only
  note: >-
    The published equation is not public, and no coefficient or knot is given here. Any that this model has were
    estimated or supplied by its user. Five knots, and age and chronic health as points, are choices made here. The
    score is that of APACHE III, checked against public reproductions, not the original paper.
notes:
  - Readings are the extremes of the first 24 hours in intensive care. Give a single reading as both.
  - Oxygenation and acid–base use one blood gas. Leave all three coma items missing if sedation prevented them.
  - Glucose below 40 does score less than 40 to 59.
inputs:
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  heart_rate_min: {type: number, unit: beats/min, min: 0, max: 400, optional: true}
  heart_rate_max: {type: number, unit: beats/min, min: 0, max: 400, optional: true}
  map_mmhg_min: {type: number, unit: mmHg, min: 0, max: 350, optional: true}
  map_mmhg_max: {type: number, unit: mmHg, min: 0, max: 350, optional: true}
  temperature_c_min: {type: number, unit: °C, min: 10, max: 47, optional: true}
  temperature_c_max: {type: number, unit: °C, min: 10, max: 47, optional: true}
  resp_rate_min: {type: number, unit: breaths/min, min: 0, max: 200, optional: true}
  resp_rate_max: {type: number, unit: breaths/min, min: 0, max: 200, optional: true}
  haematocrit_percent_min: {type: number, unit: "%", min: 1, max: 90, optional: true}
  haematocrit_percent_max: {type: number, unit: "%", min: 1, max: 90, optional: true}
  wbc_1e9_l_min: {type: number, unit: 10⁹/L, min: 0, max: 1500, optional: true}
  wbc_1e9_l_max: {type: number, unit: 10⁹/L, min: 0, max: 1500, optional: true}
  creatinine_mg_dl_min: {type: number, unit: mg/dL, min: 0, max: 60, optional: true}
  creatinine_mg_dl_max: {type: number, unit: mg/dL, min: 0, max: 60, optional: true}
  sodium_mmol_l_min: {type: number, unit: mmol/L, min: 70, max: 260, optional: true}
  sodium_mmol_l_max: {type: number, unit: mmol/L, min: 70, max: 260, optional: true}
  albumin_g_dl_min: {type: number, unit: g/dL, min: 0, max: 10, optional: true}
  albumin_g_dl_max: {type: number, unit: g/dL, min: 0, max: 10, optional: true}
  glucose_mg_dl_min: {type: number, unit: mg/dL, min: 0, max: 3500, optional: true}
  glucose_mg_dl_max: {type: number, unit: mg/dL, min: 0, max: 3500, optional: true}
  urine_ml_24h: {type: number, unit: mL in 24 h, min: 0, max: 60000, optional: true}
  bun_mg_dl_max: {type: number, label: Highest blood urea nitrogen, unit: mg/dL, min: 0, max: 600, optional: true}
  bilirubin_mg_dl_max: {type: number, unit: mg/dL, min: 0, max: 120, optional: true}
  fio2: {type: number, label: "Inspired oxygen, as a fraction", min: 0.21, max: 1, optional: true}
  pao2_mmhg: {type: number, unit: mmHg, min: 5, max: 800, optional: true}
  paco2_mmhg: {type: number, unit: mmHg, min: 3, max: 300, optional: true}
  aado2_mmhg:
    type: number
    label: "Alveolar–arterial gradient, if it was calculated"
    unit: mmHg
    min: -200
    max: 720
    optional: true
    may_be_absent: true
  ph: {type: number, label: pH of the same blood gas, min: 6, max: 8.2, optional: true}
  gcs_eye: {type: number, min: 1, max: 4, whole: true, optional: true}
  gcs_verbal: {type: number, min: 1, max: 5, whole: true, optional: true}
  gcs_motor: {type: number, min: 1, max: 6, whole: true, optional: true}
  ventilated: {type: boolean, label: Ventilated, missing: false}
  intubated:
    type: boolean
    label: "Intubated at that blood gas; by default, the same as ventilated"
    optional: true
    may_be_absent: true
  chronic_dialysis: {type: boolean, label: On long-term dialysis, missing: false}
  elective_surgery: {type: boolean, label: Admitted after elective surgery}
  aids: {type: boolean}
  hepatic_failure: {type: boolean}
  lymphoma: {type: boolean}
  metastatic_cancer: {type: boolean}
  leukaemia_or_myeloma: {type: boolean}
  immunosuppression: {type: boolean}
  cirrhosis: {type: boolean}
  emergency_surgery: {type: boolean, label: Admitted after emergency surgery}
  days_before_icu: {type: number, label: Hospital stay before intensive care, unit: days, min: 0, max: 5000}
  admission_source: {type: category, label: Your own sources of admission, levels_from_data: true}
  diagnostic_category: {type: category, label: Your own diagnostic categories, levels_from_data: true}
  icu_stay_hours: {type: number, label: Length of the ICU stay, unit: hours, min: 0, max: 100000}
  burns: {type: boolean, label: Admitted with burns}
  transplant_surgery: {type: boolean, label: Admitted after transplant surgery}
  cabg: {type: boolean, label: Admitted after coronary bypass grafting}
  readmission: {type: boolean, label: Readmitted in the same hospital stay}
derived:
  heart_rate_points:
    of: [heart_rate_min, heart_rate_max]
    centre: 75
    bands: {"<40": 8, 40 to <50: 5, 50 to <100: 0, 100 to <110: 1, 110 to <120: 5, 120 to <140: 7, 140 to <155: 13,
            ">=155": 17}
    missing: 0
  map_points:
    of: [map_mmhg_min, map_mmhg_max]
    centre: 90
    bands: {"<40": 23, 40 to <60: 15, 60 to <70: 7, 70 to <80: 6, 80 to <100: 0, 100 to <120: 4, 120 to <130: 7,
            130 to <140: 9, ">=140": 10}
    missing: 0
  temperature_points:
    of: [temperature_c_min, temperature_c_max]
    centre: 38
    bands: {"<33": 20, 33 to <33.5: 16, 33.5 to <34: 13, 34 to <35: 8, 35 to <36: 2, 36 to <40: 0, ">=40": 4}
    missing: 0
  ventilated_resp_rate_points:
    of: [resp_rate_min, resp_rate_max]
    centre: 19
    bands: {"<6": 17, 6 to <13: 0, 13 to <14: 7, 14 to <25: 0, 25 to <35: 6, 35 to <40: 9, 40 to <50: 11, ">=50": 18}
  resp_rate_points:
    when: not ventilated
    of: [resp_rate_min, resp_rate_max]
    centre: 19
    bands: {"<6": 17, 6 to <12: 8, 12 to <14: 7, 14 to <25: 0, 25 to <35: 6, 35 to <40: 9, 40 to <50: 11, ">=50": 18}
    otherwise: ventilated_resp_rate_points
    missing: 0
  haematocrit_points:
    of: [haematocrit_percent_min, haematocrit_percent_max]
    centre: 45.5
    bands: {"<41": 3, 41 to <50: 0, ">=50": 3}
    missing: 0
  wbc_points:
    of: [wbc_1e9_l_min, wbc_1e9_l_max]
    centre: 11.5
    bands: {"<1": 19, 1 to <3: 5, 3 to <20: 0, 20 to <25: 1, ">=25": 5}
    missing: 0
  acute_renal_failure:
    value: creatinine_mg_dl_max >= 1.5 and urine_ml_24h < 410 and not chronic_dialysis
    missing: false
  creatinine_points:
    when: not acute_renal_failure
    of: [creatinine_mg_dl_min, creatinine_mg_dl_max]
    centre: 1
    bands: {"<0.5": 3, 0.5 to <1.5: 0, 1.5 to <1.95: 4, ">=1.95": 7}
    otherwise: 10
    missing: 0
  sodium_points:
    of: [sodium_mmol_l_min, sodium_mmol_l_max]
    centre: 145.5
    bands: {"<120": 3, 120 to <135: 2, 135 to <155: 0, ">=155": 4}
    missing: 0
  albumin_points:
    of: [albumin_g_dl_min, albumin_g_dl_max]
    centre: 3.5
    bands: {"<2": 11, 2 to <2.5: 6, 2.5 to <4.5: 0, ">=4.5": 4}
    missing: 0
  glucose_points:
    of: [glucose_mg_dl_min, glucose_mg_dl_max]
    centre: 130
    bands: {"<40": 8, 40 to <60: 9, 60 to <200: 0, 200 to <350: 3, ">=350": 5}
    missing: 0
  urine_points:
    of: urine_ml_24h
    bands: {"<400": 15, 400 to <600: 8, 600 to <900: 7, 900 to <1500: 5, 1500 to <2000: 4, 2000 to <4000: 0,
            ">=4000": 1}
    missing: 0
  bun_points:
    of: bun_mg_dl_max
    bands: {"<17": 0, 17 to <20: 2, 20 to <40: 7, 40 to <80: 11, ">=80": 12}
    missing: 0
  bilirubin_points:
    of: bilirubin_mg_dl_max
    bands: {"<2": 0, 2 to <3: 5, 3 to <5: 6, 5 to <8: 8, ">=8": 16}
    missing: 0
  gradient: coalesce(aado2_mmhg, 713 * fio2 - paco2_mmhg - pao2_mmhg)
  pao2_points:
    of: pao2_mmhg
    bands: {"<50": 15, 50 to <70: 5, 70 to <80: 2, ">=80": 0}
  oxygenation_points:
    when: coalesce(intubated, ventilated) and coalesce(fio2 >= 0.5, false)
    of: gradient
    bands: {"<100": 0, 100 to <250: 7, 250 to <350: 9, 350 to <500: 11, ">=500": 14}
    otherwise: pao2_points
    missing: 0
  acid_base_points:
    rows: ph
    columns: paco2_mmhg
    column_bands: ["<25", 25 to <30, 30 to <35, 35 to <40, 40 to <45, 45 to <50, ">=50"]
    grid:
      "<7.2":        [12, 12, 12, 12, 12, 12,  4]
      7.2 to <7.3:   [ 9,  9,  6,  6,  3,  3,  2]
      7.3 to <7.35:  [ 9,  9,  0,  0,  0,  1,  1]
      7.35 to <7.45: [ 5,  5,  0,  0,  0,  1,  1]
      7.45 to <7.5:  [ 5,  5,  0,  2,  2, 12, 12]
      7.5 to <7.6:   [ 3,  3,  3,  3, 12, 12, 12]
      ">=7.6":       [ 0,  3,  3,  3, 12, 12, 12]
    missing: 0
  eyes_open_points:
    rows: gcs_motor
    columns: gcs_verbal
    column_bands: ["5", "4", 2 to 3, "1"]
    grid:
      "6":    [0,  3, 10, 15]
      "5":    [3,  8, 13, 15]
      3 to 4: [3, 13, 24, 24]
      1 to 2: [3, 13, 29, 29]
  neurological_points:
    when: gcs_eye == 1
    rows: gcs_motor
    columns: gcs_verbal
    column_bands: ["5", "4", 2 to 3, "1"]
    grid:
      "6":    ["-", "-", "-", 16]
      "5":    ["-", "-", "-", 16]
      3 to 4: ["-", "-",  24, 33]
      1 to 2: ["-", "-",  29, 48]
    otherwise: eyes_open_points
    missing: 0
  acute_physiology_score: >-
    heart_rate_points + map_points + temperature_points + resp_rate_points + oxygenation_points + haematocrit_points
    + wbc_points + creatinine_points + urine_points + bun_points + sodium_points + albumin_points + bilirubin_points
    + glucose_points + acid_base_points + neurological_points
  age_points:
    of: age_years
    bands: {"<45": 0, 45 to <60: 5, 60 to <65: 11, 65 to <70: 13, 70 to <75: 16, 75 to <85: 17, ">=85": 24}
  chronic_health_points:
    when: not elective_surgery
    value: >-
      max(23 * aids, 16 * hepatic_failure, 13 * lymphoma, 11 * metastatic_cancer, 10 * leukaemia_or_myeloma,
      10 * immunosuppression, 4 * cirrhosis)
  physiology_spline_1: {spline: acute_physiology_score, knots: 5, part: 1}
  physiology_spline_2: {spline: acute_physiology_score, knots: 5, part: 2}
  physiology_spline_3: {spline: acute_physiology_score, knots: 5, part: 3}
score:
  label: APACHE III score
  components: [acute_physiology_score, age_points, chronic_health_points]
exclude:
  - {when: age_years < 16, reason: Age under 16}
  - {when: icu_stay_hours < 4, reason: ICU stay under 4 hours}
  - {when: burns, reason: Burns}
  - {when: transplant_surgery, reason: Transplant surgery}
  - {when: cabg, reason: Coronary bypass grafting}
  - {when: readmission, reason: Readmission within the same hospital stay}
to_estimate: [acute_physiology_score, physiology_spline_1, physiology_spline_2, physiology_spline_3, age_points,
              chronic_health_points, admission_source, emergency_surgery, days_before_icu, diagnostic_category]
