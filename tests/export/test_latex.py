import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from pspunn import FormulaRegressor, ProductUnitRegressor
from pspunn.estimators.base import model_of
from pspunn.export.mathml import to_html
from tests.export.cases import fitted, formula_cases, random_formula


def test_a_formula_is_set_by_name_and_by_value_above_its_constants():
    frame = pd.DataFrame({"a_1": [1.0, 5], "λ": [4.0, 1]})
    lines = fitted("k * sqrt(a_1) / (λ + c2)", frame, k=2.5e-6, c2=3).formula("latex").split("\n")
    root, below = r"\sqrt{\textit{a\_1}}", r"\textit{\ensuremath{\lambda}}"
    assert lines[2:4] == [
        rf"  \textit{{y}} &= \frac{{k \cdot {root}}}{{{below} + c_{{2}}}} \\",
        rf"   &= \frac{{2.5 \times 10^{{-6}} \cdot {root}}}{{{below} + 3}}",
    ]
    assert lines[-4:-2] == [r"  $k$ & $2.5 \times 10^{-6}$ \\", r"  $c_{2}$ & $3$ \\"]


@pytest.fixture(scope="module")
def enzyme():
    frame = pd.DataFrame({"conc": [0.02, 0.06, 0.11, 0.22, 0.56, 1.1] * 2, "s": [*"%%%%%%______"]})
    rates = [50, 100, 130, 157, 181, 190, 45, 80, 100, 130, 140, 150]
    return FormulaRegressor("Vmax * conc / (Km + conc)", per={"s": "Vmax"}).fit(frame, rates)


def test_the_table_has_the_summarys_intervals_but_a_notebook_gets_no_table(enzyme):
    _, value, error, low, high, _ = enzyme.summary().iloc[-1]
    row = rf"$\textit{{Km}}$ & ${value:.4g}$ & ${error:.3g}$ & ${low:.3g}$ to ${high:.3g}$ \\"
    assert row in enzyme.formula("latex")
    assert "tabular" not in enzyme._repr_latex_()


def test_the_table_has_the_intervals_of_rounded_numbers_too():
    X, rng = pd.DataFrame({"a": np.linspace(1, 5, 20)}), np.random.default_rng(0)
    model = ProductUnitRegressor(random_state=0).fit(X, 2.7 * X.a**2 * rng.lognormal(0, 0.02, 20))
    row = model.summary().set_index("name").loc["exponent of a"]
    cells = rf"$\text{{exponent\ of\ a}}$ & $2$ & ${row.std_error:.3g}$ & ${row.low:.4g}$ to "
    assert cells in model.formula("latex")


def test_mathml_is_well_formed_and_no_unbreakable_piece_is_wide():
    frame = pd.DataFrame(np.arange(1.0, 17).reshape(2, 8)).add_prefix("column_")
    inside = " + ".join(f"1.234 * {name}^0.7 / ({name} + 2)" for name in frame)
    wide = fitted(f"exp(-({inside})^2) * sqrt({inside}) / max({inside}, 3) + 0.9^({inside})", frame)
    for model in [wide, *(random_formula(seed)[0] for seed in range(20))]:
        page = to_html(model_of(model)).replace("<wbr>", "").replace("&nbsp;", " ")
        pieces = ElementTree.fromstring(f"<div>{page}</div>").iter("math")
        assert max(len("".join("".join(piece.itertext()).split())) for piece in pieces) < 60


def test_odd_names_stay_distinct(odd_model, make_model):
    names = odd_model[1].columns
    models = [make_model(pd.DataFrame({name: [1, 2]}), 1, 1, 0, raw=True) for name in names]
    assert len({model.formula("latex") for model in models}) == len(names)


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="no pdflatex")
def test_it_compiles(odd_model, random_model, enzyme, tmp_path):
    kinds = [None, ["a%", "b_"], [1, 2, 3]]
    models = [odd_model[0], *(random_model(seed, kinds[seed % 3])[0] for seed in range(6))]
    models += [enzyme, *(model for model, _ in formula_cases(20))]
    document = [
        r"\documentclass{article}\usepackage{amsmath}\allowdisplaybreaks\begin{document}",
        *(model.formula("latex") for model in models),
        r"\end{document}",
    ]
    (tmp_path / "formulas.tex").write_text("\n\n".join(document), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "formulas.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1500:]
    assert "Missing character" not in (tmp_path / "formulas.log").read_text(errors="replace")
