"""Write predictions.csv: three models' out-of-fold probabilities of frequent doctor visits.

The data are the RAND Health Insurance Experiment's, as shipped inside statsmodels.
"""

from importlib.resources import files
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

HEALTH = ["xage", "female", "physlm", "disea", "hlthg", "hlthf", "hlthp"]
FINANCES = ["logc", "idp", "lpi", "fmde", "linc", "lfam", "educdec"]


def main() -> None:
    # The package's loader leaves out age, site and year; the full table lies beside it.
    with files("statsmodels.datasets.randhie").joinpath("src/randhie.csv").open() as source:
        people = pd.read_csv(source).query("year == 1")
    frequent = people["mdvis"] >= 3
    # Relatives behave alike, so they share a fold. The table has no family id; these stand in.
    family = people.groupby(["site", "income", "num"]).ngroup()

    table = pd.DataFrame(
        {
            "visits": frequent.map({True: "frequent", False: "rare"}),
            "age_group": pd.cut(
                people["xage"], [0, 18, 40, 120], right=False, labels=["0-17", "18-39", "40+"]
            ),
        }
    )
    logistic = make_pipeline(StandardScaler(), LogisticRegression())
    boosted = HistGradientBoostingClassifier(max_depth=3, max_iter=60, random_state=0)
    folds = GroupKFold(5, shuffle=True, random_state=0)
    for name, model, features in [
        ("health", logistic, HEALTH),
        ("finances", logistic, FINANCES),
        ("boosted", boosted, HEALTH + FINANCES),
    ]:
        table[name] = cross_val_predict(
            model, people[features], frequent, groups=family, cv=folds, method="predict_proba"
        )[:, 1]
    table.to_csv(
        Path(__file__).with_name("predictions.csv"),
        index=False,
        float_format="%.4f",
        lineterminator="\n",
    )


if __name__ == "__main__":
    main()
