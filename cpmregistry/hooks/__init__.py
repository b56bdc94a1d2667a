"""The plugin API: all that a strategy or a metric needs to import."""

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import NotEstimable
from cpmregistry.hooks.discovery import Plugins, hookimpl
from cpmregistry.hooks.exhibits import Series, Table
from cpmregistry.hooks.fitting import recalibrated, refit, rescaled, with_fitted_intercept
from cpmregistry.hooks.metric import Estimate, Metric, Predictions
from cpmregistry.hooks.starting import starting_point, with_predictors
from cpmregistry.hooks.strategy import Names, Need, Options, Strategy, Update
from cpmregistry.spec.merging import merged
from cpmregistry.spec.model import Covariance, Development, Model, State
from cpmregistry.stats.basics import (
    Z_95,
    Floats,
    chi_squared_p,
    deviance,
    expit,
    log_losses,
    mean_and_se,
    normal_upper_tail,
)
from cpmregistry.stats.design import Design, Factor
from cpmregistry.stats.estimable import estimable_columns, independent_columns
from cpmregistry.stats.intervals import exact_poisson
from cpmregistry.stats.logistic import Fit, Prior, fit_intercept, fit_line, fit_logistic
from cpmregistry.stats.mixed import fit_random_intercept
from cpmregistry.stats.ranking import Groups
from cpmregistry.words import listed

__all__ = [
    "Z_95",
    "Cohort",
    "Covariance",
    "Design",
    "Development",
    "Estimate",
    "Factor",
    "Fit",
    "Floats",
    "Groups",
    "Metric",
    "Model",
    "Names",
    "Need",
    "NotEstimable",
    "Options",
    "Plugins",
    "Predictions",
    "Prior",
    "Series",
    "State",
    "Strategy",
    "Table",
    "Update",
    "chi_squared_p",
    "deviance",
    "estimable_columns",
    "exact_poisson",
    "expit",
    "fit_intercept",
    "fit_line",
    "fit_logistic",
    "fit_random_intercept",
    "hookimpl",
    "independent_columns",
    "listed",
    "log_losses",
    "mean_and_se",
    "merged",
    "normal_upper_tail",
    "recalibrated",
    "refit",
    "rescaled",
    "starting_point",
    "with_fitted_intercept",
    "with_predictors",
]
