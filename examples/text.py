"""Classify text with LinearSVC: tell from a function's docstring which package it belongs to."""

import inspect

import numpy as np
import scipy.signal
import scipy.stats
import sklearn.metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from svm_ext import LinearSVC, SVMGridSearchCV

# The texts are already installed: the first paragraphs of these packages' docstrings.
texts, labels = [], []
for package in np, scipy.signal, scipy.stats, sklearn.metrics:
    docstrings = (inspect.getdoc(getattr(package, name)) for name in package.__all__)
    summaries = sorted({" ".join(docstring.split("\n\n")[:2]) for docstring in docstrings if docstring})
    texts += summaries
    labels += [package.__name__] * len(summaries)
train_texts, test_texts, y_train, y_test = train_test_split(texts, labels, stratify=labels, random_state=0)

pipeline = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC())
search = SVMGridSearchCV(pipeline, {"linearsvc__C": [0.1, 1, 10]}).fit(train_texts, y_train)
vectorizer, svm = search.best_estimator_
accuracy = search.score(test_texts, y_test)
print(f"{len(texts)} texts, {svm.n_features_in_} words, C={svm.C}")
print(f"accuracy {accuracy:.1%}, largest duality gap {svm.duality_gap_.max():.1e}\n")

# The L1 penalty keeps few words, so its weights can be read.
few_words = LinearSVC(penalty="l1").fit(vectorizer.transform(train_texts), y_train)
for name, weights in zip(few_words.classes_, few_words.coef_, strict=True):
    strongest = vectorizer.get_feature_names_out()[weights.argsort()[:-6:-1]]
    print(f"{name:16}{np.count_nonzero(weights):4} words, such as {', '.join(strongest)}")
