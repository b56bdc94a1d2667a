"""The plugin API: all that a strategy or a metric needs to import."""

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import NotEstimable
from cpmregistry.hooks.discovery import Plugins, hookimpl
from cpmregistry.hooks.fitting import recalibrated, refit, with_fitted_intercept
from cpmregistry.hooks.metric import Estimate, Metric, Predictions
from cpmregistry.hooks.starting import starting_point
from cpmregistry.hooks.strategy import Options, Strategy, Update
from cpmregistry.spec.model import Covariance, Development, Model
from cpmregistry.stats.basics import Z_95, Floats, chi_squared_p, log_losses, mean_and_se, normal_upper_tail
from cpmregistry.stats.design import Design
from cpmregistry.stats.intervals import exact_poisson
from cpmregistry.stats.logistic import Fit, Prior, fit_intercept, fit_line, fit_logistic
from cpmregistry.stats.ranking import Groups

__all__ = [
    "Z_95",
    "Cohort",
    "Covariance",
    "Design",
    "Development",
    "Estimate",
    "Fit",
    "Floats",
    "Groups",
    "Metric",
    "Model",
    "NotEstimable",
    "Options",
    "Plugins",
    "Predictions",
    "Prior",
    "Strategy",
    "Update",
    "chi_squared_p",
    "exact_poisson",
    "fit_intercept",
    "fit_line",
    "fit_logistic",
    "hookimpl",
    "log_losses",
    "mean_and_se",
    "normal_upper_tail",
    "recalibrated",
    "refit",
    "starting_point",
    "with_fitted_intercept",
]
