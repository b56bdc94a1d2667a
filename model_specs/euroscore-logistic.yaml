format: 1
name: euroscore-logistic
title: Logistic EuroSCORE
outcome: Early death after cardiac surgery
citation: >-
  Roques F, Michel P, Goldstone AR, Nashef SA. The logistic EuroSCORE. Eur Heart J 2003;24(9):881–882.
population: 13,302 adults who had cardiac surgery in Europe in 1995.
corroboration:
  level: strong
  note: >-
    Checked against public reproductions, not the original paper. Four programs agree on every coefficient.
    Sources differ on an ejection fraction of exactly 30 or 50; both count as moderate here, as in the printed
    table. The time window of the outcome is unverified.
notes:
  - The model is for adults, and has no rule for missing values.
  - Aortic surgery and repair of a septal rupture also count as other_than_isolated_cabg.
inputs:
  age_years: {type: number, label: Age, unit: years, min: 0, max: 125}
  female: {type: boolean, label: Female}
  chronic_pulmonary_disease: {type: boolean, label: Long-term bronchodilators or steroids for lung disease}
  extracardiac_arteriopathy:
    type: boolean
    label: Claudication, carotid stenosis over 50%, or past or planned aortic, limb or carotid intervention
  neurological_dysfunction: {type: boolean, label: Neurological disease that badly limits daily life}
  previous_cardiac_surgery: {type: boolean, label: Earlier operation that opened the pericardium}
  creatinine_umol_l: {type: number, label: Creatinine before surgery, unit: µmol/L, min: 5, max: 5000}
  active_endocarditis: {type: boolean, label: Still on antibiotics for endocarditis}
  critical_preoperative_state:
    type: boolean
    label: Before surgery, VT or VF, aborted sudden death, cardiac massage, ventilation, inotropes,
      balloon pump or urine under 10 mL/h
  unstable_angina: {type: boolean, label: Rest angina on intravenous nitrates until anaesthesia}
  lvef_percent: {type: number, label: Left ventricular ejection fraction, unit: "%", min: 2, max: 100}
  recent_mi: {type: boolean, label: Myocardial infarction within 90 days}
  pa_systolic_mmhg: {type: number, label: Pulmonary artery systolic pressure, unit: mmHg, min: 0, max: 250}
  emergency: {type: boolean, label: Operated on before the next working day}
  other_than_isolated_cabg: {type: boolean, label: Major procedure other than or besides CABG}
  thoracic_aorta_surgery: {type: boolean, label: Surgery on the thoracic aorta}
  postinfarct_septal_rupture: {type: boolean, label: Septal rupture after infarction}
derived:
  age_steps:
    label: Age (1 up to 59, then 1 more each year)
    value: max(1, floor(age_years) - 58)
  high_creatinine: {label: Creatinine above 200 µmol/L, value: creatinine_umol_l > 200}
  lv_function:
    label: Left ventricular function
    of: lvef_percent
    bands: {"<30": poor, 30 to 50: moderate, ">50": good}
  pulmonary_hypertension: {label: Pulmonary systolic pressure above 60 mmHg, value: pa_systolic_mmhg > 60}
intercept: -4.789594
coefficients:
  age_steps: 0.0666354
  female: 0.3304052
  chronic_pulmonary_disease: 0.4931341
  extracardiac_arteriopathy: 0.6558917
  neurological_dysfunction: 0.841626
  previous_cardiac_surgery: 1.002625
  high_creatinine: 0.6521653
  active_endocarditis: 1.101265
  critical_preoperative_state: 0.9058132
  unstable_angina: 0.5677075
  lv_function: {moderate: 0.4191643, poor: 1.094443}
  recent_mi: 0.5460218
  pulmonary_hypertension: 0.7676924
  emergency: 0.7127953
  other_than_isolated_cabg: 0.5420364
  thoracic_aorta_surgery: 1.159787
  postinfarct_septal_rupture: 1.462009
development: {patients: 13302}
