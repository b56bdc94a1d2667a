"""The kit for plugin authors: the contract that every strategy and metric must keep, as checks for pytest."""

from cpmregistry.kit.checks import METRIC_CHECKS, STRATEGY_CHECKS

__all__ = ["METRIC_CHECKS", "STRATEGY_CHECKS"]
