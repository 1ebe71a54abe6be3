"""Naive Bayes classifiers."""

from mlxp.naive_bayes._discrete import BernoulliNB, MultinomialNB
from mlxp.naive_bayes._gaussian import GaussianNB

__all__ = ["BernoulliNB", "GaussianNB", "MultinomialNB"]
