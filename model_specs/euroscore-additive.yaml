format: 1
name: euroscore-additive
title: Additive EuroSCORE
outcome: Early death after cardiac surgery
citation: >-
  Nashef SAM, Roques F, Michel P, Gauducheau E, Lemeshow S, Salamon R. European system for cardiac operative risk
  evaluation (EuroSCORE). Eur J Cardiothorac Surg 1999;16(1):9–13.
population: 13,302 adults who had cardiac surgery in Europe in 1995.
corroboration:
  level: strong
  note: >-
    Checked against public reproductions, not the original paper. A reprinted table and a program agree on every
    point. Sources differ on an ejection fraction of exactly 30, which is moderate here. The printed age rule could
    start at 61; both programs seen give a point at 60, as here. The time window of the outcome is unverified.
notes:
  - This is a score with no equation. The refit strategy can estimate one from your data.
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
  age_points: max(0, floor((age_years - 55) / 5))
  female_points: 1 * female
  chronic_pulmonary_disease_points: 1 * chronic_pulmonary_disease
  extracardiac_arteriopathy_points: 2 * extracardiac_arteriopathy
  neurological_dysfunction_points: 2 * neurological_dysfunction
  previous_cardiac_surgery_points: 3 * previous_cardiac_surgery
  active_endocarditis_points: 3 * active_endocarditis
  critical_preoperative_state_points: 3 * critical_preoperative_state
  unstable_angina_points: 2 * unstable_angina
  recent_mi_points: 2 * recent_mi
  emergency_points: 2 * emergency
  other_than_isolated_cabg_points: 2 * other_than_isolated_cabg
  thoracic_aorta_surgery_points: 3 * thoracic_aorta_surgery
  postinfarct_septal_rupture_points: 4 * postinfarct_septal_rupture
  creatinine_points:
    of: creatinine_umol_l
    bands: {"<=200": 0, ">200": 2}
  lvef_points:
    of: lvef_percent
    bands: {"<30": 3, 30 to 50: 1, ">50": 0}
  pa_pressure_points:
    of: pa_systolic_mmhg
    bands: {"<=60": 0, ">60": 2}
score:
  label: Additive EuroSCORE
  components: [age_points, female_points, chronic_pulmonary_disease_points, extracardiac_arteriopathy_points,
               neurological_dysfunction_points, previous_cardiac_surgery_points, active_endocarditis_points,
               critical_preoperative_state_points, unstable_angina_points, recent_mi_points, emergency_points,
               other_than_isolated_cabg_points, thoracic_aorta_surgery_points, postinfarct_septal_rupture_points,
               creatinine_points, lvef_points, pa_pressure_points]
development: {patients: 13302}
