import numpy as np
import pytest

from pspunn.formula.losses import LOSSES
from pspunn.learner.lasso.losses import CrossEntropy, RegressionLoss
from pspunn.learner.lasso.objective import Layer, Objective, Penalty


@pytest.fixture(params=["numbers", "ratios", "counts", "two classes", "four classes"])
def problem(request):
    """A penalised objective on 150 weighted rows, and a model of two units near its truth."""
    rng = np.random.default_rng(0)
    logs, row_weights = rng.normal(size=(3, 150)), rng.uniform(0.5, 1.5, 150)
    n_outputs = 4 if request.param == "four classes" else 1
    model = Layer(np.array([[0.4, -0.3, 0], [0, 0.2, 0.5]]), rng.normal(0, 0.6, (n_outputs, 3)))
    outputs = model.weights[:, :2] @ np.exp(model.exponents @ logs) + model.weights[:, 2:]
    if request.param == "numbers":
        loss = RegressionLoss(
            outputs[0] + rng.normal(0, 0.2, 150), row_weights, None, LOSSES["squared"]
        )
    elif request.param in ("ratios", "counts"):  # a power law, and one factor exp(u)
        model = Layer(model.exponents, model.weights * [0, 1, 1], n_linear=1)
        means = np.exp(model.exponents[0] @ logs + outputs[0] / 4 + 1)
        kind, y = ("poisson", rng.poisson(means))
        if request.param == "ratios":
            kind, y = "relative", means * rng.lognormal(0, 0.2, 150)
        loss = RegressionLoss.of(LOSSES[kind], y, row_weights, None)
    elif request.param == "two classes":
        loss = CrossEntropy((outputs[0] > rng.logistic(size=150)).astype(int), row_weights, None)
    else:
        loss = CrossEntropy(
            (outputs + rng.gumbel(size=(4, 150))).argmax(axis=0), row_weights, None, n_classes=4
        )
    return Objective(logs, loss, Penalty(0.2, 0.05, 1.0)), model
