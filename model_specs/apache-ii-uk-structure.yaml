format: 1
name: apache-ii-uk-structure
title: Model with the structure of APACHE II UK
never_called: [APACHE II UK, APACHE 2 UK]
outcome: Death in hospital
citation: >-
  The structure as Harrison et al. describe it (Crit Care Med 2006;34:1378–1388, Box 2), from Rowan KM, DPhil
  thesis, University of Oxford, 1992.
corroboration:
  level: structure only
  note: >-
    The published coefficients are not public, and none is given here. Any that this model has were estimated or
    supplied by its user. The score is that of APACHE II, checked against public reproductions, not the original
    paper.
notes:
  - Readings are the extremes of the first 24 hours in intensive care. Give a single reading as both.
  - Oxygenation uses one blood gas, the one that scores most. Leave gcs missing if the patient was sedated or
    paralysed throughout.
inputs:
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  temperature_c_min: {type: number, unit: °C, min: 10, max: 47, optional: true}
  temperature_c_max: {type: number, unit: °C, min: 10, max: 47, optional: true}
  map_mmhg_min: {type: number, unit: mmHg, min: 0, max: 350, optional: true}
  map_mmhg_max: {type: number, unit: mmHg, min: 0, max: 350, optional: true}
  heart_rate_min: {type: number, unit: beats/min, min: 0, max: 400, optional: true}
  heart_rate_max: {type: number, unit: beats/min, min: 0, max: 400, optional: true}
  resp_rate_min: {type: number, unit: breaths/min, min: 0, max: 200, optional: true}
  resp_rate_max: {type: number, unit: breaths/min, min: 0, max: 200, optional: true}
  ph_min: {type: number, min: 6, max: 8.2, optional: true}
  ph_max: {type: number, min: 6, max: 8.2, optional: true}
  bicarbonate_mmol_l_min: {type: number, unit: mmol/L, min: 0, max: 100, optional: true}
  bicarbonate_mmol_l_max: {type: number, unit: mmol/L, min: 0, max: 100, optional: true}
  sodium_mmol_l_min: {type: number, unit: mmol/L, min: 70, max: 260, optional: true}
  sodium_mmol_l_max: {type: number, unit: mmol/L, min: 70, max: 260, optional: true}
  potassium_mmol_l_min: {type: number, unit: mmol/L, min: 0.5, max: 15, optional: true}
  potassium_mmol_l_max: {type: number, unit: mmol/L, min: 0.5, max: 15, optional: true}
  creatinine_mg_dl_min: {type: number, unit: mg/dL, min: 0, max: 60, optional: true}
  creatinine_mg_dl_max: {type: number, unit: mg/dL, min: 0, max: 60, optional: true}
  haematocrit_percent_min: {type: number, unit: "%", min: 1, max: 90, optional: true}
  haematocrit_percent_max: {type: number, unit: "%", min: 1, max: 90, optional: true}
  wbc_1e9_l_min: {type: number, unit: 10⁹/L, min: 0, max: 1500, optional: true}
  wbc_1e9_l_max: {type: number, unit: 10⁹/L, min: 0, max: 1500, optional: true}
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
  gcs: {type: number, label: Lowest Glasgow Coma Scale, min: 3, max: 15, whole: true, optional: true}
  acute_renal_failure: {type: boolean, label: Acute renal failure, missing: false}
  severe_chronic_illness: {type: boolean, label: Severe organ failure or weakened immunity before this hospital stay}
  admission_type:
    type: category
    levels: [nonoperative, elective_surgery, emergency_surgery]
  diagnostic_category: {type: category, label: Your own diagnostic categories, levels_from_data: true}
  icu_stay_hours: {type: number, label: Length of the ICU stay, unit: hours, min: 0, max: 100000}
  burns: {type: boolean, label: Admitted with burns}
  cabg: {type: boolean, label: Admitted after coronary bypass grafting}
  readmission: {type: boolean, label: Readmitted in the same hospital stay}
