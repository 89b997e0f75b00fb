"""scikit-learn's classification metrics, with the same arguments and results, but faster.

>>> from cutline import metrics
>>> metrics.roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
0.75

Its manual describes the arguments. Any other name of `sklearn.metrics`, such as `make_scorer`, is
scikit-learn's own.
"""

from cutline._compat import bridge as _bridge
from cutline._compat.agreement import (
    accuracy_score,
    balanced_accuracy_score,
    class_likelihood_ratios,
    cohen_kappa_score,
    hamming_loss,
    matthews_corrcoef,
    zero_one_loss,
)
from cutline._compat.areas import average_precision_score, roc_auc_score
from cutline._compat.bridge import UndefinedMetricWarning
from cutline._compat.counts import confusion_matrix, multilabel_confusion_matrix
from cutline._compat.curves import (
    auc,
    confusion_matrix_at_thresholds,
    det_curve,
    precision_recall_curve,
    roc_curve,
)
from cutline._compat.precision import (
    classification_report,
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from cutline._compat.probabilities import brier_score_loss, log_loss, top_k_accuracy_score

__all__ = [
    "UndefinedMetricWarning",
    "accuracy_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "det_curve",
    "f1_score",
    "fbeta_score",
    "hamming_loss",
    "jaccard_score",
    "log_loss",
    "matthews_corrcoef",
    "multilabel_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "top_k_accuracy_score",
    "zero_one_loss",
]

# A pickled scorer then names this module, and outlives changes to the private ones.
for _name in __all__:
    globals()[_name].__module__ = __name__

__getattr__ = _bridge.forwarded
