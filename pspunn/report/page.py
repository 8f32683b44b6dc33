"""A report as one web page, which runs no script and loads nothing."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape

from pspunn.report.document import Bullets, Contents, Heading, Part, Picture, ReportTable
from pspunn.report.style import DOTS_PER_INCH, figure_bytes
from pspunn.report.typesetting import Column, panels
from pspunn.text import one_line

_CSS_PIXELS_PER_INCH = 96
_A4_LINE = 50.0  # in the ems that `panels` counts, with room for a wide font
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
  max-width: 58rem; margin: 0 auto; padding: 1rem 1rem 3rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.25 }
h2 { font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc }
figure { margin: 1.4rem 0; break-inside: avoid }
figcaption, .note { font-size: .9rem; color: #4a4a4a; margin: .4rem 0 }
.title { font-weight: 600; margin: .3rem 0 }
img { max-width: 100%; height: auto }
.wide, .markup > *, pre { overflow-x: auto }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums;
  overflow-wrap: normal }
th, td { padding: .25rem .6rem; text-align: left; vertical-align: top;
  border-bottom: 1px solid #e2e2e2 }
th { border-bottom-color: #555; vertical-align: bottom }
.number { text-align: right }
td.number { white-space: nowrap }
summary { cursor: pointer; margin: .8rem 0 }
pre { background: #f4f4f4; padding: .7rem; white-space: pre-wrap; font-size: .85rem }
.caution { border-left: 4px solid #d55e00; background: #fdf3ec; padding: .5rem .8rem }
.equation { font-size: 1.25rem; line-height: 2.2; padding: .4rem 0; margin: .3rem 0 }
.equation span { display: inline-block }
math { font-family: math, serif; white-space: pre }
mfrac { padding-block: .15em }
mfrac > * { padding-block: .12em }
.name { font-style: italic }
.wide + .wide { margin-top: .8rem }
.files { font-size: .8rem; font-weight: 400 }
li { margin: .35rem 0 }
@media print {
  body { font-size: 10pt; max-width: none; padding: 0 }
  h2, h3, .title { break-after: avoid }
  figure:has(tr:nth-child(25)) { break-inside: auto }
  tr { break-inside: avoid }
  .wide { overflow-x: visible }
  table { font-size: 8pt }
  th, td { padding: .15em .4em }
  td.number { white-space: normal }
  img { max-height: 230mm; object-fit: contain }
  figcaption, .note { font-size: 8.5pt }
  .files { display: none }
}
@media screen and (max-width: 30rem) {
  .equation { font-size: 1rem }
  table { font-size: .75rem }
  th, td { padding: .2rem .3rem }
  td.number { white-space: normal }
}
"""


@dataclass(frozen=True)
class Caution:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Code:
    """Text to copy, with its lines kept."""

    text: str


@dataclass(frozen=True)
class Markup:
    """HTML of our own making, such as a typeset formula, whose users' text is already escaped."""

    html: str


PagePart = Part | Caution | Code | Markup


def _drawn(picture: Picture) -> bytes:
    return figure_bytes(picture.draw(), "png")


def page_html(
    parts: Sequence[PagePart], png_of: Callable[[Picture], bytes] = _drawn, *, linked: bool = False
) -> str:
    """Return the page, `linked` to the files in tables/ and figures/ if they lie beside it.

    Its first heading is its title.
    """
    title = next((part.title for part in parts if isinstance(part, Heading)), "Report")
    body = "\n".join(_part_html(part, png_of, linked) for part in parts if part != "")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{_text(title)}</title>
<style>{_STYLE}</style>
</head>
<body>
<main>
{body}
</main>
</body>
</html>
"""


def _text(text: str) -> str:
    return escape(one_line(text))


def _files(part: ReportTable | Picture) -> str:
    if isinstance(part, ReportTable):
        folder, endings = "tables", {"CSV": "csv", "LaTeX": "tex"}
    else:
        folder, endings = "figures", {"PDF": "pdf"}
        if part.numbers is not None:
            endings["CSV"] = "csv"
    links = (f'<a href="{folder}/{_text(part.name)}.{e}">{kind}</a>' for kind, e in endings.items())
    return f' <span class="files">({", ".join(links)})</span>'


def _part_html(part: PagePart, png_of: Callable[[Picture], bytes], linked: bool) -> str:
    files = _files(part) if linked and isinstance(part, ReportTable | Picture) else ""
    match part:
        case Heading(title, level):
            anchor = f' id="{_text(part.anchor)}"' if linked else ""
            return f"<h{level}{anchor}>{_text(title)}</h{level}>"
        case Contents(headings):
            links = (f'<a href="#{_text(h.anchor)}">{_text(h.title)}</a>' for h in headings)
            return f"<nav>Contents: {' · '.join(links)}</nav>"
        case Bullets(items):
            lines = (
                f"<li><strong>{_text(lead)}</strong> {_text(rest)}</li>" for lead, rest in items
            )
            return "<ul>\n" + "\n".join(lines) + "\n</ul>"
        case ReportTable():
            return _table_html(part, files)
        case Picture(caption=caption):
            png = png_of(part)
            # A PNG file gives its width and its height in bytes 16 to 23.
            width, height = (
                int.from_bytes(png[at : at + 4]) * _CSS_PIXELS_PER_INCH // DOTS_PER_INCH
                for at in (16, 20)
            )
            return (
                f'<figure><img width="{width}" height="{height}" alt="{_text(caption)}" '
                f'src="data:image/png;base64,{b64encode(png).decode()}">\n'
                f"<figcaption>{_text(caption)}{files}</figcaption></figure>"
            )
        case Caution(text):
            return f'<p class="caution">{_text(text)}</p>'
        case Code(text):
            return "<pre>" + "\n".join(map(_text, text.split("\n"))) + "</pre>"
        case Markup(html):
            return f'<div class="markup">\n{html}\n</div>'
    return f"<p>{_text(part)}</p>"


def _table_html(table: ReportTable, files: str) -> str:
    grid = "\n".join(_panel_html(table, panel) for panel in panels(table, _A4_LINE))
    grid += f'<p class="note">{_text(table.note)}</p>' if table.note else ""
    if table.is_shown:
        return f'<figure><p class="title">{_text(table.title)}{files}</p>\n{grid}</figure>'
    return f"<details><summary>{_text(table.title)}{files}</summary>\n{grid}</details>"


def _panel_html(table: ReportTable, panel: Sequence[Column]) -> str:
    def line(tag: str, row: int, cells: Sequence[str]) -> str:
        html = ""
        for column in panel:
            cell = _text(cells[column.index])
            cell = f"<strong>{cell}</strong>" if (row, column.index) in table.bold else cell
            kind = ' class="number"' if column.is_numeric else ""
            html += f"<{tag}{kind}>{cell}</{tag}>"
        return f"<tr>{html}</tr>"

    body = "\n".join(line("td", *numbered) for numbered in enumerate(table.frame.to_numpy()))
    return (
        f'<div class="wide" tabindex="0"><table>\n<thead>{line("th", -1, table.frame.columns)}'
        f"</thead>\n<tbody>\n{body}\n</tbody></table></div>"
    )
