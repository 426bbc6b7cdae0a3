"""Measures of how well a model does."""

from oars.metric.batch import accuracy
from oars.metric.metrics import Accuracy, Auc, Metric, Precision, Recall

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]
