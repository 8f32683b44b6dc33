import re
import shutil
import subprocess

import pandas as pd
import pytest

from pspunn.report.document import Picture, ReportTable
from pspunn.report.drawing import add_legend
from pspunn.report.style import new_figure
from pspunn.report.typesetting import table_latex
from pspunn.runner import write_report
from pspunn.study.report.folder import save_report

ODD_NAMES = ["_hidden", "$x^$", "=1+1", "a|b <i>", r"[1] \bad{ % & # ~", "../up"]


def table(name, cell="1"):
    return ReportTable(name, "Title", pd.DataFrame({"Column": [cell]}))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_report_links_to_all_of_its_files_and_to_no_other(make_results, tmp_path):
    printed = write_report(make_results(methods=["pspunn", *ODD_NAMES]), tmp_path)
    report = (tmp_path / "report.md").read_text("utf-8")
    page = (tmp_path / "report.html").read_text("utf-8")
    written = contents(tmp_path).keys() - {"report.md", "report.html", ".report.sha256"}
    linked = set(re.findall(r'href="([^#].*?)"', page))
    assert linked == {name for name in written if not name.endswith((".md", ".png"))}
    assert set(re.findall(r"\]\(([^#]\S+?)\)", report)) <= written
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r' id="(.*?)"', page))
    assert page.count(">LaTeX</a>") == len(list(tmp_path.glob("tables/*.md")))
    assert page.count("<img") == len(list(tmp_path.glob("figures/*.png")))
    assert (tmp_path / "figures/scores.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "figures/curves.pdf").read_bytes().startswith(b"%PDF")
    assert "| Seed | 5 |" in report
    assert r"| a\|b \<i\> |" in report
    assert "'=1+1" in pd.read_csv(tmp_path / "tables/headline.csv")["method"].tolist()
    assert [each.name for each in printed] == ["headline", "scores-classification"]


def test_a_report_survives_every_fit_failing(make_results, tmp_path):
    results = make_results(
        [*"vwxyz", "regression"],
        ["pspunn", "pso-fhmax", "cascade", "a"],
        change=lambda _: {"error": "Boom\nand more"},
        sections=["paper", "claims"],
    )
    write_report(results, tmp_path)
    report = (tmp_path / "report.md").read_text("utf-8")
    assert re.findall(r"^## (.*)", report, re.MULTILINE)[0] == "Failed or missing runs"
    assert "Only 0 of 69 runs finished" in report
    assert not re.search(r"\bnan\b", report)


def test_a_rerun_removes_only_our_own_stale_files(tmp_path):
    save_report(
        [table("old"), table("both"), Picture("old", "", lambda: new_figure()[0])], tmp_path
    )
    (tmp_path / "tables/mine.csv").write_text("mine")
    (tmp_path / "tables/old.tex").write_text("edited")
    save_report([table("both", "2")], tmp_path)
    left = {path.name for path in (tmp_path / "tables").iterdir()}
    assert left == {"both.md", "both.csv", "both.tex", "mine.csv", "old.tex"}
    assert not list((tmp_path / "figures").iterdir())
    assert (tmp_path / "tables/both.csv").read_text() == "Column\n2\n"


def test_a_users_file_with_one_of_our_names_is_kept(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    with pytest.warns(UserWarning, match="is kept as report.kept-"):
        save_report(["ours"], tmp_path)
    assert [path.read_text() for path in tmp_path.glob("report.kept-*.md")] == ["mine"]
    assert (tmp_path / "report.md").read_text() == "ours\n"


def test_a_failure_while_drawing_leaves_the_last_report_whole(tmp_path):
    save_report([table("a")], tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ZeroDivisionError):
        save_report([table("a", "2"), Picture("b", "", lambda: 1 / 0)], tmp_path)
    assert contents(tmp_path) == before


def test_a_legend_keeps_every_name():
    figure, _ = new_figure()
    add_legend(figure, [(name, {}) for name in ODD_NAMES])
    shown = [each.get_text().strip().replace(r"\$", "$") for each in figure.legends[0].texts]
    assert shown == ODD_NAMES


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_compile(make_parts, tmp_path):
    parts = make_parts([*ODD_NAMES, "regression"], ["pspunn", *ODD_NAMES], sections=["paper"])
    tables = [table_latex(part) for part in parts.values() if isinstance(part, ReportTable)]
    assert not any("resizebox" in each for each in tables)
    wide = pd.DataFrame({f"Method number {i}": ["97.3† / 12.7"] * 4 for i in range(12)})
    wide.insert(0, "Data set", ["Iris", "Wine", "New-thyroid", "Mammographic-mass"])
    column = table_latex(ReportTable("wide", "Wide", wide, bold=[(0, 1), (2, 5)]))
    assert column.count("97.3") == 48
    assert "table*" not in column
    long = table_latex(ReportTable("long", "Long", pd.concat([wide] * 20)))
    assert "longtable" in long
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    narrow = [r"\clearpage\typeout{NARROW}\columnwidth=240pt\hsize=240pt", column]
    source = "\n".join([preamble, *tables, long, *narrow, r"\end{document}"])
    (tmp_path / "all.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]
    assert b"Overfull" not in done.stdout.partition(b"NARROW")[2]
