"""Where in a reply its answer stands.

Whole replies meet only `str` searches and one pattern of fixed words. Every other pattern sees a
slice of bounded length, which keeps reading linear in the size of the reply.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from suffice.answers.quotes import unquoted, within_quotation

SPAN = 1000
"""The most characters that one stated answer can have."""
_MOST_MARKS = 40

_THOUGHT = "think|thinking|thought|reasoning|scratchpad|seed:think|THINK"
_OPEN_THOUGHT = re.compile(
    rf"<(?:{_THOUGHT}|\|begin_of_thought\||\|channel\|>analysis<\|message\|)>"
)
_CLOSE_THOUGHT = re.compile(
    rf"<(?:/(?:{_THOUGHT})|\|end_of_thought\||\|channel\|>final<\|message\|)>"
)
_TOKEN = re.compile(r"<\|\w{1,30}\|>|</s>")

_BOX = re.compile(r"(?:boxed|fbox)(?:\s{0,9}\{|\ +(-?[\w.]{1,40}))")
_BRACE = re.compile(r"\\.|[{}]", re.S)
_PLACEHOLDER = re.compile(
    r"(?:\\text|\\[lc]?dots|\\quad|your|final|answer|here|[\s{}<>\[\].?_…\\,])*+", re.I
)
_BETWEEN_BOXES = re.compile(
    r"(?:[ $]|\\[(),; ]|\\q?quad|\\text\{|\})*+(?:,|and|or)"
    r"(?:[ $]|\\[(),; ]|\\q?quad|\}|and|or|[a-z] ?=)*+\\"
)
_LINK = r"(?:is|are|was|(?:would|will|should|must)\ be|(?:seems|appears)\ to\ be)\b"
_CUE = re.compile(
    rf"""(?: (?:nswers?(?:\ (?:choice|option|letter))?|orrect\ (?:option|choice))
             (?:\ (?:to|for)\ [^\n:]{{1,80}}?(?=\ is\b|:)|\ \([^()\n]{{1,40}}\)|\ here)?
             [*_"'}}\ ]*+ (?: [:：=>] | {_LINK} | [-–—]\  | (?P<heading>\r?\n) )
           | \#\#\#\# )
         (?: [\s:]++ | \*+(?=[\s:]|$) | \}} | (?:therefore|thus|then|actually|simply|clearly)\b,?
           | (?:most\ likely|probably|indeed|just)\b )*+""",
    re.I | re.X,
)
_NOT_ASSERTED = re.compile(
    r"(?:\b(?:if|whether|suppose|assume|assuming|check|checking|verify|verifying)"
    r"(?: that)? (?:the|this|our|my)(?: final)? |(?:wrong|incorrect|tempting|naive) |</)a$|in[cC]$",
    re.I,
)
_HEADING = re.compile(r"(?:^|\n)[#* ]*(?:(?:final|the|correct) )*a$", re.I)
_COMMENT = re.compile(
    r"(?:not|never|correct|right|wrong|incorrect|valid|consistent|reasonable|verified|confirmed"
    r"|as follows|below|based|given|found|obtained|clear|obvious|straightforward|simple)\b(?!-)"
)
_JSON_VALUE = re.compile(r'"[^"]*"|[^,}]*')
_DISPLAY = re.compile(r"\$\$.+?\$\$|\\\[.+?\\\]", re.S)
_SENTENCE_END = re.compile(
    r"[.?!](?<!\b[A-Z]\.)(?<!\b(?:St|Mr|Ms|Dr|Mt|vs|No)\.)(?<!\bMrs\.)(?<![\d)\\]!)[*\"”]*\s+|\n"
)
_DANGLES = re.compile(r"(?: (?:and|or|the|is|of|to|we|so|then|by|[-+*/])|[,=(])$")
_ABSTAINS = re.compile(
    r"\b(?:i(?: really| just)? (?:do not|don['’]t) (?:know|have)|(?:i|we) (?:can ?not|can['’]t"
    r"|won['’]t|am unable|are unable)|i['’]m (?:unable|not able)|i am not able|sorry,? but"
    r"|not sure|no idea|(?:not enough|insufficient|need more) (?:information|data)"
    r"|(?:impossible|not possible|unable) to (?:determine|say|tell|answer|solve))"
)


class Claim(NamedTuple):
    """What follows a mark such as "Answer:", or fills a box. Empty if the reply broke off."""

    text: str
    boxed: bool = False


def visible(reply: str) -> str:
    """The reply without its reasoning blocks, closed or not."""
    if "[THINK]" in reply or "[/THINK]" in reply:
        reply = reply.replace("[THINK]", "<think>").replace("[/THINK]", "</think>")
    if "<" not in reply:
        return reply.strip()
    *closed, last = _CLOSE_THOUGHT.split(reply)
    # A block's opening tag may be in the prompt, so text with only a closing tag is reasoning.
    kept = [part[: tag.start()] for part in closed[-40:] if (tag := _OPEN_THOUGHT.search(part))]
    kept.append(_OPEN_THOUGHT.split(last, 1)[0])
    return _TOKEN.sub("", "\n".join(kept)).strip()


def claims(text: str) -> Iterator[Claim]:
    """The answers that a text states outright, last first."""
    marks = [
        (at, mark, _MOST_MARKS)
        for mark in ("nswer", "boxed", "NSWER", "####", "orrect ", "fbox")
        if (at := text.rfind(mark)) >= 0
    ]
    room = 3 * SPAN
    while marks and room > 0:
        marks.sort()
        at, mark, tries = marks.pop()
        claim = _boxes(text, at) if "box" in mark else _after_cue(text, at)
        if claim is not None:
            room -= len(claim.text)
            yield claim
        if tries > 1 and (at := text.rfind(mark, 0, at)) >= 0:
            marks.append((at, mark, tries - 1))


def _box(text: str, at: int) -> tuple[str, int] | None:
    """A box's content and where it ends. The content is empty if the box never closes."""
    if not (opening := _BOX.match(text, at)):
        return None
    if opening[1]:
        return (opening[1], opening.end()) if text[at - 1 : at] == "\\" else None
    depth = 1
    for brace in _BRACE.finditer(text, opening.end(), opening.end() + SPAN):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            content = text[opening.end() : brace.start()].strip()
            return None if _PLACEHOLDER.fullmatch(content) else (content, brace.end())
    return "", len(text)


