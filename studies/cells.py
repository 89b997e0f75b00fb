"""Every task crossed with every design, and then the worlds in which claims once failed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from studies import (
    across,
    business,
    claims,
    decisions,
    few_labels,
    fixed,
    groups,
    labels,
    policies,
    power,
    risks,
    runs,
)
from studies.across import Parts
from studies.claims import BIAS, BIAS_LARGE, FOUND, FOUND_OFTEN, MISSED, Cell
from studies.few_labels import SITES, Judged, Sampled, labelled
from studies.labels import Tagged
from studies.worlds import (
    PLAIN,
    Binary,
    Design,
    Labels,
    Probabilities,
    Sites,
    World,
    shift_for,
    zipf,
)

BY_SCORE = Design("low scores thinned to 1 in 5", weights="score", one_in=5)
THINNED = Design("negatives thinned to 1 in 5", weights="negatives", one_in=5)
WEIGHTED = Design("random weights", weights="random")
FEW = Design("8 clusters", clusters=(1,) * 8, alike=0.2)
UNEQUAL = Design("40 Zipf sites of varied skill", clusters=zipf(40), alike=0.2, skill=True)
HARMLESS = Design("40 harmless clusters", clusters=(1,) * 40)
PATIENTS = Design("100 clusters of one class", clusters=(1,) * 100, alike=0.5, whole="class")
VISITS = Design("weights and 60 clusters", clusters=(1,) * 60, alike=0.5, weights="random")
FEW_BAD = Design("by whole clusters, of 50", clusters=(1,) * 50, whole="luck")
DEPLOYED = Design("prevalence=0.02", deployed=0.02)
DESIGNS = (PLAIN, BY_SCORE, THINNED, FEW, UNEQUAL, HARMLESS)
BINARY_DESIGNS = (*DESIGNS, WEIGHTED, PATIENTS, VISITS, DEPLOYED)

FIVE_POINT, HEAVY = "five-point scores", "heavy tails"
SOME = ("f1", "precision", "recall", "mcc")
RECALL, FPR, PRECISION = {"recall": 0.9}, {"fpr": 0.1}, {"precision": 0.6}


def binary(positives: int, rows: int, shift: float, design: Design = PLAIN, **more: Any) -> Binary:
    return Binary(positives=positives, rows=rows, shift=shift, design=design, **more)


def estimates(world: World, metrics: Sequence[str] = ()) -> Cell:
    effort = 1 if isinstance(world, Binary) else 0.5
    return Cell(world, fixed.estimates, "fixed", metrics, effort)


def bootstrap(world: World) -> Cell:
    measure = partial(fixed.estimates, interval="bootstrap")
    return Cell(world, measure, "bootstrap", effort=0.5)


def equals(world: World, models: int) -> Cell:
    metrics = ("roc_auc", "average_precision", *SOME)
    return Cell(world, partial(fixed.equals, models=models), f"{models} models", metrics, 0.5)


def _choice(options: dict[str, Any]) -> str:
    sure = "guaranteed " if options.get("guarantee") else ""
    limit = f" at {sure}{options['require']}" if "require" in options else ""
    costs = f" of 1 to {options['cost_fn']}" if "cost_fn" in options else ""
    return f"threshold by {options.get('optimize', 'f1')}{costs}{limit}"


def chosen(world: Binary, **options: Any) -> Cell:
    return Cell(world, partial(decisions.thresholds, **options), _choice(options), effort=0.6)


def winner(world: World, models: int, metrics: Sequence[str], **options: Any) -> Cell:
    how = f", {_choice(options)}" if "optimize" in options else ""
    measure = partial(decisions.winners, models=models, **options)
    note = f"best of {models} by {metrics[0]}{how}"
    return Cell(world, measure, note, metrics, 0.6 if models == 2 else 0.4)


def ranked(world: Binary, metric: str, tiers: int, models: int = 30) -> Cell:
    measure = partial(decisions.ranks, models=models, tiers=tiers)
    note = f"ranks by {metric} of {models} models in {tiers} tiers"
    return Cell(world, measure, note, [metric], 0.5 if models <= 30 else 0.25)


def recipes(world: Binary, luck: float, seeds: tuple[int, int] = (3, 3), **choice: Any) -> Cell:
    note = "recipes of {} and {} runs".format(*seeds) + f" that vary by {luck}"
    note += f", {_choice(choice)}" if choice else ""
    measure = partial(runs.recipes, seeds=seeds, luck=luck, **choice)
    metrics = ["f1"] if choice else [*runs.LINEAR, *["f1", "average_precision"] * (seeds[1] > 1)]
    return Cell(world, measure, note, metrics, 0.6 if choice else 1)


def each_label(world: Tagged, **choice: Any) -> Cell:
    return Cell(
        world, partial(labels.chosen, **choice), f"each {_choice(choice)}", labels.COUNTED, 0.4
    )


def every_label(world: Tagged, name: str, limit: float) -> Cell:
    measure = partial(labels.guarantees, name=name, limit=limit)
    return Cell(world, measure, f"guaranteed {name}>={limit} for every label", [name], 0.6)


def guarantee(world: Binary, limits: dict[str, float], models: int = 1, **more: Any) -> Cell:
    measure = partial(decisions.guarantees, limits=limits, models=models, **more)
    note = f"guaranteed {' and '.join(decisions.requirements(limits))}, best of {models}"
    return Cell(world, measure, note)


def equal_candidate(world: Binary, margin: float, slices: int = 0, **target: float) -> Cell:
    measure = partial(fixed.equal_candidate, margin=margin, slices=slices, **target)
    return Cell(world, measure, f"margin {margin}, {slices} slices", ["roc_auc"])


def gaps(world: World, note: str = "3 slices", **how: Any) -> Cell:
    scored = ["roc_auc", "average_precision", "brier"] if isinstance(world, Binary) else []
    metrics = [*scored, "recall", "fpr", "precision", "f1", "accuracy"]
    return Cell(world, partial(groups.gaps, **how), f"gaps of {note}", metrics, 0.75)


def search(world: Binary, metric: str, planted: bool = False) -> Cell:
    note = f"search by {metric}" + ", with a planted slice" * planted
    return Cell(world, partial(groups.search, planted=planted), note, [metric], 0.4)


SMALL, MEDIUM, LARGE = binary(50, 170, 1.8), binary(200, 670, 1.8), binary(1000, 2500, 1.8)
ROWS_200, ROWS_1000, USUAL = binary(60, 200, 1.2), binary(300, 1000, 1.2), binary(100, 330, 1.2)
THREE = Probabilities(classes=3, rows=400, shift=1.5)
LONG_TAIL = Labels(classes=20, rows=600, recalls=(0.9, 0.5))
TWISTS: list[dict[str, Any]] = [
    {"shape": HEAVY},
    {"shape": FIVE_POINT},
    {"spread": 2},
    {"spread": 0.5},
    {"wrong": 0.01, "shift": 3.5},
    {"lost": 0.03, "correlation": 0.99},
]
AT_RECALL = {"optimize": "precision", "require": "recall>=0.9"}

GRID = [
    *(estimates(binary(*size, d)) for size in [(30, 60), (30, 1000)] for d in (0.4, 1.2, 2.7)),
    *(estimates(binary(*size, d)) for size in [(300, 600), (300, 2000)] for d in (0.4, 2.7)),
    *(estimates(replace(binary(n, 3 * n, 1.8), **twist)) for twist in TWISTS for n in (30, 300)),
    *(estimates(binary(150, 800, 1.2, design)) for design in BINARY_DESIGNS),
    *(estimates(binary(40, 400, 2.5, design)) for design in BINARY_DESIGNS),
    *(estimates(replace(w, design=design)) for w in (THREE, LONG_TAIL) for design in DESIGNS),
    # With equal classes, `flagged_weighted` would have no slope, and so no error to measure by.
    estimates(Probabilities(classes=3, rows=1700, shift=1.2)),
    estimates(Probabilities(classes=3, rows=170, shift=3, wrong=0.01)),
    estimates(binary(200, 400, 4, FEW_BAD, blind=0.04)),
    estimates(Probabilities(classes=8, power=1.5, rows=400, shift=2)),
    *(equals(replace(USUAL, design=design), 8) for design in (PLAIN, BY_SCORE, UNEQUAL)),
    *(equals(world, 2) for world in (binary(30, 300, 0.7), replace(USUAL, shape=FIVE_POINT))),
    chosen(ROWS_200, bias=BIAS),
    chosen(ROWS_1000, bias=BIAS_LARGE),
    chosen(ROWS_200, bias=BIAS, **AT_RECALL),
    chosen(replace(ROWS_200, shape=HEAVY), optimize="youden", bias=BIAS),
    *(chosen(replace(MEDIUM, design=design)) for design in (BY_SCORE, UNEQUAL, DEPLOYED)),
    winner(ROWS_200, 8, SOME, optimize="f1", bias=BIAS),
    winner(USUAL, 8, ["precision", "f1"], **AT_RECALL),
    winner(USUAL, 2, ["precision", "f1"], **AT_RECALL),
    *(winner(w, 2, SOME, optimize="f1") for w in (binary(30, 300, 1.2), USUAL)),
    winner(replace(USUAL, design=VISITS), 2, SOME, optimize="f1"),
    winner(LONG_TAIL, 5, ["f1"]),
    *(guarantee(w, limit, found=FOUND) for w in (SMALL, LARGE) for limit in (RECALL, FPR)),
    # Eight models take 49 positives, which only about 60% of these samples have.
    guarantee(SMALL, RECALL, 8, found=FOUND_OFTEN),
    guarantee(SMALL, PRECISION, found=FOUND_OFTEN),
    guarantee(MEDIUM, PRECISION, 8, found=FOUND),
    # Here precision is not monotone: the very highest scores are negatives.
    guarantee(replace(MEDIUM, spread=0.5), PRECISION, found=FOUND_OFTEN),
    guarantee(MEDIUM, RECALL | {"fpr": 0.5}, found=FOUND_OFTEN),
    guarantee(MEDIUM, {"npv": 0.9}, found=FOUND),
    guarantee(replace(MEDIUM, shape=FIVE_POINT), RECALL, found=FOUND),
    guarantee(replace(MEDIUM, design=Design("prevalence=0.1", deployed=0.1)), {"precision": 0.3}),
    *(
        guarantee(replace(LARGE, design=design), limits, found=None if few else FOUND)
        for design in (BY_SCORE, THINNED, FEW, UNEQUAL, VISITS)
        for few in [design.effective_clusters < decisions.FEW_CLUSTERS]
        for limits in (RECALL, PRECISION)
    ),
    equal_candidate(binary(600, 1200, 1.2, correlation=0.95), 0.02),
    equal_candidate(ROWS_200, 0),
    equal_candidate(ROWS_1000, 0, slices=4),
    *(
        Cell(world, fixed.bands, "bands")
        for world in (
            binary(30, 60, shift_for(0.6)),
            binary(30, 300, shift_for(0.97)),
            binary(300, 1500, 1.2),
            binary(300, 1500, 1.2, replace(VISITS, name="weighted visits", clusters=(1,) * 150)),
        )
    ),
    *(
        ranked(world, metric, tiers)
        for world, metric in ((binary(300, 1000, 1.8), "roc_auc"), (binary(60, 200, 1.8), "f1"))
        for tiers in (1, 3, 30)
    ),
]

EVEN_SITES = replace(UNEQUAL, skill=False)  # The noise of these worlds is all a matter of skill.
RARE_TAGS = Tagged(labels=30, prevalences=(0.04, 0.02), rows=500, shift=2, together=0)
TAGS = Tagged(labels=6, prevalences=(0.3, 0.03), rows=800, shift=2.5)
MANY_TAGS = Tagged(labels=20, prevalences=(0.1, 0.02), rows=800, shift=3.5, together=0.2)
ALIKE_TAGS = Tagged(labels=4, prevalences=(0.5, 0.3), rows=1200, shift=1.5, together=0.9)
GRID += [
    ranked(binary(60, 200, 1.8), "roc_auc", 3, models=120),
    ranked(binary(60, 200, 1.8), "f1", 1, models=120),
    *(recipes(world, luck) for world in (SMALL, LARGE) for luck in (0, 0.1, 0.3)),
    recipes(binary(60, 200, 4), 0.3),
    recipes(replace(MEDIUM, design=VISITS), 0.1),
    recipes(MEDIUM, 0.15, seeds=(5, 1)),
    recipes(MEDIUM, 0.1, optimize="f1"),
    *(estimates(replace(TAGS, design=design)) for design in (PLAIN, BY_SCORE, EVEN_SITES)),
    *(estimates(world) for world in (MANY_TAGS, ALIKE_TAGS)),
    *(each_label(world, optimize="f1") for world in (TAGS, MANY_TAGS, RARE_TAGS)),
    each_label(TAGS, **AT_RECALL),
    every_label(ALIKE_TAGS, "recall", 0.9),
    every_label(replace(TAGS, rows=3000, shift=3.5), "precision", 0.6),
]

SEARCHED = binary(2400, 8000, shift_for(0.9))
GRID += [
    *(gaps(binary(150, 800, 1.5, design)) for design in (*DESIGNS, VISITS)),
    gaps(binary(300, 1200, 1.5, VISITS), "3 slices of whole clusters", whole=True),
    gaps(binary(120, 400, 3, lost=0.05), "a small slice", shares=(0.15, 0.85)),
    gaps(binary(2400, 6000, 1.2, lost=0.1), "ample slices", ample=True),
    gaps(binary(1500, 5000, 1.5, VISITS), "60 slices", shares=(1 / 60,) * 60)._replace(effort=0.3),
    gaps(replace(LONG_TAIL, rows=2000)),
    search(SEARCHED, "roc_auc", planted=True),
    search(replace(SEARCHED, positives=800), "roc_auc", planted=True),
    search(SEARCHED, "roc_auc"),
    search(binary(100, 1000, 2.5), "f1"),
    search(binary(900, 3000, 1.5, replace(VISITS, skill=True)), "roc_auc"),
]

GRID += [
    Cell(world, partial(risks.calibration, off=off), f"risks off by {off}", ["calibration"], 0.75)
    for world, off in (
        (binary(30, 300, 1.2), 0.4),
        (binary(100, 400, 2.7), 1),
        (binary(600, 6000, 1.5), 0.1),
        *((binary(150, 800, 1.2, design), 0.4) for design in (BY_SCORE, THINNED, VISITS, UNEQUAL)),
    )
]


def amounts(world: Binary, tail: float, chosen: bool = False) -> Cell:
    note = f"amounts of tail {tail}" + ", threshold by cost" * chosen
    return Cell(world, partial(business.costs, tail=tail, chosen=chosen), note, ["cost"], 0.75)


def band(
    world: Binary, out: tuple[str, float], rule_in: tuple[str, float], sure: bool = False
) -> Cell:
    note = f"{'guaranteed ' * sure}review band by {out[0]} and {rule_in[0]}"
    return Cell(
        world, partial(business.bands, ends=(out, rule_in), guarantee=sure), note, ["band"], 0.5
    )


PAYMENTS, VALUES = binary(150, 3000, 2.2), (("npv", 0.95), ("precision", 0.8))
GRID += [
    *(amounts(world, tail) for world in (SMALL, PAYMENTS) for tail in (1, 2)),
    *(amounts(replace(MEDIUM, design=design), 1.5) for design in (THINNED, VISITS, DEPLOYED)),
    *(amounts(world, tail, chosen=True) for world in (SMALL, PAYMENTS) for tail in (1, 2)),
    *(band(world, *VALUES) for world in (SMALL, MEDIUM, replace(MEDIUM, design=VISITS))),
    band(MEDIUM, ("recall", 0.95), ("specificity", 0.95)),
    band(replace(MEDIUM, shape=FIVE_POINT), ("recall", 0.9), ("specificity", 0.9)),
    band(LARGE, *VALUES, sure=True),
    band(MEDIUM, ("recall", 0.9), ("specificity", 0.95), sure=True),
    *(
        guarantee(replace(MEDIUM, design=design), {"flagged": 0.1}, found=FOUND)
        for design in (PLAIN, THINNED, VISITS, DEPLOYED)
    ),
]

RARE = Design("prevalence=0.001", deployed=0.001)
RARE_BY_WEIGHTS = Design("weighted to 0.1% positives", weights="deployed", deployed=0.001)
TOP_LABELLED = Design("low scores thinned to 1 in 20", weights="score", one_in=20)
BIG_SITE = replace(UNEQUAL, name="10 sites, one with half the rows", clusters=(9, *[1] * 9))
BLIND_SITES = Design("by whole sites, of 15", clusters=(1,) * 15, whole="luck")
SAMPLED = binary(200, 4000, 2, TOP_LABELLED, cut=0.7)
RATED = binary(41, 113, 1.2, shape=FIVE_POINT)

KNOWN = {
    "T1": [estimates(binary(1000, 2000, 2, RARE, cut=3))],
    "T3": [estimates(Labels(classes=3, power=0, rows=60, recalls=(0.85, 0.85), correlation=1))],
    "T4": [estimates(binary(100, 1000, 2.5, lost=0.022, correlation=0.98))],
    "T5 T6": [estimates(binary(200, 1200, 1.8, design)) for design in (RARE, RARE_BY_WEIGHTS)],
    "T7": [estimates(Labels(classes=50, power=1.2, rows=500, recalls=(0.9, 0.3)))],
    "T8": [
        estimates(SAMPLED),
        guarantee(SAMPLED, RECALL),
        guarantee(replace(SAMPLED, positives=4000, rows=80_000), RECALL, found=FOUND)._replace(
            effort=0.5
        ),
    ],
    "T9": [estimates(binary(600, 2000, 1.5, design)) for design in (BIG_SITE, UNEQUAL)],
    "T10": [guarantee(binary(900, 3000, 2.5, BLIND_SITES, blind=0.08), RECALL)],
    "T11": [estimates(binary(n // 2, n, shift_for(0.6)), ["ks"]) for n in (100, 1000)],
    "T12": [estimates(binary(150, 300, 5, wrong=0.005))],
    "T13": [bootstrap(binary(120, 400, 1.2, FEW)), bootstrap(binary(30, 300, shift_for(0.97)))],
    "T14": [chosen(binary(15, 150, 1.5)), chosen(binary(30, 600, 1.2))],
    "T15": [winner(ROWS_200, 10, ["f1"], optimize="f1"), winner(ROWS_200, 20, ["roc_auc"])],
    "T16": [
        chosen(RATED, bias=BIAS),
        chosen(MEDIUM, optimize="flagged", require="precision>=0.6", guarantee=True),
    ],
    "T17": [chosen(binary(30, n, 1.8), optimize="cost", cost_fn=20) for n in (100, 300)],
    "T18": [guarantee(binary(800, 4000, 1.8, HARMLESS), PRECISION, found=FOUND)],
    "T19": [
        estimates(Labels(classes=100, power=1.2, rows=500, recalls=(0.9, 0.7)), ["kappa", "mcc"])
    ],
}

RARE_POSITIVES = binary(30, 300, shift_for(0.85), correlation=0.9)
FEW_POSITIVES = binary(100, 2000, shift_for(0.9), correlation=0.9)
CLOSE = binary(50, 1000, 1.8, correlation=0.9)
MAIN = ["roc_auc", "average_precision", "log_loss", "brier", "f1", "recall", "precision", "mcc"]
HOSPITALS = {
    count: Sites.of(count, positives=600, rows=2000, shift=shift_for(0.91), correlation=0.8)
    for count in (10, 20, 50)
}
TICKETS = Labels(classes=4, power=0, rows=400, recalls=(0.8, 0.8))
TWENTY = Labels(classes=20, power=0, rows=300, recalls=(0.8, 0.8))
LUCKS = {"none": [0] * 8, "none of 30": [0] * 30, "equal": [0.15] * 8, "one's": [0.3] + [0] * 7}
LUCKS |= {"unequal": [0.03 * k for k in range(12)]}


def plans(world: Binary, metric: str, **goal: float) -> Cell:
    return Cell(world, partial(power.planned, **goal), f"planned for {metric}, {goal}", [metric])


KNOWN |= {
    "W1": [
        equal_candidate(RARE_POSITIVES, 0.06, least=0.75),
        equal_candidate(FEW_POSITIVES, 0.02, least=0.5),
        *(estimates(world, MAIN) for world in (RARE_POSITIVES, FEW_POSITIVES)),
        estimates(replace(RARE_POSITIVES, lost=0.17), ["roc_auc"]),
        estimates(replace(FEW_POSITIVES, lost=0.05), ["roc_auc"]),
    ],
    "W2": [Cell(CLOSE, partial(power.differences, shift=1.5), "against shift 1.5", MAIN[:4])],
    "W3": [
        Cell(world, partial(power.nearly_plain, design=design), f"nearly plain {design}", MAIN, 0.3)
        for world in (CLOSE, RARE_POSITIVES)
        for design in ("weights", "clusters")
    ],
    "W4": [
        *(
            equal_candidate(HOSPITALS[n], 0.02, least=x)
            for n, x in {10: 0.8, 20: 0.9, 50: 0.95}.items()
        ),
        *(estimates(world, MAIN) for world in HOSPITALS.values()),
    ],
    "W5": [
        guarantee(HOSPITALS[n], RECALL, found=FOUND, missed_claim=MISSED._replace(most=0.065))
        for n in (10, 20)
    ],
    "W6": [
        Cell(TICKETS, partial(runs.prompts, luck=luck), f"luck: {name}", ["accuracy"], 0.5)
        for name, luck in LUCKS.items()
    ],
    "W7": [
        Cell(binary(600, 2000, 1.5), partial(runs.shared_seeds, gain=x), f"gain {x}", MAIN[:1], 0.5)
        for x in (0, 0.1)
    ],
    "W8": [
        Cell(
            binary(500, 100_000, 3), power.labelled_by_score, "strata", ["precision", "recall"], 0.5
        )
    ],
    "W9": [Cell(binary(600, 2000, 1.8), power.small_slice, "a slice of 4%", ["recall"], 0.5)],
    "W10": [
        guarantee(binary(n // 5, n, 1.8), {"precision": 0.8}, found=FOUND_OFTEN)
        for n in (1000, 1500)
    ],
    "W11": [Cell(TWENTY, partial(power.differences, recalls=(0.7, 0.7)), "against 0.7", ["f1"])],
    "S1": [
        Cell(world, partial(power.out_of_fold, features=20), "out of fold", ["roc_auc", "accuracy"])
        for world in (binary(60, 200, 0.5), binary(300, 1000, 0.3), binary(300, 1000, 1.2))
    ],
    "S3": [chosen(binary(40, 100, 1.8), optimize="recall", require="specificity>=0.95")],
    "S8": [estimates(binary(30, 100, 2.5, cut=2.76), ["lr_pos", "lr_neg", "odds_ratio"])],
    "S9": [chosen(binary(40, 200, 0.5), optimize="accuracy")],
    "S10": [
        *(plans(binary(20, 100, 0, spread=x), "roc_auc", value=0.85, limit=0.8) for x in (1, 1.5)),
        *(
            plans(binary(20, 100, 0, spread=x), "roc_auc", value=0.85, baseline=0.8)
            for x in (1, 1.5)
        ),
        plans(binary(20, 100, 0), "recall", value=0.9, baseline=0.8),
    ],
}

POOL, RARE_POOL = binary(6000, 20_000, 1.8), binary(1000, 100_000, 3.5, cut=3.06)
JUDGES = [
    Judged(400, 0.9),
    Judged(400, 0.97),
    Judged(400, 0.5),
    Judged(100, 0.9),
    Judged(2000, 0.97),
]
JUDGES += [Judged(400, 0.95, "lenient"), Judged(400, 0.95, "slice")]
GOOD, HIDING = labelled(POOL, JUDGES[1]), replace(RARE_POOL, shift=3, blind=0.1, cut=2.7)
SCARCE = [
    GOOD,
    labelled(POOL, JUDGES[5]),
    labelled(POOL, Sampled(400)),
    labelled(HIDING, Sampled(1000)),
]
USED = [*MAIN, "accuracy", "specificity", "lr_pos", "calibration_slope"]
ANSWERS = replace(TICKETS, rows=5000)


def worth(world: World, how: Judged | Sampled, **least: float) -> Cell:
    named = {name.replace("__", ", "): limit for name, limit in least.items()}
    metrics = list(dict.fromkeys(name.partition(",")[0] for name in named))
    return Cell(labelled(world, how), partial(few_labels.worth, least=named), "worth", metrics, 0.5)


def marked(world: World, judge: Judged, models: int = 2) -> Cell:
    measure = partial(few_labels.marked, judge=judge, models=models)
    return Cell(
        world, measure, f"{models} marked, {judge}", ["accuracy"], 1 if models == 2 else 0.5
    )


KNOWN["F1"] = [
    worth(POOL, JUDGES[0], accuracy=1.9, f1=1.9, roc_auc=0),
    worth(POOL, JUDGES[1], accuracy=4, f1=4, roc_auc=0),
    worth(POOL, JUDGES[2], accuracy=1 / 1.05**2, f1=1 / 1.05**2, roc_auc=1 / 1.05**2),
    worth(RARE_POOL, Sampled(1000), precision=49, f1__error=10, recall=0, roc_auc=0),
    worth(replace(RARE_POOL, shift=2.33, cut=2.6), Sampled(1000), precision__difference=5),
]
KNOWN["F2"] = [
    *(estimates(labelled(POOL, judge), USED) for judge in JUDGES),
    *(estimates(labelled(POOL, Sampled(n)), USED) for n in (100, 400)),
    *(estimates(labelled(w, Sampled(1000)), USED) for w in (RARE_POOL, HIDING)),
    *(
        estimates(labelled(replace(POOL, design=SITES), how), USED)
        for how in (JUDGES[1], Sampled(400))
    ),
    *(
        estimates(labelled(replace(world, rows=10_000), how), metrics)
        for world, metrics in ((THREE, ["f1", "accuracy", "roc_auc", "brier"]), (LONG_TAIL, SOME))
        for how in (Judged(400, 0.95), Sampled(400))
    ),
]
KNOWN["F3"] = [
    *(chosen(world)._replace(metrics=SOME) for world in SCARCE),
    *(winner(world, 2, SOME, optimize="f1") for world in SCARCE[:3]),
    winner(GOOD, 8, ["f1"]),
    *(guarantee(world, limits) for world in SCARCE for limits in ({"recall": 0.8}, PRECISION)),
    guarantee(labelled(replace(POOL, design=SITES), JUDGES[1]), RECALL),
    gaps(labelled(POOL, Judged(1000, 0.95)))._replace(effort=0.5),
    *(marked(ANSWERS, judge) for judge in JUDGES),
    marked(replace(ANSWERS, correlation=0.98), Judged(200, 0.99, "lenient")),
    marked(ANSWERS, Judged(400, 0.95, "lenient"), 30),
]


def abstains(world: World, limit: float, models: int = 1, sure: bool = True) -> Cell:
    measure = partial(policies.abstention, limit=limit, models=models, sure=sure)
    note = f"abstention at {'guaranteed ' if sure else ''}accuracy {limit}, best of {models}"
    return Cell(world, measure, note, ["accuracy"], 1 if models < 8 else 0.5)


ROUTED = Probabilities(classes=5, rows=3000, shift=2)
KNOWN["P1"] = [
    *(abstains(ROUTED, limit) for limit in (0.9, 0.95, 0.98)),
    *(abstains(ROUTED, 0.95, models, sure) for models in (2, 8) for sure in (True, False)),
    abstains(replace(ROUTED, rows=400), 0.9, 2),
    abstains(replace(ROUTED, wrong=0.02, shift=3), 0.95),
    abstains(replace(ROUTED, design=SITES), 0.9, 2),
    abstains(labelled(replace(ROUTED, rows=10_000), Judged(600, 0.97)), 0.9),
]
KNOWN["P2"] = [
    Cell(world, policies.recalibration, "recalibrated", ["brier", "log_loss"])
    for world in (
        *(binary(30, 100, shift) for shift in (0.01, 1.2, 2.5)),
        binary(20, 400, 1.5),
        binary(300, 1000, 0.01),
        binary(100, 300, 1.8, shape=HEAVY),
        *(binary(150, 800, 1.2, design) for design in (BY_SCORE, UNEQUAL, PATIENTS, DEPLOYED)),
        *(replace(THREE, rows=rows) for rows in (100, 1000)),
    )
]

STEADY, ALIKE = Parts("steady", (0.83,) * 12), Parts("alike", (0.8,) * 12, (500,))
ONCE = Parts("chosen on", (0.83,), (2000,))
UNEVEN = [
    replace(STEADY, name="3 models", models=3),
    replace(STEADY, name="uneven", rows=(40, 900, 200), prevalence=0.1),
    replace(STEADY, name="nearly perfect", aucs=(0.98,) * 12, prevalence=0.05),
    replace(STEADY, name="weighted", weighted=True),
    replace(STEADY, name="10 clusters", clusters=10),
    replace(STEADY, aucs=(0.83,) * 120, rows=(30,)),
]


def changed(world: Parts, found: Any = None, **options: Any) -> Cell:
    return Cell(
        world, partial(across.change, found=found, **options), f"change {options or ''}".strip()
    )


def differing(world: Parts, spread: float = 0, **options: Any) -> Cell:
    note = f"sites that vary by {spread} {options or ''}".strip()
    return Cell(world, partial(across.sites, spread=spread, **options), note)


def confirmed(later: Parts, **options: Any) -> Cell:
    note = f"confirmed on {later.rows[0]} rows shifted by {later.shift} {options or ''}".strip()
    return Cell(ONCE, partial(across.confirmed, later=later, **options), note)


KNOWN["C1"] = [
    *map(changed, [STEADY, *UNEVEN]),
    changed(STEADY, preset="risk"),
    changed(Parts("falling", tuple(np.linspace(0.87, 0.79, 12))), claims.FALL_FOUND),
    changed(Parts("a step", (0.85,) * 6 + (0.79,) * 6), claims.STEP_FOUND),
    changed(Parts("a late step", (0.85,) * 8 + (0.79,) * 4), claims.STEP_FOUND),
    changed(Parts("a dip", (0.9,) * 4 + (0.77,) * 3 + (0.9,) * 5), claims.DIP_FOUND),
    changed(Parts("a large step", (0.85,) * 6 + (0.75,) * 6), claims.DATED),
]
KNOWN["C2"] = [
    *map(differing, [ALIKE, *UNEVEN]),
    differing(ALIKE, preset="risk"),
    differing(ALIKE, require="recall>=0.8"),
    *(differing(ALIKE, spread) for spread in (0.12, 0.3)),
    differing(replace(ALIKE, aucs=(0.8,) * 5, rows=(200, 1500)), 0.4),
]
KNOWN["C3"] = [
    confirmed(ONCE),
    confirmed(replace(ONCE, rows=(10_000,))),
    confirmed(ONCE, require="recall>=0.9", optimize="precision", guarantee=True),
    confirmed(replace(ONCE, shift=0.3)),
    confirmed(replace(ONCE, shift=-0.6, rows=(500,))),
]

CELLS = [*(cell._replace(tag=tag) for tag, cells in KNOWN.items() for cell in cells), *GRID]
