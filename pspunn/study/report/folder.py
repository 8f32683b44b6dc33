"""Putting a report in its folder: our stale files go, and the user's files stay."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from pspunn.files import replacing, write_text
from pspunn.report import document
from pspunn.report.page import page_html
from pspunn.report.style import DOTS_PER_INCH, figure_bytes
from pspunn.report.typesetting import table_latex

# A file is ours if this lists its checksum and name, in the format of sha256sum.
_MANIFEST = ".report.sha256"
_SUBFOLDERS = ("tables", "figures")


def save_report(parts: Sequence[document.Part], folder: Path) -> None:
    """Write report.md, report.html, tables/ and figures/, once all is drawn."""
    _replace_files(_render(parts), folder)


def _render(parts: Sequence[document.Part]) -> dict[str, bytes]:
    files = {}
    for part in parts:
        if isinstance(part, document.ReportTable):
            files[f"tables/{part.name}.md"] = document.table_markdown(part).encode()
            files[f"tables/{part.name}.csv"] = document.table_csv(part).encode()
            files[f"tables/{part.name}.tex"] = table_latex(part).encode()
        elif isinstance(part, document.Picture):
            figure = part.draw()
            # Lay it out once, and not again for each format. Text is wider at a higher resolution.
            figure.set_dpi(DOTS_PER_INCH)
            if layout := figure.get_layout_engine():
                layout.execute(figure)
            figure.set_layout_engine(None)
            for ending in ("png", "pdf"):
                files[f"figures/{part.name}.{ending}"] = figure_bytes(figure, ending)
            if part.numbers is not None:
                files[f"figures/{part.name}.csv"] = document.frame_csv(part.numbers).encode()
    files["report.md"] = document.report_markdown(parts).encode()
    page = page_html(parts, lambda picture: files[f"figures/{picture.name}.png"], linked=True)
    files["report.html"] = page.encode()
    return files


def _entry(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}\n"


def _replace_files(files: Mapping[str, bytes], folder: Path) -> None:
    for subfolder in _SUBFOLDERS:
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    manifest = folder / _MANIFEST
    listed = manifest.read_text("utf-8", "replace").splitlines() if manifest.exists() else []
    fresh = [_entry(name, content) for name, content in sorted(files.items())]
    ours = {*(f"{line}\n" for line in listed), *fresh}
    # Listed before they are written, so that the next report knows them even if this one is cut.
    write_text(manifest, "".join(sorted(ours)))

    for name, content in files.items():
        path = folder / name
        if path.is_file() and (entry := _entry(name, path.read_bytes())) not in ours:
            kept = path.replace(path.with_stem(f"{path.stem}.kept-{entry[:8]}"))
            warnings.warn(
                f"{path} was not as pspunn wrote it, so it is kept as {kept.name}.", stacklevel=1
            )
        with replacing(path) as stream:
            stream.write(content)

    stale = {line.partition("  ")[2] for line in listed} - files.keys()
    for subfolder in _SUBFOLDERS:
        for path in (folder / subfolder).iterdir():
            name = f"{subfolder}/{path.name}"
            if name in stale and path.is_file() and _entry(name, path.read_bytes()) in ours:
                path.unlink()
    write_text(manifest, "".join(fresh))
