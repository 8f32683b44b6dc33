"""Write the example tables. They are synthetic: README.md in this folder gives their laws."""

from pathlib import Path

import numpy as np
import pandas as pd

YOUNGS_MODULUS_GPA = {"aluminium": 70, "steel": 200}


def beams(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return rectangular cantilevers, each with the deflection of its loaded end."""
    table = pd.DataFrame(
        {
            "id": [f"B{number:03}" for number in range(1, n_rows + 1)],
            "material": rng.choice(list(YOUNGS_MODULUS_GPA), n_rows),
            "load": rng.integers(100, 900, n_rows),
            "length": rng.uniform(0.5, 1.2, n_rows).round(2),
            "width": rng.integers(20, 60, n_rows),
            "height": rng.integers(30, 60, n_rows),
            "temperature": rng.uniform(15, 28, n_rows).round(1),
        }
    )
    stiffness = table["material"].map(YOUNGS_MODULUS_GPA) * table["width"] * table["height"] ** 3
    deflection = 4e6 * table["load"] * table["length"] ** 3 / stiffness
    table["deflection"] = (deflection * rng.lognormal(0, 0.01, n_rows)).round(3)
    table.loc[[3, 41], "temperature"] = np.nan
    return table


def pipes(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return flows through pipes, each laminar or turbulent by its Reynolds number."""
    table = pd.DataFrame(
        {
            "speed": rng.lognormal(-0.5, 0.7, n_rows).round(2),
            "diameter": rng.integers(10, 80, n_rows),
            "viscosity": rng.lognormal(2.2, 0.7, n_rows).round(1),
            "pipe": rng.choice(["copper", "plastic", "steel"], n_rows),
        }
    )
    reynolds = 1000 * table["speed"] * table["diameter"] / table["viscosity"]
    turbulent = reynolds * rng.lognormal(0, 0.15, n_rows) > 2300
    table["flow"] = np.where(turbulent, "turbulent", "laminar")
    table.loc[7, "pipe"] = None
    return table


def enzyme(rng: np.random.Generator) -> pd.DataFrame:
    """Return an enzyme's rate at six concentrations, twice each, with and without an inhibitor."""
    conc, inhibitor = np.tile(np.repeat([1, 2, 5, 10, 20, 50], 2), 2), np.repeat(["no", "yes"], 12)
    rate = 100 * conc / (np.where(inhibitor == "yes", 12, 4) + conc) + rng.normal(0, 2, 24)
    return pd.DataFrame({"conc": conc, "inhibitor": inhibitor, "rate": rate.round(1)})


if __name__ == "__main__":
    folder, generator = Path(__file__).parent, np.random.default_rng(0)
    all_beams = beams(123, generator)
    all_beams[:120].to_csv(folder / "beams.csv", index=False)
    all_beams[120:].drop(columns="deflection").to_csv(folder / "new-beams.csv", index=False)
    pipes(200, generator).to_csv(folder / "pipes.csv", index=False)
    enzyme(generator).to_csv(folder / "enzyme.csv", index=False)
    readings = {"tube": list("ABC"), "inhibitor": ["no", "yes", "no"], "rate": [40, 40, 120]}
    pd.DataFrame(readings).to_csv(folder / "readings.csv", index=False)