def _boxes(text: str, at: int) -> Claim | None:
    """The box at `at`, with those joined to it by commas, "and" or "or"."""
    if not (box := _box(text, at)):
        return None
    contents = [box[0]]
    while (
        box[0] and len(contents) < 9 and (before := text.rfind("boxed", max(at - 200, 0), at)) > 0
    ):
        earlier = _box(text, before)
        if not earlier or not _BETWEEN_BOXES.fullmatch(text, earlier[1], at):
            break
        contents.insert(0, earlier[0])
        at = before
    return Claim(", ".join(dict.fromkeys(contents)), True)


def _after_cue(text: str, at: int) -> Claim | None:
    if not (cue := _CUE.match(text, at, at + SPAN)):
        return None
    before = text[max(at - 32, 0) : at]
    if cue["heading"] and not _HEADING.search(before):
        return None
    if not before.endswith(("\nA", "The a", "inal a")) and _NOT_ASSERTED.search(before):
        return None
    rest = text[cue.end() : cue.end() + SPAN]
    line = rest.partition("\n")[0]
    if text[at] == "#" and not re.fullmatch(r"-?\$?[\d,./]+%?(?: [a-z]+)?\s*", line):
        return None  # A Markdown heading.
    if "\n" in cue[0]:
        if re.match(r"1[.)] [*A-Z]", line):
            return None  # Numbered working follows.
        line = re.sub(r"^[-*•] ", "", line)
    if display := _DISPLAY.match(rest):
        line = " ".join(display[0].split())
    if len(line) == SPAN:
        line = first_sentence(line)
    if _COMMENT.match(line) or ("?" in line and re.match(r"[^.?,]*\?", line)):
        return None
    if before.endswith(('"a', "_a", '"A')) and '"' in cue[0] and (value := _JSON_VALUE.match(line)):
        line = value[0].strip('"').replace("\\\\", "\\")
    elif len(line) < SPAN:
        line = unquoted(within_quotation(text[max(at - 100, 0) : cue.end()], line))
    return Claim("" if len(line) == SPAN else line.partition("</")[0].strip())


def read_claims(text: str, *readings: Callable[[Claim], str | None]) -> str | None:
    """The last claim that the first reading accepts, or else the next reading.

    Empty if the reply gives up or breaks off, and None if no claim can be read.
    """
    for read in readings:
        claim = None
        for claim in claims(text):
            if not claim.text:
                return ""
            if (answer := read(claim)) is not None:
                return answer
            if abstains(claim.text):
                return ""
        if claim is None:
            break
    return None


def is_unfinished(text: str) -> bool:
    """Whether long working stops in mid-sentence, so that any answer in it was only tried out."""
    if len(text) < SPAN or text.endswith((".", "*", "$", "]", ")", "}", "!")) or "boxed" in text:
        return False
    return not any(claims(text[-SPAN // 2 :])) and " " in text[text.rfind("\n") :]


def abstains(text: str) -> bool:
    return _ABSTAINS.search(text.lower()) is not None


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text, 1)[0]


def last_sentences(text: str) -> Iterator[str]:
    """The closing sentences, last first, back to any that gives up. None if it broke off."""
    if _DANGLES.search(text[-8:]):
        return
    lines = text[-SPAN:].split("\n")
    for index in range(len(lines) - 1, -1, -1):
        sentences = _SENTENCE_END.split(lines[index])
        if index == 0 and len(text) > SPAN:
            del sentences[0]  # Only its end is in view.
        for sentence in reversed(sentences):
            if abstains(sentence):
                return
            if sentence := sentence.strip():
                yield sentence
