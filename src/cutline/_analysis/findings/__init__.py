"""What to conclude from a result, as data. `_report/words/findings.py` gives each kind words."""

from collections.abc import Iterator

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.findings import models, slices
from cutline._analysis.records import Finding


def conclusions(result: Evaluation) -> Iterator[Finding]:
    """All but the verdict, the checks and the warnings."""
    yield from result.conclusions
    yield from models.of_judge(result)
    yield from models.of_update(result)
    yield from models.guarantees(result)
    yield from models.crossings(result, result.comparisons)
    yield from models.net_benefits(result)
    for by in result.columns:
        yield from slices.in_column(result, by)
    yield from slices.weak_slices(result)
