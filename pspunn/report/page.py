"""A report as one web page, which runs no script and loads nothing."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape

from pspunn.report.document import Heading, Part, Picture, ReportTable, holds_numbers
from pspunn.report.style import DOTS_PER_INCH, figure_bytes
from pspunn.text import one_line

_CSS_PIXELS_PER_INCH = 96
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
@media (max-width: 30rem) {
  .equation { font-size: 1rem }
  table { font-size: .75rem }
  th, td { padding: .2rem .3rem }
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


def page_html(parts: Sequence[PagePart], png_of: Callable[[Picture], bytes] = _drawn) -> str:
    """Return the page. Its first heading is its title."""
    title = next((part.title for part in parts if isinstance(part, Heading)), "Report")
    body = "\n".join(_part_html(part, png_of) for part in parts if part != "")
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


def _part_html(part: PagePart, png_of: Callable[[Picture], bytes]) -> str:
    match part:
        case Heading(title, level):
            return f"<h{level}>{_text(title)}</h{level}>"
        case ReportTable():
            return _table_html(part)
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
                f"<figcaption>{_text(caption)}</figcaption></figure>"
            )
        case Caution(text):
            return f'<p class="caution">{_text(text)}</p>'
        case Code(text):
            return "<pre>" + "\n".join(map(_text, text.split("\n"))) + "</pre>"
        case Markup(html):
            return f'<div class="markup">\n{html}\n</div>'
    return f"<p>{_text(part)}</p>"


def _table_html(table: ReportTable) -> str:
    rows = table.frame.to_numpy()
    kinds = [' class="number"' if holds_numbers(column) else "" for column in rows.T]

    def line(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(kinds, cells, strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{_text(cell)}</{tag}>' for kind, cell in pairs)}</tr>"

    body = "\n".join(line("td", row) for row in rows)
    grid = (
        f'<div class="wide" tabindex="0"><table>\n<thead>{line("th", table.frame.columns)}'
        f"</thead>\n<tbody>\n{body}\n</tbody></table></div>"
    ) + (f'<p class="note">{_text(table.note)}</p>' if table.note else "")
    if table.is_shown:
        return f'<figure><p class="title">{_text(table.title)}</p>\n{grid}</figure>'
    return f"<details><summary>{_text(table.title)}</summary>\n{grid}</details>"
