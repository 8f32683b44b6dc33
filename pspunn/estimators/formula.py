"""What every product-unit estimator can say about its fitted network."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pspunn.estimators.base import model_of
from pspunn.export.folding import fold
from pspunn.export.formats import exporter
from pspunn.export.plain import exponent_table
from pspunn.export.symbolic import to_sympy
from pspunn.model.arrays import Floats
from pspunn.model.fitted import Label


class FormulaMixin:
    """For a `TableEstimator` whose network is a `ProductNetwork`."""

    @property
    def input_names_(self) -> NDArray[np.object_]:
        """The name of each input, such as ``mass`` or ``colour = red``, and then of each factor."""
        return np.array(exponent_table(model_of(self))[0], dtype=object)

    @property
    def exponents_(self) -> Floats:
        """The exponent of each of `input_names_` in each unit, with a row for each unit."""
        return exponent_table(model_of(self))[1]

    @property
    def output_weights_(self) -> Floats:
        """The coefficients in `formula`, of shape (n_hidden, n_classes) or (n_hidden,)."""
        model = model_of(self)
        coefficients = [unit.coefficients for unit in fold(model).units]
        weights = np.reshape(coefficients, model.network.weights.shape)
        return weights if model.labels else weights[:, 0]

    @property
    def intercept_(self) -> Floats | float:
        """The constants in `formula`, of shape (n_classes,), or a regressor's one constant."""
        model = model_of(self)
        constants = fold(model).constants
        return np.array(constants) if model.labels else constants[0]

    def formula(self, format: str = "text", *, probability: Label | None = None) -> str:
        """Write the model as a formula in the columns' own names and units, or as source code.

        Parameters
        ----------
        format : {"text", "latex", "python", "c", "sql", "excel"}, default="text"
            Text and LaTeX keep as many digits as it takes to reproduce the model. The others take
            raw inputs, and give the same results as `predict`. SQL is one expression over the
            columns' names. Excel's is one formula for row 2 of a sheet with the columns from A on.
        probability : label, optional
            Have SQL or Excel give this class's probability, and not the predicted label.

        Returns
        -------
        str
            Such as ``period = 6.283 * a^(3/2) / b^(1/2)``.
        """
        return exporter(format, probability)(model_of(self))

    def to_sympy(self) -> Any:
        """Return the formula in SymPy, with all its digits and without clipping or caps.

        A number column's symbol has its name. One for a category or a gap, such as
        ``[colour = red]`` or ``[mass is missing]``, stands for 0 or 1.

        Returns
        -------
        sympy.Expr or dict
            A regressor's prediction, or a classifier's score for each label.
        """
        model = model_of(self)
        expressions = to_sympy(model)
        return dict(zip(model.labels, expressions, strict=True)) if model.labels else expressions[0]
