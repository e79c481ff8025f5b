"""scikit-learn and LightGBM on the public tables: untuned, one thread, one-hot categories."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from results import REGRESSION, RIVAL, Result, table_file, target_of
from sklearn import ensemble, linear_model, pipeline, preprocessing
from threadpoolctl import threadpool_limits

SEED = 0
LEAST_PROBABILITY = 1e-15


def load(table: str) -> tuple[Any, Any, Any, Any]:
    """Training inputs and answers, then the test rows'. A "?" is a level like any other."""
    train, test = (
        pd.read_csv(table_file(table, part), keep_default_na=False) for part in ("train", "test")
    )
    train_y, test_y = (frame.pop(target_of(table)).to_numpy() for frame in (train, test))
    train_x = pd.get_dummies(train)
    test_x = pd.get_dummies(test).reindex(columns=train_x.columns, fill_value=0)
    return train_x.to_numpy(float), train_y, test_x.to_numpy(float), test_y


def make_models(regression: bool) -> dict[str, Any]:
    linear = (
        linear_model.LinearRegression()
        if regression
        else linear_model.LogisticRegression(max_iter=1000)
    )
    forest = ensemble.RandomForestRegressor if regression else ensemble.RandomForestClassifier
    import lightgbm  # Only here, so that the forest's benchmarks run without it.

    boosted = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
    return {
        "logistic or linear": pipeline.make_pipeline(preprocessing.StandardScaler(), linear),
        "random_forest": forest(n_estimators=100, random_state=SEED),
        RIVAL: boosted(reg_lambda=1, random_state=SEED, n_jobs=1, verbose=-1),
    }


def count_nodes(model: Any) -> int | None:
    """Splits and leaves."""
    if hasattr(model, "booster_"):
        return sum(2 * tree["num_leaves"] - 1 for tree in model.booster_.dump_model()["tree_info"])
    if hasattr(model, "estimators_"):
        return sum(int(tree.tree_.node_count) for tree in model.estimators_)
    return None


def score(model: Any, inputs: Any, answers: Any, regression: bool) -> dict[str, Any]:
    if regression:
        return {"rmse": float(np.sqrt(np.mean((model.predict(inputs) - answers) ** 2)))}
    probabilities = model.predict_proba(inputs)
    of_answer = (probabilities * (answers[:, None] == model.classes_)).sum(axis=1)
    return {
        "accuracy": float(np.mean(model.classes_[probabilities.argmax(axis=1)] == answers)),
        "log_loss": float(-np.log(np.maximum(of_answer, LEAST_PROBABILITY)).mean()),
    }


def fit_peers(table: str) -> Iterator[Result]:
    regression = table in REGRESSION
    train_x, train_y, test_x, test_y = load(table)
    for name, model in make_models(regression).items():
        with threadpool_limits(1):
            started = time.process_time()
            model.fit(train_x, train_y)
            seconds = time.process_time() - started
            figures = score(model, test_x, test_y, regression)
        yield Result(table, name, SEED, seconds, nodes=count_nodes(model), **figures)
