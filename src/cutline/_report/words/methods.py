"""How this very evaluation was done, as a paragraph for a reader who must judge it."""

import re
from collections.abc import Iterator

from cutline._analysis.evaluation import Evaluation
from cutline._data.columns import WEIGHT, as_list
from cutline._errors import joined
from cutline._inference.contrast import NONE
from cutline._inference.request import PLAIN_INTERVALS
from cutline._metrics.metric import CountMetric
from cutline._report.words import percent, some_names
from cutline._version import VERSION

_PAPERS = {
    "wilson": "Wilson EB. Probable inference, the law of succession, and statistical inference. "
    "J Am Stat Assoc 1927;22:209–212.",
    "delong": "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more "
    "correlated receiver operating characteristic curves: a nonparametric approach. Biometrics "
    "1988;44:837–845.",
    "holm": "Holm S. A simple sequentially rejective multiple test procedure. Scand J Stat "
    "1979;6:65–70.",
    "youden": "Youden WJ. Index for rating diagnostic tests. Cancer 1950;3:32–35.",
    "clopper": "Clopper CJ, Pearson ES. The use of confidence or fiducial limits illustrated in "
    "the case of the binomial. Biometrika 1934;26:404–413.",
    "vickers": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating "
    "prediction models. Med Decis Making 2006;26:565–574.",
    "calster": "Van Calster B, Nieboer D, Vergouwe Y, De Cock B, Pencina MJ, Steyerberg EW. A "
    "calibration hierarchy for risk models was defined: from utopia to empirical data. J Clin "
    "Epidemiol 2016;74:167–176.",
    "austin": "Austin PC, Steyerberg EW. The Integrated Calibration Index (ICI) and related "
    "metrics for quantifying the calibration of logistic regression models. Stat Med "
    "2019;38:4051–4065.",
    "newcombe": "Newcombe RG. Interval estimation for the difference between independent "
    "proportions: comparison of eleven methods. Stat Med 1998;17:873–890.",
    "tango": "Tango T. Equivalence test and confidence interval for the difference in proportions "
    "for the paired-sample design. Stat Med 1998;17:891–908.",
    "begg": "Begg CB, Greenes RA. Assessment of diagnostic tests when disease verification is "
    "subject to selection bias. Biometrics 1983;39:207–215.",
    "paule": "Paule RC, Mandel J. Consensus values and weighting factors. J Res Natl Bur Stand "
    "1982;87:377–385.",
    "nagashima": "Nagashima K, Noma H, Furukawa TA. Prediction intervals for random-effects "
    "meta-analysis: a confidence distribution approach. Stat Methods Med Res 2019;28:1689–1702.",
    "obuchowski": "Obuchowski NA, Rockette HE. Hypothesis testing of diagnostic accuracy for "
    "multiple readers and multiple tests: an ANOVA approach with dependent observations. Commun "
    "Stat Simul Comput 1995;24:285–308.",
    "hillis": "Hillis SL. A comparison of denominator degrees of freedom methods for multiple "
    "observer ROC analysis. Stat Med 2007;26:596–619.",
}
_CITATION = re.compile(rf"\[@({'|'.join(_PAPERS)})]")
_PAIRED_TESTS = {
    "score": "a paired score test, which for a rate is Tango's [@tango]",
    "delong": "DeLong's paired test [@delong]",
    "bootstrap": "a paired test whose variance comes from resampling the rows",
}
_SMOOTHER = (
    "A calibration curve is a logistic regression on a natural cubic spline of the log odds, with "
    "knots at its quantiles and a simultaneous band; with ten distinct risks or fewer, it joins "
    "their groups. Groups are tenths of the rows, with Wilson's intervals."
)


def methods(result: Evaluation, charts: bool = False) -> tuple[str, list[str]]:
    """The paragraph and its references. A study of risks is taken to show its calibration curve,
    with or without `charts`."""
    parts = _rows, _updates, _thresholds, _metrics, _intervals, _comparisons
    text = " ".join(sentence for part in parts for sentence in part(result))
    if (charts or result.plan.preset == "risk") and result.risks and result.curves:
        text += f" {_SMOOTHER}"
    cited = list(dict.fromkeys(_CITATION.findall(text)))
    text = _CITATION.sub(lambda paper: f"[{cited.index(paper[1]) + 1}]", text)
    return text, [_PAPERS[paper] for paper in cited]


