"""The methods that the command line and experiments know by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Method:
    """A named method.

    Attributes
    ----------
    label : str
        Its name in tables and figures.
    estimators : mapping
        For each task that it can do, the import path of its estimator.
    params : mapping
        Parameters that differ from the estimator's defaults.
    from_pspunn : callable, optional
        Takes PSPUNN's number of units and training accuracy on the same rows, and returns the
        parameters that the paper's protocol derives from them.
    open_points : tuple of str
        Its parameters that the paper leaves open, and that an experiment's readings vary.
    task_labels : mapping
        A more exact label, for a study whose data sets all have one task.
    """

    label: str
    estimators: Mapping[str, str]
    params: Mapping[str, Any] = field(default_factory=dict)
    from_pspunn: Callable[[int, float], Mapping[str, Any]] | None = None
    open_points: tuple[str, ...] = ()
    task_labels: Mapping[str, str] = field(default_factory=dict)


LEADER = "pspunn"  # the method that the others follow

_PSPUNN = {"classification": "pspunn.PSPUNNClassifier", "regression": "pspunn.PSPUNNRegressor"}

METHODS = {
    LEADER: Method("PSPUNN", _PSPUNN, open_points=("max_hidden", "error")),
    # With no size to trade it against, every form of the error ranks particles alike.
    "pso-fhmax": Method(
        "PSO-FHmax", _PSPUNN, {"learn_structure": False}, open_points=("max_hidden",)
    ),
    "pso-fhmin": Method(
        "PSO-FHmin",
        _PSPUNN,
        {"learn_structure": False},
        from_pspunn=lambda n_hidden, _: {"max_hidden": max(n_hidden, 1)},
    ),
    "cascade": Method(
        "Cascade-Correlation",
        {"classification": "pspunn.CascadeCorrelationClassifier"},
        from_pspunn=lambda _, accuracy: {"target_accuracy": accuracy},
        open_points=("scaling",),
    ),
    "epunn": Method("EPUNN", {"classification": "pspunn.EPUNNClassifier"}),
    "pso-mlp": Method("PSO-MLP", {"classification": "pspunn.PSOMLPClassifier"}),
    "product-unit": Method(
        "Product-unit learner",
        {
            "classification": "pspunn.ProductUnitClassifier",
            "regression": "pspunn.ProductUnitRegressor",
        },
    ),
}

# What any method should beat. Only studies take these: `pspunn fit` scores its own baselines.
REFERENCES = {
    "majority": Method(
        "Majority or mean",
        {
            "classification": "sklearn.dummy.DummyClassifier",
            "regression": "sklearn.dummy.DummyRegressor",
        },
        task_labels={"classification": "Majority class", "regression": "Mean"},
    ),
    "linear": Method(
        "Linear model",
        {
            "classification": "sklearn.linear_model.LogisticRegression",
            "regression": "sklearn.linear_model.Ridge",
        },
        {"max_iter": 1000},
        task_labels={"classification": "Logistic regression", "regression": "Ridge regression"},
    ),
}
STUDY_METHODS = METHODS | REFERENCES
# The paper's four, which an experiment's readings and a report's claims look up by name.
PAPER_METHODS = (LEADER, "pso-fhmax", "pso-fhmin", "cascade")


def depends_on(name: str) -> tuple[str, ...]:
    """Return the open points that change a method: its own, and PSPUNN's if it follows PSPUNN."""
    method = METHODS[name]
    return (*(METHODS[LEADER].open_points if method.from_pspunn else ()), *method.open_points)
