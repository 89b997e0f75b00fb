"""How this very evaluation was done, as a paragraph for a reader who must judge it."""

from collections.abc import Iterator
from typing import NamedTuple

from cutline._analysis.evaluation import Evaluation
from cutline._errors import joined
from cutline._metrics.metric import CountMetric, ScoreMetric
from cutline._report.clinical import wants_benefit
from cutline._report.words import percent, some_names
from cutline._version import VERSION

_PAPERS = {
    "wilson": "Wilson EB. J Am Stat Assoc 1927;22:209–212.",
    "delong": "DeLong ER, DeLong DM, Clarke-Pearson DL. Biometrics 1988;44:837–845.",
    "holm": "Holm S. Scand J Stat 1979;6:65–70.",
    "youden": "Youden WJ. Cancer 1950;3:32–35.",
    "clopper": "Clopper CJ, Pearson ES. Biometrika 1934;26:404–413.",
    "vickers": "Vickers AJ, Elkin EB. Med Decis Making 2006;26:565–574.",
    "calster": "Van Calster B, et al. J Clin Epidemiol 2016;74:167–176.",
    "newcombe": "Newcombe RG. Stat Med 1998;17:873–890.",
    "hillis": "Hillis SL. Stat Med 2007;26:596–619.",
}


class Methods(NamedTuple):
    text: str
    references: list[str]
    """The text cites them by their numbers, from 1."""


def methods(findings: Evaluation) -> Methods:
    writer = _Writer(findings)
    parts = writer.rows, writer.thresholds, writer.metrics, writer.intervals, writer.comparisons
    text = " ".join(sentence for part in parts for sentence in part())
    return Methods(text, [_PAPERS[each] for each in writer.cited])


