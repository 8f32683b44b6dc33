import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
ODD = "<img src=x onerror=alert(1)>&"

# A frame has exactly the width asked for, which a headless window does not.
MEASURE = """<body><script>
const found = {};
for (const width of [360, 1200]) {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.width = width;
  frame.onload = () => {
    const page = frame.contentDocument, all = (what) => [...page.querySelectorAll(what)];
    const [base, power] = [...page.querySelector("msup").children].map(
      (part) => part.getBoundingClientRect());
    found[width] = {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      images: all("img").map((image) => image.naturalWidth > 0),
      raised: power.bottom < base.bottom,
      names: all(".markup:first-of-type mtext.name").map((name) => name.textContent),
      title: page.title,
    };
    document.title = JSON.stringify(found);
  };
  frame.src = "r.html";
}
</script>"""


@pytest.mark.usefixtures("remembered_fits")
@pytest.mark.slow
def test_the_report_of_two_classes_has_every_part(run):
    rng = np.random.default_rng(0)
    dose = rng.uniform(1, 9, 80).round(3)
    data = pd.DataFrame({"id": range(80), "dose": dose, "y": dose + rng.normal(size=80) > 3})
    command = "fit t.csv --target y --max-hidden 1 --folds 2 --details --report 'my report.html'"
    printed = run(command, data)
    page = unescape(Path("my report.html").read_text("utf-8"))
    for line in printed.out.splitlines():
        if line.startswith(("Product-unit learner", "Logistic regression")):
            assert all(f">{score}<" in page for score in line.split()[-4:])
    for part in (
        "<math",
        "catch 95%",
        r"\begin{align*}",
        f"from {dose.min()} to {dose.max()}",
        "Left out 'id'",
    ):
        assert part in page
    assert "probability of 'True' reaches a threshold" in page
    assert f"<pre>pspunn {command}</pre>" in page
    assert page.count("data:image/png") == 5  # effects, confusion, ROC, calibration, front
    assert not re.search(r"https?:|<script|<link", page)
    assert "two classes" in run("fit t.csv --target dose --positive true", status=1).err
    run(f"{command} --positive false")
    assert "probability of 'False' reaches" in unescape(Path("my report.html").read_text("utf-8"))


@pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="needs Chromium")
@pytest.mark.slow
def test_a_browser_shows_the_report_wide_and_narrow(run, tmp_path):
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 30))
    data = pd.DataFrame({"a": a, ODD: b, "</title>" * 9: 3 * a**2 / b})
    run("fit t.csv --target last --folds 2 --jobs 1 --report r.html", data)
    Path("measure.html").write_text(MEASURE)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # it will not start as root otherwise
    flags += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "measure.html").as_uri()]
    dom = subprocess.run([CHROMIUM, *flags], capture_output=True, text=True, timeout=120).stdout
    found = json.loads(unescape(re.search("<title>(.*?)</title>", dom)[1]))
    expected = {
        "overflow": 0,
        "images": [True] * 3,
        "raised": True,
        "names": ["</title>" * 9, "a", ODD],
        "title": "A formula for " + "</title>" * 9,
    }
    assert found == {"360": expected, "1200": expected}
