"""The paper's four data sets. sets/README.md says how each differs from UCI's file."""

import hashlib
import io
from dataclasses import dataclass
from importlib import resources

import pandas as pd

from pspunn.errors import InputError, suggestion


@dataclass(frozen=True)
class EmbeddedSet:
    """A CSV file in the package, with the class in its last column."""

    label: str
    uci_id: int
    credit: str
    sha256: str


EMBEDDED = {
    "iris": EmbeddedSet(
        "Iris",
        53,
        "R. A. Fisher (1936), doi:10.24432/C56C76",
        "91eb642c3adbc7bad8e99c930c11fa3a5cc8a07262c7a753b4e6ecf405f2e05e",
    ),
    "wine": EmbeddedSet(
        "Wine",
        109,
        "S. Aeberhard and M. Forina (1992), doi:10.24432/C5PC7J",
        "dce7909a48bdfefacba9687643542d4523f8f1ca468c37c4af0902ff4527613d",
    ),
    "new-thyroid": EmbeddedSet(
        "New-thyroid",
        102,
        "D. Coomans, donated by S. Aeberhard (1992), doi:10.24432/C5D010",
        "de6b287dc5935151f4d5e90b86c612a27722d5fcdda393663b57ed433385e533",
    ),
    "page-blocks": EmbeddedSet(
        "Page-blocks",
        78,
        "D. Malerba (1995), doi:10.24432/C5J590",
        "93b9a6dabd6915f8456f30777f636549580a73d3798dd2ceca3920233577cbc5",
    ),
}


def load_embedded(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return the features and the classes of the set called `name`, a key of `EMBEDDED`."""
    if name not in EMBEDDED:
        raise InputError(f"There is no embedded data set {name!r}. {suggestion(name, EMBEDDED)}")
    content = (resources.files("pspunn.data") / "sets" / f"{name}.csv").read_bytes()
    if hashlib.sha256(content).hexdigest() != EMBEDDED[name].sha256:
        raise InputError(f"The embedded copy of {name!r} fails its checksum. Reinstall pspunn.")
    table = pd.read_csv(io.BytesIO(content))
    return table.iloc[:, :-1].astype(float), table.iloc[:, -1]
