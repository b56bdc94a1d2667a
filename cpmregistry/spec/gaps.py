"""Which missing values matter. A blood gas that counts only in ventilated patients is not lacking in the others."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cpmregistry.spec.evaluation import Evaluator
from cpmregistry.spec.expression import Literal, Node, Operation, parse
from cpmregistry.spec.scoring import Scorer
from cpmregistry.spec.values import Kind, Mask, Values, floats, is_missing


def gaps_that_matter(scorer: Scorer) -> dict[str, Mask]:
    """For each input, the patients whose score consults it although it was not recorded."""
    model, tracer = scorer.model, _Tracer(scorer)
    tracer.consulted |= dict.fromkeys(model.results, scorer.everywhere)
    for name in reversed(scorer.order):
        if not (rows := tracer.consulted[name]).any():
            continue
        if (variable := model.derived.get(name)) is None:
            tracer.consulted |= dict.fromkeys(model.sources(name), rows)
            continue
        test = floats(tracer.value(parse(variable.when or "true"), "boolean", rows))
        variable.calculate(tracer, rows & (test == 1))
        if variable.when:
            tracer.value(parse(variable.otherwise), scorer.declared_kind(name), rows & (test == 0))
    return {name: tracer.consulted[name] & is_missing(scorer.inputs[name]) for name in model.scoring_inputs()}


class _Tracer(Evaluator):
    def __init__(self, scorer: Scorer) -> None:
        super().__init__(scorer.size)
        self.scorer = scorer
        self.consulted: dict[str, Mask] = defaultdict(lambda: ~self.everywhere)

    def declared_kind(self, name: str) -> Kind:
        return self.scorer.declared_kind(name)

    def read(self, name: str, kind: Kind, needed: Mask) -> Values:
        self.consulted[name] = self.consulted[name] | needed
        return self.scorer[name]

    def unknown_label(self, name: str, label: str, levels: Sequence[str]) -> None:
        self.scorer.unknown_label(name, label, levels)

    def value(self, node: Node, kind: Kind, needed: Mask) -> Values:
        if not (isinstance(node, Operation) and node.operator == "coalesce"):
            return super().value(node, kind, needed)
        # Of alternative measurements, one is enough.
        nowhere, alternatives = ~self.everywhere, [each for each in node.operands if not isinstance(each, Literal)]
        absent = [is_missing(self.value(each, kind, nowhere)) for each in alternatives]
        none, remaining = np.all(absent, axis=0), needed
        for each, lacking in zip(alternatives, absent, strict=True):
            self.value(each, kind, remaining & (none | ~lacking))
            remaining = remaining & lacking
        return super().value(node, kind, nowhere)