def _rows(result: Evaluation) -> Iterator[str]:
    yield f"We evaluated {result.rows:,} rows with cutline {VERSION}."
    if result.dropped:
        yield f"Another {result.dropped:,} had a missing value and were left out for all models."
    if "weights" in result.options:
        yield "Estimates are weighted, and the weights are treated as sampling weights."
    if result.labelled is not None or "strata" in result.options:
        yield from _labelling(result)
    if result.assumed_prevalence is not None:
        share = percent(result.assumed_prevalence)
        yield f"The classes were reweighted to a prevalence of {share}."
    if result.per_class and result.macro:
        yield "A macro average is the plain mean over the classes, each against the rest."
    if result.binned:
        yield "Scores were counted in bins, and each interval includes the most that can add."


def _updates(result: Evaluation) -> Iterator[str]:
    if not result.calibrations:
        return
    if result.plan.confirming:
        yield f"The scores of {result.plan.confirming} were recalibrated as saved, with no new fit."
        return
    unit = "row" if result.clusters is None else "cluster"
    fitted = "a temperature" if result.per_class else "an intercept and a slope"
    fitted = "an intercept" if result.options["calibrate"] == "intercept" else fitted
    yield (
        f"Each model's scores were recalibrated by {fitted}, fitted by maximum likelihood. Metrics "
        f"of the probabilities are cross-fitted, leaving out one {unit} at a time by a Newton step."
    )


def _labelling(result: Evaluation) -> Iterator[str]:
    strata = ", ".join(as_list(result.options.get("strata")))
    some = f"{result.labelled:,} rows had a label, and were" if result.labelled else "The rows were"
    yield f"{some} taken as a random sample{strata and f' within the strata of {strata}'}."
    if result.judge is not None and result.labelled:
        yield (
            "For each model, the rows were post-stratified by a judge's verdict and the model's "
            "output, so the judge lowers the variance without being taken for the truth."
        )
    if strata and result.prevalence is not None and "weights" not in result.options:
        yield "For partial verification, this is Begg and Greenes' correction [@begg]."
    surveyed = result.labelled is None and result.options.get("weights") != WEIGHT
    how = "as in R's survey package" if surveyed else "plus that of the sizes"
    weighted = "Labelled rows were weighted to their strata's sizes"
    yield f"{weighted}, and variances are within strata, {how}."


def _thresholds(result: Evaluation) -> Iterator[str]:
    plan = result.plan
    known = [
        (name, label, threshold)
        for name, run in result.runs.items()
        for label, threshold in [(None, run.threshold), *(run.thresholds or {}).items()]
        if threshold is not None and threshold.value is not None
    ]
    sources = {threshold.source for *_, threshold in known}
    if plan.abstaining:
        yield "An answer is given from the threshold's confidence on, and is otherwise reviewed."
    elif known:
        lower = dict.fromkeys(name for name, _, threshold in known if threshold.side == "<=")
        but = f", or at or below it for {some_names(lower)}" if lower else ""
        yield f"A row counts as positive when its score is at or above the threshold{but}."
    if "given" in sources:
        yield "Thresholds that were given were taken as fixed, as if these rows had no say in them."
    if plan.objective is not None and "chosen" in sources:
        aim = plan.objective.name
        aim = "Youden's index [@youden]" if aim == "youden" else aim
        chosen = {None, *(label for _, label, x in known if x.source == "chosen")}
        limits = joined(str(need) for need in plan.requirements if need.label in chosen)
        yield (
            f"Each {'other ' * ('given' in sources)}threshold was chosen on these rows to "
            f"{plan.objective.direction} {aim}{limits and f', subject to {limits}'}."
        )
        allowance = (
            "so their intervals and tests, and the expected values, allow for that by "
            f"{plan.resamples:,} resamples that chose it again"
        )
        if plan.interval in PLAIN_INTERVALS:
            allowance = "and the intervals do not allow for that"
        yield f"Values at such a threshold are optimistic, {allowance}."
    if plan.band is not None and plan.band.rule_in:
        yield (
            "Two thresholds were chosen on these rows, to leave as few rows as possible "
            f"between them, subject to {joined(map(str, plan.band.rule_out))} at the end that "
            f"rules out and {joined(map(str, plan.band.rule_in))} at the end that rules in. "
            f"Intervals and tests allow for that choice, by {plan.resamples:,} resamples."
        )
    if plan.costs is None:
        yield "The cost is the mean, over all rows, of each error's own cost."
    if (plan.band or plan.abstaining) and any(metric.name == "cost" for metric in plan.metrics):
        cost = result.options.get("cost_review", 0)
        cost = f"its own amount, from {cost}" if isinstance(cost, str) else f"{cost:.12g}"
        yield f"A row that is sent to review makes no error, and costs {cost}."
    if plan.guarantee:
        plain = not result.weighted and result.clusters is None
        yield (
            f"The requirements had to hold with {percent(plan.level)} confidence, for all "
            "models at once, by one-sided Clopper–Pearson limits "
            f"[@clopper]{'' if plain else ' on the effective number of rows'}."
        )


