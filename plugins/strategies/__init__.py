"""The built-in updating strategies, one module to a family."""

from cpmregistry.hooks import Strategy, hookimpl

from . import aggregation, clustering, combination, dynamic, recalibration, revision


@hookimpl
def cpmregistry_strategies() -> list[Strategy]:
    families = (recalibration, revision, aggregation, clustering, combination, dynamic)
    return [strategy for family in families for strategy in family.STRATEGIES]
