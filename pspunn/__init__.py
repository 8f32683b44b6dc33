"""Product-unit neural networks that learn their own structure.

The names in ``__all__`` are the public interface. Every submodule is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pspunn.data.training import read_table
    from pspunn.errors import InputError
    from pspunn.estimators.cascade import CascadeCorrelationClassifier
    from pspunn.estimators.epunn import EPUNNClassifier
    from pspunn.estimators.formula_regressor import FormulaRegressor
    from pspunn.estimators.product_unit import ProductUnitClassifier, ProductUnitRegressor
    from pspunn.estimators.pso_mlp import PSOMLPClassifier
    from pspunn.estimators.pspunn import PSPUNNClassifier, PSPUNNRegressor
    from pspunn.modelfile import load_model, save_model
    from pspunn.runner import run_study
    from pspunn.study.saved import load_results

__version__ = "0.2.0"

__all__ = [
    "CascadeCorrelationClassifier",
    "EPUNNClassifier",
    "FormulaRegressor",
    "InputError",
    "PSOMLPClassifier",
    "PSPUNNClassifier",
    "PSPUNNRegressor",
    "ProductUnitClassifier",
    "ProductUnitRegressor",
    "load_model",
    "load_results",
    "read_table",
    "run_study",
    "save_model",
]

# Imported on first use, so that `pspunn --help` does not wait for scikit-learn and numba.
_MODULE_OF = {
    "CascadeCorrelationClassifier": "estimators.cascade",
    "EPUNNClassifier": "estimators.epunn",
    "FormulaRegressor": "estimators.formula_regressor",
    "InputError": "errors",
    "PSOMLPClassifier": "estimators.pso_mlp",
    "PSPUNNClassifier": "estimators.pspunn",
    "PSPUNNRegressor": "estimators.pspunn",
    "ProductUnitClassifier": "estimators.product_unit",
    "ProductUnitRegressor": "estimators.product_unit",
    "load_model": "modelfile",
    "load_results": "study.saved",
    "read_table": "data.training",
    "run_study": "runner",
    "save_model": "modelfile",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'pspunn' has no attribute {name!r}")
    return getattr(import_module(f"pspunn.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
