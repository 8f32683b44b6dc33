"""Formulas in version 3, and the networks of version 2 that become formulas."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pspunn import InputError, load_model, save_model
from pspunn.errors import LimitWarning
from pspunn.estimators.base import keep_model, model_of
from tests.export.cases import fitted, random_formula

pytestmark = pytest.mark.filterwarnings("ignore:.*(far outside|A limit|no value)")

AB = pd.DataFrame({"a": [1.0, 2, 3, 5], "b": [4.0, 1, 2, 3]})


def test_any_formula_comes_back_bit_for_bit(tmp_path):
    for seed in range(20):
        model, frame = random_formula(seed)
        save_model(model, tmp_path / "model.json")
        again = load_model(tmp_path / "model.json")
        assert model_of(again).formula.trees == model_of(model).formula.trees
        np.testing.assert_array_equal(again.predict(frame), model.predict(frame))


def test_the_file_says_where_an_outlier_was_but_not_its_value(tmp_path):
    model = fitted("a", AB)
    keep_model(model, replace(model_of(model), outliers=((3, "b", 987654.0),)))
    save_model(model, tmp_path / "model.json")
    assert "987654" not in (tmp_path / "model.json").read_text()
    ((row, column, value),) = load_model(tmp_path / "model.json").gross_values_.to_numpy()
    assert (row, column, np.isnan(value)) == (3, "b", True)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ([["input", 2]], "not valid"),
        ([["number", 10**400]], "not valid|finite"),
        ([["sum", 0, 1]], "earlier nodes"),
        ([["sum", 0, -1]], "earlier nodes"),
        ([["call", "eval", 0]], "no function 'eval'"),
        ([["call", "max", 0]], "not valid"),
        ([["constant", "k", 1], ["constant", "k", 2]], "two values"),
        ([["constant", 1, 1]], "not valid"),
        ([["call", "exp", n] for n in range(200)], "levels in a formula"),
        ([["sum", n, n] for n in range(60)], "nodes in a formula"),
    ],
)
def test_a_faulty_formula_is_refused(tmp_path, more, message):
    save_model(fitted("a", AB), path := tmp_path / "model.json")
    fields = json.loads(path.read_text())
    fields["front"][0]["network"]["nodes"] += more
    path.write_text(json.dumps(fields))
    with pytest.raises(InputError, match=message):
        load_model(path)


def version_2_base(factor, x):
    """Compute a factor as the format's description of version 2 has it."""
    if factor["kind"] == "equals":
        return 1.0 + (x[:, factor["input"]] == factor["value"])
    if factor["kind"] in ("plain", "bend"):
        u = x[:, factor["input"]].clip(factor["low"], factor["high"])
        if factor["kind"] == "bend":
            u = {"max": np.maximum, "min": np.minimum}[factor["side"]](u, factor["threshold"])
        return (u + factor["shift"]) / factor["scale"]
    inner = factor["inner"]
    u = inner["coefficient"] * version_2_product([p.values() for p in inner["powers"]], x)
    u = np.clip(u, -inner["cap"], inner["cap"])
    if factor["kind"] in ("sin", "cos"):
        return getattr(np, factor["kind"])(u.clip(-1e8, 1e8) + factor["phase"])
    return {"one_plus": 1 + u, "exp": np.exp(u), "log": np.log(u.clip(1e-300))}[factor["kind"]]


def version_2_product(powers, x):
    bases = ((version_2_base(factor, x), p) for factor, p in powers)
    return np.prod([(base.clip(0) if p % 1 else base) ** p for base, p in bases], axis=0)