class _Writer:
    def __init__(self, findings: Evaluation):
        self._findings, self._plan, self.cited = findings, findings.plan, list[str]()

    def _cite(self, paper: str) -> str:
        self.cited += [paper] * (paper not in self.cited)
        return f"[{self.cited.index(paper) + 1}]"

    def rows(self) -> Iterator[str]:
        found = self._findings
        yield f"We evaluated {found.rows:,} rows with cutline {VERSION}."
        if found.dropped:
            yield f"Another {found.dropped:,} had a missing value and were left out for all models."
        if found.weighted:
            yield "Estimates are weighted, and the weights are treated as sampling weights."
        if found.assumed_prevalence is not None:
            yield (
                "The classes were reweighted to a prevalence of "
                f"{percent(found.assumed_prevalence)}."
            )
        if found.per_class and found.macro:
            yield "A macro average is the plain mean over the classes, each against the rest."
        if found.binned:
            yield "Scores were counted in bins, and each interval includes the most that can add."

    def thresholds(self) -> Iterator[str]:
        plan, runs = self._plan, self._findings.runs
        cuts = {
            n: [r.threshold] if r.threshold else [*(r.thresholds or {}).values()]
            for n, r in runs.items()
        }
        known = [each for views in cuts.values() for each in views if each.value is not None]
        if known:
            lower = [n for n, views in cuts.items() if any(each.side == "<=" for each in views)]
            but = f", or at or below it for {some_names(lower)}" if lower else ""
            yield f"A row counts as positive when its score is at or above the threshold{but}."
        if any(each.source == "given" for each in known):
            yield "Thresholds that were given were fixed before the analysis."
        if plan.objective is not None and any(each.source == "chosen" for each in known):
            aim = plan.objective.name
            aim = f"Youden's index {self._cite('youden')}" if aim == "youden" else aim
            limits = joined(map(str, plan.requirements))
            yield (
                f"Each threshold was chosen on these rows to {plan.objective.direction} {aim}"
                f"{limits and f', subject to {limits}'}."
            )
            yield (
                "Values at such a threshold are optimistic, and the intervals do not allow for "
                "that."
                if plan.interval == "wald"
                else (
                    "Values at such a threshold are optimistic, so their intervals and tests, and "
                    f"the expected values, allow for that by {plan.resamples:,} resamples that "
                    "chose it again."
                )
            )
        if plan.band is not None and plan.band.given is None:
            yield (
                "Two thresholds were chosen on these rows, to leave as few rows as possible "
                f"between them, subject to {joined(map(str, plan.band.rule_out))} at the end that "
                f"rules out and {joined(map(str, plan.band.rule_in))} at the end that rules in. "
                f"Intervals and tests allow for that choice, by {plan.resamples:,} resamples."
            )
        if plan.costs is None:
            yield "The cost is the mean, over all rows, of each error's own cost."
        if plan.band is not None and any(metric.name == "cost" for metric in plan.metrics):
            cost = self._findings.options.get("cost_review", 0)
            cost = f"its own amount, from {cost}" if isinstance(cost, str) else f"{cost:.12g}"
            yield f"A row that is sent to review makes no error, and costs {cost}."
        if plan.guarantee:
            plain = not self._findings.weighted and self._findings.clusters is None
            yield (
                f"The requirements had to hold with {percent(plan.level)} confidence, for all "
                "models at once, by one-sided Clopper–Pearson limits "
                f"{self._cite('clopper')}{'' if plain else ' on the effective number of rows'}."
            )

    def metrics(self) -> Iterator[str]:
        names = [each.name for each in self._plan.metrics]
        if any(name.startswith("calibration_") for name in names):
            yield (
                "The calibration slope and intercept come from logistic regression on the log odds "
                f"of the risk, the intercept with the slope held at 1 {self._cite('calster')}."
            )
            yield "A risk of exactly 0 or 1 is taken as 2⁻⁵² from it."
        if "oe_ratio" in names:
            yield "O:E is the number of positives over the sum of the risks."
        if "ece" in names:
            top = " the predicted class's probability, in" * (self._findings.task == "multiclass")
            yield f"The expected calibration error uses{top} ten groups of about equal size."
        if wants_benefit(self._findings):
            yield f"Net benefit is that of decision curve analysis {self._cite('vickers')}."
            yield "Its intervals are for each risk threshold by itself."
        if points := [name for name in names if "@" in name and ":" in name]:
            yield (
                f"For {some_names(points)}, nothing is interpolated between thresholds, and the "
                "interval includes the error in finding the threshold."
            )

    def intervals(self) -> Iterator[str]:
        found, plan = self._findings, self._plan
        used, plain = set(found.estimates.method), not found.weighted and found.clusters is None
        yield f"Intervals and tests are two-sided, at {percent(plan.level)}."
        if any(each.name == "roc_auc" for each in plan.metrics) and not found.per_class:
            extended = "" if plain else ", extended to this design"
            yield f"The standard error of the AUC is DeLong's {self._cite('delong')}{extended}."
        if plan.interval == "wald":
            yield "Each interval is Wald's: the value, give or take so many standard errors."
        else:
            if "wilson" in used:
                size = "" if plain else ", on the effective number of rows"
                yield f"Rates have Wilson's score interval {self._cite('wilson')}{size}."
            if any(isinstance(each, CountMetric) for each in plan.metrics) and "score" in used:
                yield "Ratios, differences and other formulas of a table invert its score test."
            if any(isinstance(each, ScoreMetric) for each in plan.metrics) or found.per_class:
                yield (
                    "Other intervals come from each row's influence on the metric, the sandwich "
                    "variance, and are widened for skew and for errors too rare to have been seen."
                )
        if plan.interval == "bootstrap":
            yield (
                f"Each interval also holds the percentiles of {plan.resamples:,} bootstrap "
                "resamples."
            )
        if found.clusters is not None:
            how = "" if plan.interval == "wald" else ", by a jackknife over them and Student's t"
            yield (
                f"The rows fall in {found.clusters:,} clusters, taken as the independent "
                f"units{how}."
            )
        if len(found.runs) > len(found.models):
            yield (
                "A model with runs has their mean, and its intervals include the variation between "
                "runs, as Obuchowski and Rockette's do, with Hillis's degrees of freedom "
                f"{self._cite('hillis')}."
            )
        else:
            yield "Models are taken as fixed, so the variation from training them is left out."

    def comparisons(self) -> Iterator[str]:
        found = self._findings
        if found.comparisons:
            yield f"Models were ranked by {found.verdict.metric}, and compared on the same rows."
        if len(found.models) > 2:
            yield (
                f"For each metric, Holm's method {self._cite('holm')} adjusts for all their pairs."
            )
        if found.gaps is not None:
            yield (
                "The interval of a gap between slices combines those of its two sides "
                f"{self._cite('newcombe')}, and Holm's method {self._cite('holm')} adjusts its "
                "p-value for the slices of that column."
            )
        if found.search is not None:
            yield "Weak slices were found on one part of the rows, and measured on another."
