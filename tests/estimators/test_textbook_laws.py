"""Laws on their real scales. A case that names a step of the search is lost without it."""

import pytest

from benchmarks.textbook import DESIGNS, run

RELATIVE, EVEN, FEW = DESIGNS


@pytest.mark.parametrize(
    ("law", "design", "seed"),
    [
        pytest.param("Eyring", RELATIVE, 1, id="regression on the logarithm"),
        pytest.param("Butler-Volmer", RELATIVE, 1, id="regression on exponentials"),
        pytest.param("Haldane", RELATIVE, 1, id="regression on the inverse"),
        pytest.param("Sound level", RELATIVE, 1, id="small exponents become a logarithm"),
        pytest.param("Carreau", RELATIVE, 1, id="knee with a free power"),
        pytest.param("Gompertz", EVEN, 1, id="exponential of an exponential"),
        pytest.param("Shannon", RELATIVE, 1, id="logarithm of a sum"),
        pytest.param("Planck", RELATIVE, 1, id="pole that hides a power"),
        pytest.param("Sutherland", FEW, 1, id="full fit of a tight shape"),
        pytest.param("Projectile range", EVEN, 1, id="cost of a column that recurs"),
        pytest.param("Resonance", EVEN, 1, id="short arc"),
        pytest.param("Arrhenius", EVEN, 1, id="small miss of the outer rows"),
        ("Logistic growth", RELATIVE, 2),
    ],
)
def test_a_law_is_found_and_holds_beyond_the_data(law, design, seed):
    fit = run(law, design, seed)
    assert (fit["called_a_law"], fit["holds"]) == (True, True), fit["formula"]


@pytest.mark.parametrize("law", ["Lorentz", "Lennard-Jones"], ids=["vague forecasts", "odd nest"])
def test_a_formula_that_fails_beyond_the_data_is_no_law(law):
    fit = run(law, FEW, 1)
    assert (fit["called_a_law"], fit["holds"]) == (False, False), fit["formula"]
