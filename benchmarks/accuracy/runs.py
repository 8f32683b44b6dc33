"""One fit of one method on one fold."""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neural_network, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import log_loss, r2_score
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks import laws
from benchmarks.accuracy.datasets import CLASSIFICATION, REGRESSION, Fold
from pspunn import ProductUnitClassifier, ProductUnitRegressor
from pspunn.arrays import Floats
from pspunn.model.encoding import Encoding

# Where R2 is the score, the learner is given the squared loss. AUTO has the default one.
OURS, AUTO, LINEAR, OPERON = "Product units", "Product units, auto", "Linear", "Operon"
_STANDARDISED = (LINEAR, "SVM", "MLP")
_NEEDS = {"FIGS": "imodels", OPERON: "pyoperon"}

Row = dict[str, Any]


def _figs(name: str, seed: int) -> Any:
    import imodels

    return getattr(imodels, name)(random_state=seed)


def _on_standard_target(regressor: Any) -> Any:
    return TransformedTargetRegressor(regressor, transformer=StandardScaler())


_MODELS: dict[str, dict[str, Callable[[int], Any]]] = {
    CLASSIFICATION: {
        OURS: lambda seed: ProductUnitClassifier(random_state=seed),
        LINEAR: lambda _: linear_model.LogisticRegression(),
        "SVM": lambda _: svm.SVC(),
        "MLP": lambda seed: neural_network.MLPClassifier(max_iter=500, random_state=seed),
        "Forest": lambda seed: ensemble.RandomForestClassifier(random_state=seed),
        "Boosting": lambda seed: ensemble.HistGradientBoostingClassifier(random_state=seed),
        "FIGS": lambda seed: _figs("FIGSClassifier", seed),
    },
    REGRESSION: {
        OURS: lambda seed: ProductUnitRegressor(loss="squared", random_state=seed),
        AUTO: lambda seed: ProductUnitRegressor(random_state=seed),
        LINEAR: lambda _: linear_model.LinearRegression(),
        "SVM": lambda _: _on_standard_target(svm.SVR()),
        "MLP": lambda seed: _on_standard_target(
            neural_network.MLPRegressor(max_iter=500, random_state=seed)
        ),
        "Forest": lambda seed: ensemble.RandomForestRegressor(random_state=seed),
        "Boosting": lambda seed: ensemble.HistGradientBoostingRegressor(random_state=seed),
        "FIGS": lambda seed: _figs("FIGSRegressor", seed),
    },
}


def missing_methods() -> list[str]:
    """Return the rivals whose packages are not installed."""
    return [method for method, package in _NEEDS.items() if find_spec(package) is None]


def methods(task: str) -> list[str]:
    """Return the methods that can run on `task` here."""
    known = [*_MODELS[task], *([OPERON] if task == REGRESSION else [])]
    return [method for method in known if method not in missing_methods()]


def encoded(fold: Fold) -> tuple[Floats, Floats]:
    """Return the training and test inputs as the learner sees them: one-hot, with gaps filled."""
    encoding = Encoding.fit(fold.X_train, [str(name) for name in fold.X_train])
    train, test = (encoding.expand(encoding.read(X)) for X in (fold.X_train, fold.X_test))
    return train, test


def score(fold: Fold, predictions: Any) -> float:
    """Return the accuracy, or R2, times 100. An undefined prediction counts as the mean."""
    if fold.task == REGRESSION:
        predictions = np.where(np.isnan(predictions), fold.y_train.mean(), predictions)
        return 100 * r2_score(fold.y_test, predictions)
    return 100 * float(np.mean(predictions == fold.y_test))


@cache
def warm_up() -> None:
    """Load the compiled solver, so that no fit is charged for that."""
    X, y = laws.sample("Ohm", 0)
    ProductUnitRegressor(max_hidden=1, random_state=0).fit(X, y)


def run(method: str, fold: Fold) -> Row:
    """Fit and test `method`. A rival that fails gets a row with the error and no score."""
    warm_up()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        try:
            measures = _run_operon(fold) if method == OPERON else _run_estimator(method, fold)
        except (ValueError, subprocess.CalledProcessError) as error:
            if method in (OURS, AUTO):
                raise
            measures = {"failure": type(error).__name__}
    return {**fold.key, "method": method, **measures}


def run_law(name: str, seed: int) -> Row:
    """Fit one sample of a law."""
    warm_up()
    model = ProductUnitRegressor(random_state=seed)
    seconds = timed_fit(model, *laws.sample(name, seed))
    return {
        "law": name,
        "seed": seed,
        "recovered": (is_recovered := laws.is_recovered(name, model.exponents_)),
        "extrapolates": is_recovered and model.extrapolates_,
        "seconds": seconds,
        "formula": " ".join(model.formula().split("\n\n")[0].split()),
    }


def timed_fit(model: Any, X: Any, y: Any) -> float:
    """Fit `model`, and return the CPU seconds that it took."""
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def _run_estimator(method: str, fold: Fold) -> Row:
    train, test = (fold.X_train, fold.X_test) if method in (OURS, AUTO) else encoded(fold)
    if method in _STANDARDISED:
        scaler = StandardScaler().fit(train)
        train, test = scaler.transform(train), scaler.transform(test)
    model = _MODELS[fold.task][method](fold.seed)
    row = {"seconds": timed_fit(model, train, fold.y_train)}
    row |= {"score": score(fold, model.predict(test)), **_sizes(method, model)}
    if fold.task == CLASSIFICATION and hasattr(model, "predict_proba"):
        seen = np.isin(fold.y_test, fold.y_train)
        chances = model.predict_proba(test)[seen]
        row["log_loss"] = log_loss(fold.y_test[seen], chances, labels=np.unique(fold.y_train))
    return row


def _sizes(method: str, model: Any) -> Row:
    """Count the fitted numbers in a model. A tree has one for each split and each leaf."""
    model = getattr(model, "regressor_", model)
    if method in (OURS, AUTO):
        exponents = model.front_["n_exponents"][model.front_["selected"]].item()
        weights = np.count_nonzero(model.output_weights_)
        size = exponents + weights + np.count_nonzero(model.intercept_)
        return {"units": model.n_hidden_, "exponents": exponents, "weights": weights, "size": size}
    if method == LINEAR:
        return {"size": model.coef_.size + np.size(model.intercept_)}
    if method == "SVM":
        return {"size": model.support_vectors_.size + model.dual_coef_.size}
    if method == "MLP":
        return {"size": sum(layer.size for layer in model.coefs_ + model.intercepts_)}
    if method == "Forest":
        return {"size": sum(tree.tree_.node_count for tree in model.estimators_)}
    if method == "Boosting":  # scikit-learn has no public view of these trees
        return {"size": sum(len(tree.nodes) for trees in model._predictors for tree in trees)}
    return {"size": 2 * model.complexity_ + len(model.trees_)}


def _run_operon(fold: Fold) -> Row:
    train, test = encoded(fold)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/data.npz", X_train=train, y_train=fold.y_train, X_test=test)
        script = Path(__file__).with_name("operon.py")
        subprocess.run([sys.executable, "-P", script, folder, str(fold.seed)], check=True)
        with np.load(f"{folder}/result.npz") as result:
            return {
                "seconds": float(result["seconds"]),
                "score": score(fold, result["predictions"]),
                "size": int(result["size"]),
            }
