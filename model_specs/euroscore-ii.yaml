format: 1
name: euroscore-ii
title: EuroSCORE II
outcome: Death in the hospital of the operation
citation: >-
  Nashef SAM, Roques F, Sharples LD, Nilsson J, Smith C, Goldstone AR, Lockowandt U. EuroSCORE II. Eur J
  Cardiothorac Surg 2012;41(4):734–744.
population: Adults who had major cardiac surgery in 2010.
corroboration:
  level: strong
  note: >-
    Checked against public reproductions, not the original paper. Two programs agree on every coefficient. Sources
    differ on a pulmonary pressure of exactly 55, which is moderate here, and a clearance of exactly 50, which is
    severe here.
notes:
  - The model is for adults, was not validated above age 95, and has no rule for missing values.
  - Clearance is by Cockcroft–Gault, (140 − age) × kg ÷ (72 × creatinine in mg/dL), times 0.85 for women. Dialysis
    replaces it.
  - Critical state covers VT or VF, aborted sudden death, cardiac massage, ventilation, inotropes, a balloon pump,
    an assist device, or urine under 10 mL/h.
inputs:
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  female: {type: boolean, label: Female}
  extracardiac_arteriopathy:
    type: boolean
    label: "Claudication, carotid stenosis over 50%, arterial amputation, or past or planned arterial intervention"
  poor_mobility: {type: boolean, label: Mobility badly limited by musculoskeletal or neurological disease}
  previous_cardiac_surgery: {type: boolean, label: Earlier operation that opened the pericardium}
  chronic_pulmonary_disease: {type: boolean, label: Long-term bronchodilators or steroids for lung disease}
  active_endocarditis: {type: boolean, label: Still on antibiotics for endocarditis}
  critical_preoperative_state:
    type: boolean
    label: "As in the first EuroSCORE, or a ventricular assist device before surgery"
  diabetes_on_insulin: {type: boolean, label: Diabetes treated with insulin}
  ccs_class_4_angina: {type: boolean, label: Angina of CCS class 4}
  recent_mi: {type: boolean, label: Myocardial infarction within 90 days}
  thoracic_aorta_surgery: {type: boolean, label: Surgery on the thoracic aorta}
  on_dialysis: {type: boolean, label: On dialysis}
  creatinine_clearance_ml_min: {type: number, unit: mL/min, min: 0, max: 1000, optional: true}
  lvef_percent: {type: number, label: Left ventricular ejection fraction, unit: "%", min: 2, max: 100}
  pa_systolic_mmhg: {type: number, label: Pulmonary artery systolic pressure, unit: mmHg, min: 0, max: 250}
  nyha_class:
    type: category
    label: NYHA class
    levels: ["1", "2", "3", "4"]
  urgency:
    type: category
    levels: [elective, urgent, emergency, salvage]
  weight_of_intervention:
    type: category
    label: Major procedures, counting CABG as one
    levels: [isolated_cabg, single_non_cabg, two_procedures, three_or_more]
derived:
  age_steps:
    label: Age (1 up to 60, then 1 more each year)
    value: max(1, floor(age_years) - 59)
  renal_function:
    when: not on_dialysis
    of: creatinine_clearance_ml_min
    bands: {"<=50": severe, ">50 to 85": moderate, ">85": normal}
    otherwise: "'dialysis'"
  lv_function:
    label: Left ventricular function
    of: lvef_percent
    bands: {"<=20": very_poor, ">20 to 30": poor, ">30 to 50": moderate, ">50": good}
  pulmonary_hypertension:
    of: pa_systolic_mmhg
    bands: {"<31": none, 31 to 55: moderate, ">55": severe}
intercept: -5.324537
coefficients:
  age_steps: 0.0285181
  female: 0.2196434
  extracardiac_arteriopathy: 0.5360268
  poor_mobility: 0.2407181
  previous_cardiac_surgery: 1.118599
  chronic_pulmonary_disease: 0.1886564
  active_endocarditis: 0.6194522
  critical_preoperative_state: 1.086517
  diabetes_on_insulin: 0.3542749
  ccs_class_4_angina: 0.2226147
  recent_mi: 0.1528943
  thoracic_aorta_surgery: 0.6527205
  renal_function: {moderate: 0.303553, severe: 0.8592256, dialysis: 0.6421508}
  lv_function: {moderate: 0.3150652, poor: 0.8084096, very_poor: 0.9346919}
  pulmonary_hypertension: {moderate: 0.1788899, severe: 0.3491475}
  nyha_class: {"2": 0.1070545, "3": 0.2958358, "4": 0.5597929}
  urgency: {urgent: 0.3174673, emergency: 0.7039121, salvage: 1.362947}
  weight_of_intervention: {single_non_cabg: 0.0062118, two_procedures: 0.5521478, three_or_more: 0.9724533}
