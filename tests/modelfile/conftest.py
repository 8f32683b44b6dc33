import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pspunn

QUICK = {
    "ProductUnitClassifier": {"max_hidden": 2},
    "ProductUnitRegressor": {"max_hidden": 2},
    "FormulaRegressor": {
        "equation": "k * größe^p",
        "bounds": {"p": (0, None)},
        "per": {"colour": ["k"]},
    },
    "PSPUNNClassifier": {"max_hidden": 4, "max_iter": 4, "k": 0, "backend": "numpy"},
    "PSPUNNRegressor": {"max_hidden": 4, "max_iter": 4, "k": 0, "backend": "numpy"},
    "EPUNNClassifier": {"population_size": 20, "max_iter": 20},
    "CascadeCorrelationClassifier": {"max_hidden": 2, "max_epochs": 15},
    "PSOMLPClassifier": {"n_hidden": 3, "max_iter": 4},
}


@pytest.fixture(scope="session")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "größe": rng.uniform(1, 5, 60),
            "shift": np.where(np.arange(60) % 9, rng.normal(size=60), np.nan),
            "colour": rng.choice(np.array(["red", 'a "b"\n', None], dtype=object), 60),
        }
    )
    return X, (X["größe"] ** 2 + 3 * (X.colour == "red") + rng.normal(size=60)).rename("yield")


@pytest.fixture(scope="session")
def fitted(table):
    """Return a small fitted model of each estimator, by its name. Do not change them."""
    X, y = table
    labels = pd.qcut(y, 3, labels=["low", "mid", "high"]).astype(str)
    return {
        name: getattr(pspunn, name)(random_state=0, **parameters).fit(
            X, y if name.endswith("Regressor") else labels
        )
        for name, parameters in QUICK.items()
    }


@pytest.fixture(scope="session")
def version_1():
    return Path(__file__).parents[1] / "fixtures" / "version-1"


@pytest.fixture
def model_file(version_1, tmp_path):
    return Path(shutil.copy(version_1 / "PSPUNNClassifier.json", tmp_path / "model.json"))
