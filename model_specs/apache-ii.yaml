format: 1
name: apache-ii
title: APACHE II
outcome: Death in hospital
citation: >-
  Knaus WA, Draper EA, Wagner DP, Zimmerman JE. APACHE II: a severity of disease classification system. Crit Care
  Med 1985;13(10):818–829.
population: 5,815 admissions to 19 intensive care units in the United States, 1982.
corroboration:
  level: strong
  note: >-
    Checked against public reproductions, not the original paper. Four sources agree on the point tables and three
    on all 50 diagnostic weights; Harrison et al. count 53 categories. Sources differ on dividing PaCO2 by 0.8 in
    the gradient (done here, at sea level), on a PaO2 between 60 and 61 (3 points here), and on whether a
    respiratory arrest after surgery takes the non-operative weight (not here). The exclusions are those of Harrison
    et al. 2006.
notes:
  - Readings are the extremes of the first 24 hours in intensive care. Give a single reading as both.
  - Oxygenation uses one blood gas, the one that scores most. Leave gcs missing if the patient was sedated or
    paralysed throughout.
  - The diagnostic category is the main reason for admission. Sepsis and cardiac arrest go with any admission type.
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
  diagnostic_category:
    type: category
    levels: [nonop_asthma_allergy, nonop_copd, nonop_pulmonary_oedema, nonop_respiratory_arrest,
             nonop_aspiration_poisoning, nonop_pulmonary_embolus, nonop_respiratory_infection,
             nonop_respiratory_neoplasm, nonop_hypertension, nonop_rhythm_disturbance, nonop_congestive_heart_failure,
             nonop_haemorrhagic_shock, nonop_coronary_artery_disease, sepsis, post_cardiac_arrest,
             nonop_cardiogenic_shock, nonop_dissecting_aneurysm, nonop_multiple_trauma, nonop_head_trauma,
             nonop_seizure, nonop_intracranial_haemorrhage, nonop_drug_overdose, nonop_diabetic_ketoacidosis,
             nonop_gi_bleeding, nonop_other_metabolic_renal, nonop_other_respiratory, nonop_other_neurological,
             nonop_other_cardiovascular, nonop_other_gastrointestinal, postop_multiple_trauma,
             postop_chronic_cardiovascular, postop_peripheral_vascular, postop_heart_valve,
             postop_craniotomy_neoplasm, postop_renal_neoplasm, postop_renal_transplant, postop_head_trauma,
             postop_thoracic_neoplasm, postop_craniotomy_haemorrhage, postop_spinal, postop_haemorrhagic_shock,
             postop_gi_bleeding, postop_gi_neoplasm, postop_respiratory_insufficiency,
             postop_gi_perforation_obstruction, postop_other_neurological, postop_other_cardiovascular,
             postop_other_respiratory, postop_other_gastrointestinal, postop_other_metabolic_renal]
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
invalid:
  - reason: A postoperative diagnosis in a non-operative admission
    when: >-
      admission_type == 'nonoperative' and diagnostic_category in
      ['postop_multiple_trauma', 'postop_chronic_cardiovascular', 'postop_peripheral_vascular', 'postop_heart_valve',
      'postop_craniotomy_neoplasm', 'postop_renal_neoplasm', 'postop_renal_transplant', 'postop_head_trauma',
      'postop_thoracic_neoplasm', 'postop_craniotomy_haemorrhage', 'postop_spinal', 'postop_haemorrhagic_shock',
      'postop_gi_bleeding', 'postop_gi_neoplasm', 'postop_respiratory_insufficiency',
      'postop_gi_perforation_obstruction', 'postop_other_neurological', 'postop_other_cardiovascular',
      'postop_other_respiratory', 'postop_other_gastrointestinal', 'postop_other_metabolic_renal']
  - reason: A non-operative diagnosis after surgery
    when: >-
      admission_type != 'nonoperative' and diagnostic_category in
      ['nonop_asthma_allergy', 'nonop_copd', 'nonop_pulmonary_oedema', 'nonop_respiratory_arrest',
      'nonop_aspiration_poisoning', 'nonop_pulmonary_embolus', 'nonop_respiratory_infection',
      'nonop_respiratory_neoplasm', 'nonop_hypertension', 'nonop_rhythm_disturbance',
      'nonop_congestive_heart_failure', 'nonop_haemorrhagic_shock', 'nonop_coronary_artery_disease',
      'nonop_cardiogenic_shock', 'nonop_dissecting_aneurysm', 'nonop_multiple_trauma', 'nonop_head_trauma',
      'nonop_seizure', 'nonop_intracranial_haemorrhage', 'nonop_drug_overdose', 'nonop_diabetic_ketoacidosis',
      'nonop_gi_bleeding', 'nonop_other_metabolic_renal', 'nonop_other_respiratory', 'nonop_other_neurological',
      'nonop_other_cardiovascular', 'nonop_other_gastrointestinal']
exclude:
  - {when: age_years < 16, reason: Age under 16}
  - {when: icu_stay_hours < 8, reason: ICU stay under 8 hours}
  - {when: burns, reason: Burns}
  - {when: cabg, reason: Coronary bypass grafting}
  - {when: readmission, reason: Readmission within the same hospital stay}
intercept: -3.517
coefficients:
  score: 0.146
  emergency_surgery: 0.603
  diagnostic_category:
    nonop_asthma_allergy: -2.108
    nonop_copd: -0.367
    nonop_pulmonary_oedema: -0.251
    nonop_respiratory_arrest: -0.168
    nonop_aspiration_poisoning: -0.142
    nonop_pulmonary_embolus: -0.128
    # nonop_respiratory_infection is the reference, at 0
    nonop_respiratory_neoplasm: 0.891
    nonop_hypertension: -1.798
    nonop_rhythm_disturbance: -1.368
    nonop_congestive_heart_failure: -0.424
    nonop_haemorrhagic_shock: 0.493
    nonop_coronary_artery_disease: -0.191
    sepsis: 0.113
    post_cardiac_arrest: 0.393
    nonop_cardiogenic_shock: -0.259
    nonop_dissecting_aneurysm: 0.731
    nonop_multiple_trauma: -1.228
    nonop_head_trauma: -0.517
    nonop_seizure: -0.584
    nonop_intracranial_haemorrhage: 0.723
    nonop_drug_overdose: -3.353
    nonop_diabetic_ketoacidosis: -1.507
    nonop_gi_bleeding: 0.334
    nonop_other_metabolic_renal: -0.885
    nonop_other_respiratory: -0.890
    nonop_other_neurological: -0.759
    nonop_other_cardiovascular: 0.470
    nonop_other_gastrointestinal: 0.501
    postop_multiple_trauma: -1.684
    postop_chronic_cardiovascular: -1.376
    postop_peripheral_vascular: -1.315
    postop_heart_valve: -1.261
    postop_craniotomy_neoplasm: -1.245
    postop_renal_neoplasm: -1.204
    postop_renal_transplant: -1.042
    postop_head_trauma: -0.955
    postop_thoracic_neoplasm: -0.802
    postop_craniotomy_haemorrhage: -0.788
    postop_spinal: -0.699
    postop_haemorrhagic_shock: -0.682
    postop_gi_bleeding: -0.617
    postop_gi_neoplasm: -0.248
    postop_respiratory_insufficiency: -0.140
    postop_gi_perforation_obstruction: 0.060
    postop_other_neurological: -1.150
    postop_other_cardiovascular: -0.797
    postop_other_respiratory: -0.610
    postop_other_gastrointestinal: -0.613
    postop_other_metabolic_renal: -0.196
development: {patients: 5815}
