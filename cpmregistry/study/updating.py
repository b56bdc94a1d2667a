"""Applying a strategy, and recording in the new model how it was made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import CpmError, NotEstimable
from cpmregistry.hooks import Options, Plugins, Strategy, Update
from cpmregistry.hooks.discovery import Origin
from cpmregistry.records import checked, plain
from cpmregistry.spec.model import Model, Step
from cpmregistry.stats.basics import require_both_outcomes
from cpmregistry.study.plan import StrategyChoice


@dataclass(frozen=True)
class Recipe:
    """A strategy with its options checked."""

    strategy: Strategy
    options: Options
    origin: Origin

    @classmethod
    def chosen(cls, choice: StrategyChoice, plugins: Plugins) -> Self:
        strategy = plugins.strategies[choice.name]
        options = checked(strategy.options, choice.options, f"The options of {choice.name}")
        return cls(strategy, options, plugins.strategies.origins[choice.name])

    @property
    def label(self) -> str:
        """The strategy's label, with any options that were changed."""
        changed = self.options.model_dump(mode="json", exclude_defaults=True)
        settings = (f"{k}={','.join(map(str, v)) if isinstance(v, list) else v}" for k, v in changed.items())
        return self.strategy.label + (f" ({'; '.join(settings)})" if changed else "")

    def fit(self, models: Sequence[Model], cohort: Cohort) -> Update:
        require_both_outcomes(cohort.outcome)
        if self.strategy.needs_equation:
            models[0].require_equation()
        try:
            update = self.strategy.fit(models, cohort, self.options)
        except CpmError:
            raise
        except Exception as error:  # its message could quote patients' values
            raise NotEstimable(f"The plugin {self.origin} failed with {type(error).__name__}.") from error
        if not isinstance(update, Update):
            raise NotEstimable(f"The plugin {self.origin} did not return an Update.")
        return update

    def fit_and_record(self, models: Sequence[Model], cohort: Cohort) -> Update:
        """The update as a model to keep: checked, renamed, and carrying its own history."""
        update, parent = self.fit(models, cohort), models[0]
        step = Step(
            strategy=self.strategy.name,
            options=plain(self.options),
            plugin=str(self.origin),
            parents=tuple(model.sha256 for model in models),
            summary=update.summary,
            held=tuple(update.held),
            data=cohort.sample(update.model),
        )
        # An updated model must never pass for the published one.
        renamed = {} if parent.updates else {"name": f"{parent.name}-updated", "title": f"{parent.heading} (updated)"}
        return replace(update, model=update.model.changed(updates=(*parent.updates, step), **renamed))
