"""What every product-unit estimator can say about its fitted network."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_consistent_length, column_or_1d

from pspunn.arrays import Floats
from pspunn.estimators.base import as_floats, model_of
from pspunn.estimators.intervals import ConstantsMixin
from pspunn.export.formats import exporter
from pspunn.export.latex import to_latex
from pspunn.export.mathml import to_html
from pspunn.export.symbolic import to_sympy
from pspunn.export.terms import exponent_table, parts_of_terms
from pspunn.model.fitted import Label
from pspunn.model.uncertainty import checked_level

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FormulaMixin(ConstantsMixin):
    """For an estimator whose model has a formula."""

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
        weights = model.layer.weights.copy()
        return weights if model.labels else weights[:, 0]

    @property
    def intercept_(self) -> Floats | float:
        """The constants in `formula`, of shape (n_classes,), or a regressor's one constant."""
        model = model_of(self)
        intercepts = model.layer.intercepts
        return intercepts.copy() if model.labels else float(intercepts[0])

    @property
    def n_weights_(self) -> int:
        """The number of fitted constants in `formula`."""
        return len(model_of(self).formula.constants)

    def formula(
        self, format: str = "text", *, probability: Label | None = None, names: bool = False
    ) -> str:
        """Write the model as a formula in the columns' own names and units, or as source code.

        Parameters
        ----------
        format : {"text", "latex", "python", "c", "sql", "excel"}, default="text"
            Text and LaTeX keep as many digits as it takes to reproduce the model. The others take
            raw inputs, and give the same results as `predict`. SQL is one expression over the
            columns' names. Excel's is one formula for row 2 of a sheet with the columns from A on.
        probability : label, optional
            Have SQL or Excel give this class's probability, and not the predicted label.
        names : bool, default=False
            Have text or LaTeX show each constant's name, and not its value.

        Returns
        -------
        str
            Such as ``period = 6.283 * a^(3/2) / sqrt(b)``.
        """
        return exporter(format, probability, names)(model_of(self))

    def to_sympy(self, names: bool = False) -> Any:
        """Return the formula in SymPy, with all its digits.

        A number column's symbol has its name. One for a category or a gap, such as
        ``[colour = red]`` or ``[mass is missing]``, stands for 0 or 1.

        Parameters
        ----------
        names : bool, default=False
            Write each constant as a symbol with its name, and not as its value.

        Returns
        -------
        sympy.Expr or dict
            A regressor's prediction, or a classifier's score for each label.
        """
        model = model_of(self)
        expressions = to_sympy(model, names)
        return dict(zip(model.labels, expressions, strict=True)) if model.labels else expressions[0]

    def explain(self, X: ArrayLike) -> pd.DataFrame:
        """Split each row's prediction into the formula's terms.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        DataFrame
            A column for each term and one for the constant, which add up to the prediction. If the
            formula's limit changes any row, a last column says by how much. For two classes they
            add up to the second's score less the first's, and for more each class has its columns.
        """
        return parts_of_terms(model_of(self), self._checked(X))

    def plot_effects(
        self, X: ArrayLike, y: ArrayLike | None = None, level: float = 0.9
    ) -> "Figure":
        """Plot the prediction against each column in use, with the others at typical values.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows to show.
        y : array-like of shape (n_samples,), optional
            With it, a regressor draws each row as far from the curve as from its own prediction.
            Otherwise the rows are ticks along the axis.
        level : float, default=0.9
            Of a regressor's band, which is its prediction interval.

        Returns
        -------
        matplotlib Figure
            Made outside pyplot. Save it with ``figure.savefig("effects.png")``.
        """
        from pspunn.report.effects import effects_figure  # matplotlib is slow to import

        model, frame = model_of(self), self._checked(X)
        check_consistent_length(frame, y)
        target = None if y is None or model.labels else as_floats(column_or_1d(y), "y")
        return effects_figure(model, frame, target, checked_level(level))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """Show a notebook the typeset formula, above scikit-learn's own diagram."""
        bundle = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle and self.__sklearn_is_fitted__():
            bundle["text/html"] = to_html(self._model) + bundle["text/html"]
        return bundle

    def _repr_latex_(self) -> str | None:
        return to_latex(self._model, has_table=False) if self.__sklearn_is_fitted__() else None
