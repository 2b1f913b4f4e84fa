"""One HTML page with no scripts and nothing to fetch."""

from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files

from suffice._output import printable
from suffice.bench.analysis import Analysis
from suffice.bench.plots import svg_figures
from suffice.bench.tables import analysis_tables, overview
from suffice.errors import needs_extra

with needs_extra("report"):
    from jinja2 import Template


def html_report(analyses: Sequence[Analysis]) -> str:
    sections = [
        {
            "name": printable(analysis.name),
            "overview": overview(analysis),
            "tables": analysis_tables(analysis),
            "figures": {key: b64encode(svg).decode() for key, svg in svg_figures(analysis).items()},
        }
        for analysis in analyses
    ]
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page: str = Template(source, autoescape=True, trim_blocks=True).render(sections=sections)
    return page