def random_factor(rng, depth):
    kind = rng.choice(
        ["plain", "bend", "equals", "one_plus", "exp", "log", "sin", "cos"][: 3 + 5 * depth]
    )
    if kind == "equals":
        return {"kind": kind, "input": 2, "value": 1.0}
    if kind in ("plain", "bend"):
        ends = {"low": rng.choice([-2.0, 0.4]), "high": 4.0, "shift": rng.choice([0.0, 3])}
        hinge = {"threshold": 1.5, "side": rng.choice(["max", "min"])} if kind == "bend" else {}
        return {"kind": kind, "input": int(rng.integers(2)), "scale": 1.7, **ends, **hinge}
    powers = [
        {"factor": random_factor(rng, 0), "exponent": p} for p in (1.0, rng.choice([-2, 0.5]))
    ]
    inner = {"coefficient": rng.normal(), "powers": powers, "cap": rng.choice([2.0, 50])}
    return {"kind": kind, "inner": inner, **({"phase": 0.3} if kind in ("sin", "cos") else {})}


@pytest.mark.parametrize("seed", range(25))
def test_every_kind_of_version_2_factor_predicts_as_its_format_says(version_1, tmp_path, seed):
    rng = np.random.default_rng(seed)
    fields = json.loads((version_1.with_name("version-2") / "wave.json").read_text())
    network = fields["front"][fields["selected"]]["network"]
    factors, exponents = [random_factor(rng, 1) for _ in range(3)], [1.0, 0.7, rng.choice([2.0, 3])]
    network |= {"factors": factors, "exponents": [[0.5, 0, 0, 0, *exponents]], "floor": 0.5}
    network["log_caps"] = [1.0]
    (tmp_path / "old.json").write_text(json.dumps(fields))
    frame = pd.DataFrame({"a": rng.uniform(0.01, 6, 99), "b": rng.uniform(-4, 6, 99)})
    frame["kind"] = rng.choice(["x", "y"], 99)
    x = np.column_stack([frame["a"], frame["b"], frame["kind"] == "x"]).astype(float)
    with np.errstate(all="ignore"):
        unit = version_2_product(zip(factors, exponents, strict=True), x)
    unit *= (x[:, 0] / network["scale"][0]) ** 0.5 / np.exp(network["log_shifts"][0])
    expected = np.maximum(1 + network["weights"][0][0] * unit.clip(-np.e, np.e), 0.5)
    predictions = load_model(tmp_path / "old.json").predict(frame)
    np.testing.assert_allclose(predictions, expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["relative", "wave", "poisson", "bends", "swarm"])
def test_a_version_2_file_saved_again_loses_nothing(version_1, tmp_path, name):
    folder = version_1.with_name("version-2")
    frame = pd.DataFrame(json.loads((folder / "expected.json").read_text())["rows"])
    old = load_model(folder / f"{name}.json")
    save_model(old, tmp_path / "new.json")
    new = load_model(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_text())["version"] == 3
    assert new.formula() == old.formula()
    method = "predict_proba" if name == "bends" else "predict_interval"
    np.testing.assert_array_equal(getattr(new, method)(frame), getattr(old, method)(frame))


@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_a_version_2_file_keeps_its_summary_and_its_intervals_far_from_the_data(version_1):
    """The expected values are those of the release that wrote the file."""
    model = load_model(version_1.with_name("version-2") / "wave.json")
    far = pd.DataFrame({"a": [12.0, 0.05], "b": [1.0, 5.0], "kind": "x"})
    np.testing.assert_allclose(
        model.predict_interval(far),
        [[11.89055714486, 11.93217572956], [0.94880982075, 0.99632526276]],
        rtol=1e-9,
    )
    np.testing.assert_allclose(
        model.summary()["low"],
        [0.99889621033, 0.99751361694, 1.99986304343, 0.99968018728, 0.99881563832],
        rtol=1e-9,
    )


def test_the_limits_of_a_version_2_file_are_printed_and_reported(version_1):
    model = load_model(version_1.with_name("version-2") / "wave.json")
    assert model.formula().startswith(
        "y = clip(a, 2.13e-7, 4987000) * sin(2 * clip(b, -5980002.998, 5980002.982)) + 1\n"
    )
    with pytest.warns(LimitWarning):
        assert model.predict(pd.DataFrame({"a": [-1.0], "b": 1.0, "kind": "x"})) == pytest.approx(1)