derived:
  temperature_points:
    of: [temperature_c_min, temperature_c_max]
    bands: {"<30": 4, 30 to <32: 3, 32 to <34: 2, 34 to <36: 1, 36 to <38.5: 0, 38.5 to <39: 1, 39 to <41: 3,
            ">=41": 4}
    missing: 0
  map_points:
    of: [map_mmhg_min, map_mmhg_max]
    bands: {"<50": 4, 50 to <70: 2, 70 to <110: 0, 110 to <130: 2, 130 to <160: 3, ">=160": 4}
    missing: 0
  heart_rate_points:
    of: [heart_rate_min, heart_rate_max]
    bands: {"<40": 4, 40 to <55: 3, 55 to <70: 2, 70 to <110: 0, 110 to <140: 2, 140 to <180: 3, ">=180": 4}
    missing: 0
  resp_rate_points:
    of: [resp_rate_min, resp_rate_max]
    bands: {"<6": 4, 6 to <10: 2, 10 to <12: 1, 12 to <25: 0, 25 to <35: 1, 35 to <50: 3, ">=50": 4}
    missing: 0
  ph_points:
    of: [ph_min, ph_max]
    bands: {"<7.15": 4, 7.15 to <7.25: 3, 7.25 to <7.33: 2, 7.33 to <7.5: 0, 7.5 to <7.6: 1, 7.6 to <7.7: 3,
            ">=7.7": 4}
  bicarbonate_points:
    of: [bicarbonate_mmol_l_min, bicarbonate_mmol_l_max]
    bands: {"<15": 4, 15 to <18: 3, 18 to <22: 2, 22 to <32: 0, 32 to <41: 1, 41 to <52: 3, ">=52": 4}
  acid_base_points: {label: Bicarbonate counts only without a pH, value: "coalesce(ph_points, bicarbonate_points, 0)"}
  sodium_points:
    of: [sodium_mmol_l_min, sodium_mmol_l_max]
    bands: {"<111": 4, 111 to <120: 3, 120 to <130: 2, 130 to <150: 0, 150 to <155: 1, 155 to <160: 2, 160 to <180: 3,
            ">=180": 4}
    missing: 0
  potassium_points:
    of: [potassium_mmol_l_min, potassium_mmol_l_max]
    bands: {"<2.5": 4, 2.5 to <3: 2, 3 to <3.5: 1, 3.5 to <5.5: 0, 5.5 to <6: 1, 6 to <7: 3, ">=7": 4}
    missing: 0
  creatinine_points:
    of: [creatinine_mg_dl_min, creatinine_mg_dl_max]
    bands: {"<0.6": 2, 0.6 to <1.5: 0, 1.5 to <2: 2, 2 to <3.5: 3, ">=3.5": 4}
    missing: 0
  renal_points: creatinine_points * (1 + acute_renal_failure)
  haematocrit_points:
    of: [haematocrit_percent_min, haematocrit_percent_max]
    bands: {"<20": 4, 20 to <30: 2, 30 to <46: 0, 46 to <50: 1, 50 to <60: 2, ">=60": 4}
    missing: 0
  wbc_points:
    of: [wbc_1e9_l_min, wbc_1e9_l_max]
    bands: {"<1": 4, 1 to <3: 2, 3 to <15: 0, 15 to <20: 1, 20 to <40: 2, ">=40": 4}
    missing: 0
  gradient: coalesce(aado2_mmhg, 713 * fio2 - paco2_mmhg / 0.8 - pao2_mmhg)
  pao2_points:
    of: pao2_mmhg
    bands: {"<55": 4, 55 to <61: 3, 61 to 70: 1, ">70": 0}
  oxygenation_points:
    when: fio2 >= 0.5
    of: gradient
    bands: {"<200": 0, 200 to <350: 2, 350 to <500: 3, ">=500": 4}
    otherwise: pao2_points
    missing: 0
  consciousness_points: {value: 15 - gcs, missing: 0}
  acute_physiology_score: >-
    temperature_points + map_points + heart_rate_points + resp_rate_points + oxygenation_points + acid_base_points +
    sodium_points + potassium_points + renal_points + haematocrit_points + wbc_points + consciousness_points
  age_points:
    of: age_years
    bands: {"<45": 0, 45 to <55: 2, 55 to <65: 3, 65 to <75: 5, ">=75": 6}
  chronic_health_points:
    when: severe_chronic_illness
    of: admission_type
    levels: {nonoperative: 5, elective_surgery: 2, emergency_surgery: 5}
  emergency_surgery: admission_type == 'emergency_surgery'
score:
  label: APACHE II score
  components: [acute_physiology_score, age_points, chronic_health_points]
exclude:
  - {when: age_years < 16, reason: Age under 16}
  - {when: icu_stay_hours < 8, reason: ICU stay under 8 hours}
  - {when: burns, reason: Burns}
  - {when: cabg, reason: Coronary bypass grafting}
  - {when: readmission, reason: Readmission within the same hospital stay}
to_estimate: [score, emergency_surgery, diagnostic_category]
