"""One HTML page with no scripts and nothing to fetch."""

from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files

from suffice.bench.pages import Page
from suffice.bench.plots import svg_figures
from suffice.bench.scaling import Comparison
from suffice.errors import needs_extra

with needs_extra("report"):
    from jinja2 import Template


def html_report(pages: Sequence[Page]) -> str:
    drawn = (svg_figures(p.figures) if isinstance(p.figures, Comparison) else {} for p in pages)
    plots = [{key: b64encode(svg).decode() for key, svg in each.items()} for each in drawn]
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = Template(source, autoescape=True, trim_blocks=True)
    return str(template.render(sections=pages, plots=plots))
