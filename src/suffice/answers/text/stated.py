r"""Finding what a reply states as its answer. Nothing here knows what an answer means.

A reply marks its answer in one of two ways. An <answer> tag, a \boxed{} or a JSON "answer" has
two ends, and everything between them is the statement. A cue such as "The answer is" has only a
start. Its statement is the code block, formula or list that follows, or else the rest of the line.
That may go on to a reason or to further sentences, so its `head` is given too. Whether the head is
all of the answer depends on what it means, which is for the caller to say.

Whole replies meet only `str` searches and patterns of fixed words. Every other pattern sees a
slice of bounded length, which keeps reading linear in the size of the reply.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

SPAN = 1000
"""The most characters that a statement can have, unless it is a code block or in a tag."""
LONGEST = 20_000
_MOST_MARKS = 40

_THOUGHT = "(?i:think|thinking|thought|reasoning|analysis|scratchpad|seed:think)"
_OPEN_THOUGHT = re.compile(
    rf"<(?:(?:{_THOUGHT}|\|begin_of_thought\||\|START_THINKING\|)>|\|channel\|?>(?!final))"
)
_CLOSE_THOUGHT = re.compile(
    rf"<(?:/{_THOUGHT}|\|end_of_thought\||\|END_THINKING\||\|channel\|>final<\|message\||channel\|)>"
)
_OTHER_TAGS = {"[THINK]": "<think>", "[/THINK]": "</think>", "assistantfinal": "</think>"}
_OTHER_TAGS |= {"◁think▷": "<think>", "◁/think▷": "</think>"}
_END_OF_TURN = re.compile(
    r"<(?:\|(?:endoftext|end_of_text|im_end|im_start|eot_id)\||/s|eos|end_of_turn)>"
)
_TOKEN = re.compile(r"<[|｜][\w▁]{1,30}[|｜]>")
_CLOSING = re.compile(r"(?:Answer:|The answer is) (\w{1,40})\.?|[^\\]*\\boxed\{(\d+)\}[$. ]*", re.A)
_NEW_QUESTION = re.compile(r"\n[#* \[]{0,6}(?:Q|Question|Problem|User|Human)(?: \d+)?[*\]]*[:\n]")

_MARKS = ("nswer", "boxed", "NSWER", "####", "orrect ", "fbox")
_RARER_MARKS = (
    "erdict", "ntwort", "ntwoord", "éponse", "espuesta", "esposta", "isposta", "твет", "答案",
    "答え", "正解", "정답", "إجابة", "उत्तर", "উত্তর", "awaban", "Jibu", "dpowiedź", "Cevap",
)  # fmt: skip
"""A mark lacks its first letter, so that one search finds it in either case."""
_CUE = re.compile(
    rf"""(?: (?: nswers?(?:\ (?:choice|option|letter))? | orrect\ (?:option|choice)s?
               | (?:{"|".join(_RARER_MARKS)})(?:\ (?:corre[ct]t?[ae]|finale?))? )
             (?:\ (?:to|for)\ [^\n:]{{1,80}}?(?=\ is\b|:)|\ \([^()\n]{{1,40}}\)|\ here)?
             [*_"'}}\ ]*+
             (?: [:：=是为為は은] | [-–—]\  | (?P<heading>\r?\n|(?=\$|\\[\[(]))
               | (?:is|are|was|(?:would|will|should|must)\ be|(?:seems|appears)\ to\ be
                   |ist|lautet|est|es|é|è|هي)\b )
           | \#\#\#\# )
         (?: [\s:：]++ | \*+(?=[\s:]|$) | \}} | (?<=[s:])["'”’»](?=[\s:])
           | (?:as\ follows|below)(?=:)
           | (?:therefore|thus|then|actually|simply|clearly|indeed),?\ (?=\S) )*+""",
    re.I | re.X,
)
_NOT_ASSERTED = re.compile(
    r"(?:\b(?:if|whether|suppose|assume|assuming|check|checking|verify|verifying|convert|compare)"
    r"(?: that)? (?:the|this|our|my)(?: final)? |(?:wrong|incorrect|tempting|naive) "
    r'|\bwith ["“])a$|inc$',  # A reply may repeat the prompt's own instruction.
    re.I,
)
_HEADING = re.compile(r"(?:^|\n)[#* ]*(?:(?:final|the|correct) )*\w$", re.I)
_BOX = re.compile(r"(?:boxed|fbox)(?:\s{0,9}\{|\ +(-?\d[\d.]{0,40})(?!\S*[^\s$.]))")
_BRACE = re.compile(r"\\.|[{}]", re.S)
_PLACEHOLDER = re.compile(
    r"(?:\\text|\\[lc]?dots|\\quad|your|final|answer|here|\\[, ]|\\_|[\s{}<>\[\].?_…,])*+|and",
    re.I,
)
_CORRECTS = re.compile(r"[.!?]\s|\n\n|\b(?:not|no|wait|but|instead|rather|so|gives?|then)\b", re.I)
_JOINS = re.compile(r",|\b(?:and|or|as well as)\b")
FENCE = re.compile(r"```(?:[\w+#-]*[ \r]*\n)?(.*?)\s?```", re.S)
_DISPLAY = re.compile(r"\$\$.+?\$\$|\\\[.+?\\\]", re.S)
ITEM = re.compile(r"\s*(?:[-*•]|\d\d?[.)]) +(?=\S)")
_PROSE_LINE = re.compile(r"[.!?:。]\W*$|^\W*$|^\W*\w[\w ]*\**:|nswer|boxed|^#")
SENTENCE_END = re.compile(
    r"""[.!?。\n]
    (?: (?<=[。\n]) | (?<=\?)\s
      | (?<!\b[A-Z]\.) (?<!\b(?:St|Mr|Ms|Dr|Mt|Co|Rd|vs|Rs|Nr|ca|sq)\.)
        (?<!\b(?:Mrs|Inc|Ltd|Ave|[ap]\.m|Jan|Feb|Mar|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\.)
        (?!(?<=No\.)\ \d) (?<![\d)\\]!)  # "No. 5" and a factorial
        (?<!(?:Prof|Corp|Sept|prox)\.)
        [*"”]*\s++ (?![a-z])
        (?!(?<!\d\.\ )(?:Then|Also|And|Or|Only|Unless|Except|Plus)\b)  # These carry an answer on.
      | \ (?=(?:The|It|This|He|She|They|We|I)\ ) )  # Even after an abbreviation
    """,
    re.X,
)
CARRIES_ON = re.compile(
    r"""(?: but | however | and\ no | or | then | also | plus | only | part(?:ial)?ly | not\ yet
          | if(?!.*\b(?:answer|ask|know|questions?|explain|help)\b) | unless | except | provided
          | (?-i:if|for) | once | until | up\ to | subject\ to | as\ long\ as | within
          | in\ (?:thousands|[mb]illions) | that\ is\ (?:per|for|a|before|after)
          | (?:\w+\ ){1,2}only(?=\W*$) )\b""",
    re.I | re.X,
)
"""How words after an answer add to it, or set a condition on it."""
_REASON = re.compile(
    r"""(?:です|입니다)\.?$ | ,?\ because\ | \ since\ (?=it\ |there\ |they\ |we\ |\d+\ ?[-+*/×])
      | [,;]\ (?:since|as(?!\ (?:well|of|long)\b)|which|so|and\ I|i\.e\.,?)
        \ (?!(?:is\ )?(?:option\ )?\W?[A-J]\W*$)
      | (?<=\d),\ not\ (?=\d) | ,\ not\ (?=[A-Z])
      | \ \( (?: (?<=\d\ \()(?:that\ is|since)\ [^()]*  # Working in brackets
               | [\d\ .]+(?:[+*×=]|\ [-/x]\ )[-+*/×x=\d\ .]+(?<=\d) ) \)\.?$""",
    re.X,
)
_WORKING = re.compile(r"\W*(?:Step \d\**:|1\. (?=.*\.$)[^\d ]+ \D*+\d)")
"""Some models write "Answer:" above their working."""
_PAIRS = {'"': '"', "'": "'", "“": "”", "‘": "’", "«": "»", "「": "」", "*": "*"}
_BOLD = re.compile(r"(?<![\w)])\*\*|\*\*(?![\w(])")
_LEFT_OPEN = re.compile(r"""(?<![^\s*])(["'“‘«(])[^"'“”‘’«»()\]\n]*\Z""")


class Statement(NamedTuple):
    head: str
    """Its first sentence, without the reason given for it."""
    rest: str = ""
    """All that follows the head, from the mark or the space that ends it."""


def visible(reply: str) -> str:
    """The reply without its reasoning blocks, closed or not, or what follows the end of turn."""
    if "[" in reply or "◁" in reply or "assistantfinal" in reply:
        for tag, usual in _OTHER_TAGS.items():
            reply = reply.replace(tag, usual)
    if "<" in reply:
        *closed, last = _CLOSE_THOUGHT.split(reply)
        # A block's opening tag may be in the prompt, so text with only a closing tag is reasoning.
        kept = [part[: at.start()] for part in closed[-40:] if (at := _OPEN_THOUGHT.search(part))]
        turns = _END_OF_TURN.split("\n".join([*kept, _OPEN_THOUGHT.split(last, 1)[0]]), 2)
        reply = _TOKEN.sub("", next(filter(str.strip, turns), ""))
    # A server that strips gpt-oss's tokens leaves the channel's name joined to the reasoning.
    reply = reply.strip()
    return "" if reply.startswith("analysis") and reply[8:9].isupper() else reply


def own_part(reply: str) -> str:
    """What is visible, out of any quotation marks, up to where a model invents a new question."""
    text = visible(reply)
    if text[:1] in _PAIRS and len(text) < SPAN and text.rstrip(".")[-1] == _PAIRS[text[0]]:
        text = unwrapped(text)
    text = text.replace(". Question:", ".\nQuestion:")
    new = _NEW_QUESTION.search(text)
    if not new or _NEW_QUESTION.match("\n" + text[:30]):
        return text  # A reply that asks before it answers is working through smaller questions.
    before = text[: new.start()]
    return before if _states(before) and "original" not in before else text


def closing(text: str) -> str | None:
    """The one word of a last line in the form that prompts ask for. It spares most searches."""
    line = None if "<" in text else _CLOSING.fullmatch(text, text.rfind("\n") + 1)
    return line[1] or line[2] if line and text.count("boxed", -300) < 2 else None


def statements(text: str) -> Iterator[Statement]:
    """What the text states outright, last first. Empty where it broke off or ran too long."""
    if said := closing(text):
        yield Statement(said)
    room = 3 * SPAN
    # A server's stop sequence may have taken the closing tag.
    end = text.rfind("</answer>")
    if (start := text.rfind("<answer>", 0, end)) >= 0 and (end > 0 or len(text) < start + 100):
        inside = text[start + 8 : end if end > 0 else None].strip()
        if len(inside) > LONGEST:
            yield Statement("")
        elif not _PLACEHOLDER.fullmatch(inside):
            # Some models put a whole solution in the tag.
            inner = None if "```" in inside else next(statements(inside), None)
            yield inner if inner and inner.head else Statement(whole(inside))
    for needles in (_MARKS, _RARER_MARKS):
        marks = [(at, mark, _MOST_MARKS) for mark in needles if (at := text.rfind(mark)) >= 0]
        while marks and room > 0:
            marks.sort()
            at, mark, tries = marks.pop()
            found = _boxes(text, at) if "box" in mark else _after_cue(text, at)
            if found is not None:
                statement = Statement(found) if isinstance(found, str) else found
                room -= len(statement.head) + 20
                yield statement
            if tries > 1 and (at := text.rfind(mark, 0, at)) >= 0:
                marks.append((at, mark, tries - 1))


def _states(text: str) -> bool:
    return any(statement.head for statement in statements(text))


def is_code(statement: str) -> bool:
    return len(statement) > 2 and statement[0] == statement[-1] == "`"


def whole(text: str) -> str:
    """A passage without its formatting. Code is marked by a backtick at each end."""
    if text.startswith("```") and text.count("```") == 2 and (code := FENCE.fullmatch(text)):
        return f"`{code[1]}`"
    if "\n" in text and "```" not in text:
        lines = [line for line in text.split("\n") if line.strip()]
        if all(map(ITEM.match, lines)):
            items = [unwrapped(ITEM.sub("", line, 1)) for line in lines]
            return ("; " if "," in text else ", ").join(items)
    return unwrapped(text)


def unwrapped(text: str) -> str:
    """The text without bold marks, its closing full stop and the quotation marks around it."""
    if "**" in text:
        text = (
            _BOLD.sub("", text) if "`" not in text else text.replace("**`", "`").replace("`**", "`")
        )
    for _ in range(3):
        text = text.strip().removesuffix("。").removesuffix(".").rstrip()
        is_paired = len(text) > 2 and _PAIRS.get(text[0]) == text[-1]
        if not is_paired or re.search(rf"[{text[-1]}](?!\w)", text[1:-1]):
            break
        text = text[1:-1]
    return text


def head_of(text: str) -> str:
    """Its first sentence, without the reason given for it. All of it, if the rest carries on."""
    head = _REASON.split(SENTENCE_END.split(text, 1)[0], 1)[0]
    return unwrapped(text if CARRIES_ON.match(text[len(head) :].lstrip(" \n.,;!*")) else head)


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
            return None if _PLACEHOLDER.fullmatch(content) else (unwrapped(content), brace.end())
    return "", len(text)


def _boxes(text: str, at: int) -> str | None:
    """The box at `at`, with the earlier ones that the same sentence lists beside it."""
    if not (box := _box(text, at)):
        return None
    contents = [box[0]]
    while box[0] and len(contents) < 20 and (last := text.rfind("boxed", max(at - 200, 0), at)) > 0:
        earlier = _box(text, last)
        between = text[earlier[1] : at] if earlier else ""
        if not earlier or _CORRECTS.search(between) or not _JOINS.search(between):
            break
        contents.insert(0, earlier[0])
        at = last
    return ", ".join(dict.fromkeys(contents))


def _after_cue(text: str, at: int) -> Statement | str | None:
    before = text[max(at - 100, 0) : at]
    cue = _CUE.match(text, at, at + SPAN)
    if not cue or (cue["heading"] is not None and not _HEADING.search(before)):
        return None
    rest = text[cue.end() : cue.end() + LONGEST]
    line = rest[:SPAN].partition("\n")[0].rstrip()
    is_asserted = before.endswith(("\nA", "The a")) or not _NOT_ASSERTED.search(before[-30:])
    if not is_asserted or _WORKING.match(line):
        return None
    if text[at] == "#" and not re.fullmatch(r"-?\$?[\d,./]+%?(?: [a-z]+)?", line):
        return None  # A Markdown heading.
    if cue[0].startswith(('nswer":', 'nswers":')):
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(rest[:SPAN])
            return whole(value) if isinstance(value, str) else rest[:end]
    if line.endswith(":") and (block := rest[len(line) :].lstrip()).startswith("```"):
        rest = block  # The line only introduces the code.
    if rest.startswith("```"):
        return f"`{code[1]}`" if (code := FENCE.match(rest)) else ""
    if display := _DISPLAY.match(rest, 0, SPAN):
        return " ".join(display[0].split())
    is_item = ITEM.match(line) and ("\n" in cue[0] or ITEM.match(rest, len(line)))
    if line.endswith(":") or is_item:
        return _list(rest[:SPAN])
    return _sentence(before + cue[0], line, rest[len(line) : SPAN])


def _list(text: str) -> str | None:
    """The items from the first line on, after any words that introduce them."""
    first, _, rest = text.partition("\n")
    items = "\n".join(
        takewhile(lambda line: ITEM.match(line) or not line.strip(), rest.split("\n"))
    )
    if items == rest and len(text) == SPAN:
        return ""
    if ITEM.match(first):
        return whole(f"{first}\n{items}")
    return f"{unwrapped(first)} {whole(items + chr(10))}" if items.strip() else None


def _sentence(before: str, line: str, after: str) -> Statement | str | None:
    """The statement that starts a line, with any further lines that aren't sentences."""
    if line.count("`") == 2 and (code := re.match(r"\**(`.+`)\**(?:\.? *$|\. |, which)", line)):
        return code[1]
    sentence = SENTENCE_END.split(line, 1)[0]
    if line.startswith("?", len(sentence)) or sentence.endswith("?"):
        return None
    if len(sentence) == SPAN:
        return ""
    # In '"The answer is 6", she said' the statement ends with the quotation.
    if re.search("""["'”’»)]""", sentence) and (opened := _LEFT_OPEN.search(before)):
        inside = sentence.rpartition(_PAIRS.get(opened[1], ")"))[0]
        if inside and inside.count("(") == inside.count(")") and '"' not in inside:
            sentence, line, after = inside, inside, ""
    below = after.split("\n")[1:]
    more = takewhile(lambda each: CARRIES_ON.match(each) or not _PROSE_LINE.search(each), below)
    passage = "\n".join([line, *(each.rstrip() for each in more)])
    if sentence == line and not line.endswith((".", "。")):
        sentence = passage
    head = _REASON.split(sentence, 1)[0].removesuffix(".")
    return Statement(unwrapped(head), passage[len(head) :])


def is_unfinished(text: str) -> bool:
    """Whether long working stops in mid-sentence, so that any answer in it was only tried out."""
    if len(text) < SPAN or text[-1] in ".*$])}!>`。" or "boxed" in text or "</answer>" in text:
        return False
    return not _states(text[-SPAN:]) and " " in text[text.rfind("\n") :]