def _metrics(result: Evaluation) -> Iterator[str]:
    names = [metric.name for metric in result.plan.metrics]
    if any(name.startswith("calibration_") for name in names):
        yield (
            "The calibration slope and intercept come from logistic regression on the log odds "
            "of the risk, the intercept with the slope held at 1 [@calster]."
        )
        yield "Rows with a risk of exactly 0 or 1 are left out of both."
    if "oe_ratio" in names:
        yield "O:E is the number of positives over the sum of the risks."
    if "ece" in names:
        top = " the predicted class's probability, in" if result.task == "multiclass" else ""
        yield f"The expected calibration error uses{top} ten groups of about equal size."
    if "ici" in names:
        yield (
            "The integrated calibration index [@austin] is the mean distance of the risks "
            "from a least-squares natural cubic spline of the outcome on the risk, with knots at "
            "the odd deciles."
        )
    if result.wants_benefit:
        yield "Net benefit is that of decision curve analysis [@vickers]."
        yield "Its intervals are for each risk threshold by itself."
    if points := [name for name in names if "@" in name and ":" in name]:
        yield (
            f"For {some_names(points)}, nothing is interpolated between thresholds, and the "
            "interval includes the error in finding the threshold."
        )


def _intervals(result: Evaluation) -> Iterator[str]:
    plan = result.plan
    used = set(result.estimates.method)
    plain = not result.weighted and result.clusters is None
    yield f"Intervals and tests are two-sided, at {percent(plan.level)}."
    if any(metric.name == "roc_auc" for metric in plan.metrics) and not result.per_class:
        extended = "" if plain else ", extended to this design"
        yield f"The standard error of the AUC is DeLong's [@delong]{extended}."
    if plan.interval == "wald":
        yield "Each interval is Wald's: the value, give or take so many standard errors."
    elif plan.interval == "standard":
        yield from _textbook(result)
    else:
        if "wilson" in used:
            size = "" if plain else ", on the effective number of rows"
            yield f"Rates have Wilson's score interval [@wilson]{size}."
        if any(isinstance(metric, CountMetric) for metric in plan.metrics) and "score" in used:
            yield "Ratios, differences and other formulas of a table invert its score test."
        if used & {"influence", "delong"}:
            which = "Other intervals" if used & {"wilson", "score"} else "Intervals"
            yield (
                f"{which} come from each row's influence on the metric, the sandwich "
                "variance, and are widened for skew and for errors too rare to have been seen."
            )
    if plan.interval == "bootstrap":
        yield f"Each interval also holds the percentiles of {plan.resamples:,} bootstrap resamples."
    if result.clusters is not None:
        jackknifed = plan.interval not in PLAIN_INTERVALS
        how = ", by a jackknife over them and Student's t" if jackknifed else ""
        yield f"The rows fall in {result.clusters:,} clusters, taken as the independent units{how}."
    if len(result.runs) > len(result.models):
        yield (
            "A model with runs has their mean, and its intervals include the variation between "
            "runs, as Obuchowski and Rockette's do [@obuchowski], with Hillis's degrees of "
            "freedom [@hillis]."
        )
        if "run_column" in result.options:
            yield "Where two models' runs have the same names, they are paired."
        elif result.comparisons:
            yield "Runs are not paired across models."
    elif not plan.cross_validated:
        yield "Models are taken as fixed, so the variation from training them is left out."
    if plan.cross_validated:
        yield (
            "The predictions are out-of-fold. Since folds train on each other's labels, every "
            f"variance from the rows is multiplied by {plan.inflation:g}."
        )


