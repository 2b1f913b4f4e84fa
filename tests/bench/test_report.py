from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from suffice.bench.pages import analysis_page
from suffice.bench.report import html_report
from suffice.bench.terminal import print_page
from tests.bench.recordings import analysed, question

AWKWARD = "_<script>x</script> $\\frac{$ [/red] & \x1b[2J 模型"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward():
    arms = {f"{AWKWARD}/cot": "aaba", "m/direct": "abbb"}
    return analysis_page(analysed([question(**arms), question(**arms)], name=AWKWARD))


def test_names_stay_text_in_the_page_and_its_plots(awkward):
    page = Page(html_report([awkward]))
    assert "script" not in page.tags
    assert "<script>x</script> $\\frac{$" in page.text
    assert "upper bounds that need gold answers" in page.text
    assert len(page.links) == 6
    plots = []
    for link in page.links:
        kind, _, data = link.partition(",")
        assert kind == "data:image/svg+xml;base64"
        plots.append(ElementTree.fromstring(b64decode(data)))
        assert not plots[-1].findall(".//{*}script")
    assert "_<script>x</script>" in "".join(plots[0].itertext())


def test_a_narrow_terminal_gets_whole_numbers_and_no_escapes(awkward, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    print_page(awkward)
    output = capsys.readouterr().out
    assert "[/red]" in output
    assert "\x1b" not in output
    assert ["m:", "Direct", "25.0", "25.0", "0.0", "0.0"] in map(str.split, output.splitlines())


def test_the_smallest_recordings_make_a_report():
    tiny = [analysis_page(analysed([each])) for each in (question(cot="a"), question(debate="-"))]
    assert {"#set-1", "#set-2"} < set(Page(html_report(tiny)).links)
