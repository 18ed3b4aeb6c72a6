"""Ranking and probability metrics. Each is None where it is undefined, as with one class."""

import numpy as np


def group_aucs(y: np.ndarray, score: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's AUC and size; 0 for one that lacks a class. Tied scores share their mean rank."""
    order = np.lexsort((score, group))
    y = np.asarray(y, np.float64)[order]
    score = np.asarray(score)[order]
    group = group[order]
    opens = np.ones(len(y), bool)
    opens[1:] = (score[1:] != score[:-1]) | (group[1:] != group[:-1])
    tie = opens.cumsum() - 1
    size = np.bincount(group)
    rank = (np.flatnonzero(opens) + (np.bincount(tie) + 1) / 2)[tie] - (size.cumsum() - size)[group]
    positives = np.bincount(group, y)
    pairs = positives * (size - positives)
    wins = np.bincount(group, y * rank) - positives * (positives + 1) / 2
    return wins / pairs.clip(1), size * (pairs > 0)


def user_auc(y: np.ndarray, score: np.ndarray, users: np.ndarray) -> float | None:
    """The mean of each user's own AUC, weighted by their rows."""
    aucs, sizes = group_aucs(y, score, np.unique(users, return_inverse=True)[1])
    return float(np.average(aucs, weights=sizes)) if sizes.any() else None


def auc(y: np.ndarray, score: np.ndarray) -> float | None:
    return user_auc(y, score, np.zeros(len(y), np.int8))


def auc_or_chance(y: np.ndarray, score: np.ndarray) -> float:
    return 0.5 if (value := auc(y, score)) is None else value


def class_auc(y: np.ndarray, scores: np.ndarray) -> float | None:
    """Each class against the rest, weighted by its rows."""
    classes, sizes = np.unique(y, return_counts=True)
    if len(classes) < 2:
        return None
    return float(np.average([auc(y == name, scores[:, name]) or 0 for name in classes], weights=sizes))


def log_loss(y: np.ndarray, score: np.ndarray) -> float | None:
    likelihood = np.where(np.asarray(y) == 1, score, 1 - np.asarray(score, np.float64))
    return float(-np.log(likelihood.clip(1e-7)).mean()) if len(y) else None


def gini(y: np.ndarray, score: np.ndarray) -> float | None:
    """Normalised: 1 where the scores order the amounts perfectly, and 0 for a random order."""
    if not len(y) or not np.ptp(y):
        return None
    centred = y - np.mean(y)
    return float(centred @ _ranks(score) / (centred @ _ranks(y)))


def _ranks(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2


def total_ratio(y: np.ndarray, score: np.ndarray) -> float | None:
    """The predicted total over the true one."""
    return float(score.sum() / y.sum()) if y.sum() > 0 else None