def _textbook(result: Evaluation) -> Iterator[str]:
    """Each method that was used, with its metrics and the R function that gives it."""
    table, survey = result.estimates, result.weighted or result.clusters is not None
    texts = {
        ("wilson", False): ("Wilson's [@wilson]", "prop.test with correct = FALSE"),
        ("logit", False): ("Wald's on the log odds", ""),
        ("log", False): ("Wald's on the log scale", "for likelihood ratios, epiR::epi.tests"),
        ("delong", False): ("the AUC ± its margin of error", "pROC::ci.auc"),
        ("wald", False): ("the value ± its margin of error", ""),
        ("score", True): (
            "Tango's [@tango], with McNemar's uncorrected test",
            "PropCIs::scoreci.mp",
        ),
        ("delong", True): ("that of DeLong's paired test", "pROC::roc.test"),
        ("wald", True): ("that of Wald's paired test", ""),
    }
    for (method, paired), (text, function) in texts.items():
        used = (table.method == method) & ((table.other != NONE) == paired)
        if names := list(dict.fromkeys(table.metric[used])):
            # Those functions take no design, and epiR takes only a table.
            named = function and not survey and names != ["oe_ratio"]
            text += f" ({function})" if named else ""
            yield f"For {'differences in ' * paired}{joined(names)}, the interval is {text}."
    if result.wants_benefit:
        yield "Net benefit is a mean over the rows, and has Wald's interval."
    if {"wald", "log", "logit"} & set(table.method):
        yield "A margin of error is the critical value times the delta method's standard error."
    if "oe_ratio" in table.metric:
        yield "O:E is a ratio of two sums that both vary, as for survey::svyratio."
    if any(name.startswith("calibration_") for name in set(table.metric)):
        fit = "survey::svyglm" if survey or result.assumed_prevalence else "glm"
        yield f"One model's calibration slope and intercept have the standard errors of {fit}."
    units = "rows" if result.clusters is None else "clusters"
    if result.labelled is not None or "strata" in result.options:
        yield f"Margins use Student's t, on the labelled {units} less the strata."
    elif survey:
        yield (
            "Standard errors are linearised as in R's survey package, for one stratum with no "
            "finite-population correction, and rates are as svyciprop gives them. Margins use "
            f"Student's t, with one degree of freedom fewer than there are {units}."
        )
        if result.slices:
            yield f"Each slice is a design of its own, with only its own {units}."


def _comparisons(result: Evaluation) -> Iterator[str]:
    if result.comparisons:
        yield f"Models were ranked by {result.verdict.metric}, and compared on the same rows."
    if result.comparisons and result.plan.interval not in PLAIN_INTERVALS:
        table = result.estimates
        for method in dict.fromkeys(table.method[paired := table.other != NONE]):
            names = dict.fromkeys(table.metric[paired & (table.method == method)])
            test = "a paired test on the differences between the rows' influences"
            yield f"Differences in {joined(names)} have {_PAIRED_TESTS.get(method, test)}."
    if len(result.models) > 2:
        yield "For each metric, Holm's method [@holm] adjusts for all their pairs."
    if result.gaps is not None:
        yield (
            "The interval of a gap between slices combines those of its two sides "
            "[@newcombe], and Holm's method [@holm] adjusts its "
            "p-value for the slices of that column."
        )
    if result.times:
        yield (
            "Weighted contrasts of the periods' estimates tested for a linear trend, a step and a "
            "dip, with Bonferroni's adjustment for their dates, the metrics and the models."
        )
    if result.across.series:
        yield (
            "Cochran's Q tested whether the slices differ. They were pooled by Paule and Mandel's "
            "random-effects method [@paule], on the logit scale for shares and the log "
            "scale for ratios, and the intervals mix over the confidence distribution of the "
            "variance between them [@nagashima]."
        )
    if result.search is not None:
        yield "Weak slices were found on one part of the rows, and measured on another."
