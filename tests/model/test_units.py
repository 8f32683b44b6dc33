import pytest

from pspunn import InputError
from pspunn.model.units import conversion_factor, dimension, spelt_out


@pytest.mark.parametrize(
    ("unit", "advice", "meant"),
    [
        ("Nm", "'N*m'", "J"),
        ("kNm", "'kN*m'", "J"),
        ("Pas", "'Pa*s'", "kg/m/s"),
        ("mPas", "'mPa*s'", "kg/m/s"),
        ("W/mK", "'W/(m*K)'", "kg*m/s^3/K"),
        ("J/kg K", "'J/(kg*K)'", "m^2/s^2/K"),
        ("ms^-1", "'m/s'", "km/h"),
        ("C", "'coulomb'", "A*s"),
    ],
)
def test_a_unit_with_two_readings_is_refused_with_a_spelling_that_works(unit, advice, meant):
    with pytest.raises(InputError, match="would be read as") as refusal:
        dimension(unit)
    assert advice in str(refusal.value)
    assert dimension(advice.strip("'")) == dimension(meant)


@pytest.mark.parametrize("unit", ["nm", "ms", "mK", "F/m", "lbs", "Ms", "N m", "delta_degC", "1"])
def test_a_unit_with_one_reading_is_taken(unit):
    assert spelt_out(unit)


def test_units_are_spelt_out_and_converted():
    assert spelt_out("kN/m^2") == "kilonewton / meter ** 2"
    assert conversion_factor("g", "kg") == pytest.approx(0.001)
    for pair in (("m", "kg"), ("$", "€"), ("°C", "K"), ("%", "ppm")):
        assert conversion_factor(*pair) is None
