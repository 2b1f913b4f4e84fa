"""Reading options, yes or no, and short text."""

import re
import unicodedata
from collections.abc import Mapping

from suffice.answers.maths import BOLD
from suffice.answers.notation import tidy
from suffice.answers.replies import (
    SPAN,
    Claim,
    abstains,
    first_sentence,
    last_sentences,
    read_claims,
)

_MOST_WORDS = 12
_FILLER = {"the", "a", "an", "i", "you", "it", "this", "that", "here", "there", "is", "of", "in"}
_FILLER |= {"to", "and", "how", "so", "therefore", "thus"}
_EXPLANATION = re.compile(
    r"[,;] (?:which|who|as|so|but|though|although|and (?:I|it)|not|the|an?|it) | (?:because|since) "
    r"| \([^()]*\)\.?$| [-–] |—"
)
_LETTER = re.compile(
    r"""(?:(?i:the\ )?(?i:option|choice|letter|answer):?\ )?["'<]?
    (?: [(\[]\ ?([A-Za-z])\ ?[)\]](?!\w)
      | ([A-Za-z])(?=\)|["'>]?\.?$)
      | ([B-HJ]|[AI](?!\ (?!(?:because|since|as|is|and|or|which|with|for)\b)[a-zA-Z\d]))
        (?=[\s,:;!"]|\.(?!\w))(?!\ ?(?:=|\\approx)) )""",
    re.X,
)
_NEXT_LETTER = re.compile(
    r"\)?(,? (?:and|or|&) |, ?| ?/ ?)\(?([A-J])\)?(?=\.?$|[.,] |,| (?:and|or|are|because) )"
)
_LISTED = re.compile(r"(?:^|(?<=\s))[(\[]?([A-Za-z])(?:[)\]]|[.:](?=\s))[ \t]*")
_OPTION_LINE = re.compile(r"^[-* ]*\(?([A-J])[).:]", re.M)
_PICKS = re.compile(
    r"(?:\b(?:choose|pick|select|go with|is|be|matches|corresponds to):? "
    r"(?:(?:[Oo]ption|[Cc]hoice|answer) \(?([A-J])\b|\(?([A-J])(?:\)|\.?$)))"
    r"|\b([A-J])\)? is (?:the )?(?:correct|right|best|answer|most)\b"
)
_REJECTS = re.compile(r"\b(?:not|incorrect|wrong|if)\b", re.I)
_YES_NO = re.compile(
    r"""["'(]?(?:(yes|true)\b(?!\ (?:or|and)\ (?:no|false)\b|/|-\w)
      |(no|false)(?=$|[.,;:!"')—]|\ [-(]|\ (?:it|he|she|they|we|you|i|the|because|since|as)\b))""",
    re.I | re.X,
)
_CONCLUSION = re.compile(
    r"(?:^(?:so|therefore|thus|hence|in short|overall)\b[,:]? |: |, so,? |"
    r"\b(?:say|statement is|claim is) )",
    re.I,
)
_COPULA = re.compile(r"(?: is| was| are| were|(?<=It)['’]s)(?: called| named| known as)?:? ")
_NAME = re.compile(
    r"(?:the )?[A-Z][\w.'’+#-]*(?:,? (?:(?:of|the|de|da|van|von) )*[A-Z\d][\w.'’-]*)*"
)
MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:[ru]*ary|ch|il|[ey]|ust|[a-z]*ber)?"
DATE = re.compile(
    r"\b(?:\d{1,2}/\d{1,2}/\d{2,4}|\d{4}-\d\d-\d\d|\d{1,2}:\d\d(?::\d\d)?(?: ?[apAP]\.?[mM])?"
    rf"|(?:{MONTH} \d\d?(?:st|nd|rd|th)?|\d\d? {MONTH}),? \d{{4}})\b"
)


def fold(answer: str) -> str:
    """What is left of a short text without its case, quotes, spacing and leading article."""
    text = unicodedata.normalize("NFKC", _unwrap(answer)).casefold().replace("’", "'")
    return re.sub(r"^(?:the|an?) (?=\w\w)", "", text)


def _unwrap(text: str) -> str:
    if "\\" in text:
        text = tidy(text)
    text = " ".join(text.replace("**", "").split())
    return text.lstrip("\"'“‘«`*_ ").rstrip("\"'”’»`*_.!,;。 ")


def phrase(text: str, most_words: int = _MOST_WORDS) -> str | None:
    """A claim as short text, without the explanation after it."""
    short = _unwrap(_EXPLANATION.split(first_sentence(text), 1)[0])
    if short.count(" ") >= most_words or re.search(r"\)(?:,| /) ", short):
        return None  # Prose, or one answer for each of several cases.
    if short.endswith((":", "?")) or abstains(text):
        return None
    return short if len(short) < 200 and re.search(r"\w", short) else None


def listed_options(question: str) -> dict[str, str]:
    """The options that a question lists from A on, as folded text by letter."""
    question = question[-8 * SPAN :]
    run: list[re.Match[str]] = []
    best = run
    for mark in _LISTED.finditer(question):
        if mark[1] in "Aa":
            run = [mark]
        elif run and ord(mark[1]) == ord(run[-1][1]) + 1:
            run.append(mark)
            best = run
    # "(a) ... (b) ..." are more often the parts of one question.
    if len(best) < (3 if best and best[0][1] == "a" else 2):
        return {}
    ends = [mark.start() for mark in best[1:]] + [len(question)]
    return {
        mark[1].upper(): fold(question[mark.end() : end].partition("\n")[0][:SPAN])
        for mark, end in zip(best, ends, strict=True)
    }


def letters(text: str, several: bool = True) -> str | None:
    """The option letters that a tidied text starts with. Empty if it wavers between them.

    Unless `several` may be chosen, a list counts for the letter that it puts first.
    """
    if not (letter := _LETTER.match(text)):
        return None
    chosen, end = [(letter[1] or letter[2] or letter[3]).upper()], letter.end()
    while more := _NEXT_LETTER.match(text, end):
        if "or" in more[1] or "/" in more[1] or not (several or "," in more[1]):
            return ""
        chosen.append(more[2])
        end = more.end()
    return ", ".join(sorted(set(chosen))) if several else chosen[0]


def _option(text: str, options: Mapping[str, str], several: bool = False) -> str | None:
    text = tidy(text)
    letter = letters(text, several)
    if not options or (letter in options and len(text) <= 4):
        return letter
    for said in (fold(text), fold(phrase(text) or "")):
        named = [key for key, option in options.items() if said and option == said]
        if len(named) == 1:
            return named[0]
    return letter if letter is None or set(letter) <= {*options, ",", " "} else None


def _label(claim: Claim) -> str | None:
    """An option that has a name rather than a letter, such as "more likely"."""
    label = phrase(claim.text, 4)
    if not label or re.search(r"^an? |^none of|\bor\b|[()/=≈]", label, re.I):
        return None
    label, _, rest = label.partition(", ")
    return None if rest else label


def read_choice(text: str, options: Mapping[str, str], several: bool) -> str | None:
    answer = read_claims(text, lambda claim: _option(claim.text, options, several))
    if answer is None and not options:
        answer = read_claims(text, _label)
    if answer is not None:
        return answer
    for sentence in last_sentences(text):
        picks = {"".join(pick) for pick in _PICKS.findall(tidy(sentence))}
        if len(picks) == 1 and not _REJECTS.search(sentence):
            return _option(picks.pop(), options)
    first, last = text[:SPAN].partition("\n")[0], text[-SPAN:].rpartition("\n")[2]
    if len(set(_OPTION_LINE.findall(text[-SPAN:]))) < 2 and not abstains(last):
        for line in (last, first):
            # A line that starts "A:" is usually the answer half of a dialogue.
            alone = re.match(r"\W*[A-Za-z](?:\W*$|\W{0,2}[).] )|[B-J]: ", line) or (
                line == text and not _REJECTS.search(line)
            )
            if (
                alone
                and not line.startswith("A: Let")
                and (answer := _option(line, options, several))
            ):
                return answer
    if options:
        return _option(_named_in(next(last_sentences(text), ""), "") or "", options)
    bare = last == text or not last.endswith(".")
    return _label(Claim(last)) if bare and re.fullmatch(r"\**\w+(?: \w+)?[.*]*", last) else None


def yes_or_no(text: str) -> str | None:
    said = _YES_NO.match(tidy(text[:80]))
    return None if not said else "yes" if said[1] else "no"


def read_yesno(text: str) -> str | None:
    answer = read_claims(text, lambda claim: yes_or_no(claim.text))
    if answer is not None:
        return answer
    last = next(last_sentences(text), "")
    for start in (0, *(lead.end() for lead in _CONCLUSION.finditer(last))):
        if answer := yes_or_no(last[start:]):
            return answer
    return yes_or_no(text[:80].partition("\n")[0])


_CONNECTIVE = re.compile(r"^(?:So|Therefore|Thus|Hence),? ")


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _named_in(sentence: str, question: str) -> str | None:
    """What a sentence such as "The capital is Paris." names."""
    sentence = _CONNECTIVE.sub("", sentence)
    if len(bold := BOLD.findall(sentence)) == 1 and not _COPULA.search(bold[0]):
        return phrase(bold[0])
    if dates := DATE.findall(sentence):
        return str(dates[-1])
    sides = _COPULA.split(phrase(sentence, 25) or "")
    asked = _words(question[-SPAN:])
    if asked & (_words(sentence) - _FILLER):  # It restates the question, so look for what is new.
        names = [name for name in _NAME.findall(sentence) if _words(name) - asked - _FILLER]
        if len(names) == 1 and (" " in names[0] or not sentence.startswith(names[0])):
            return _unwrap(names[0])
    if len(sides) != 2:
        return None
    for side, other in (sides[::-1], sides):
        words, others = _words(side), _words(other)
        if words <= asked:
            continue
        echoes = len(others - asked - _FILLER) < len((others & asked) - _FILLER)
        if echoes and len(words) <= 4 and not words <= _FILLER:
            return _unwrap(side)
        if _NAME.fullmatch(side) and (side is sides[1] or other.startswith("the ")):
            return None if words <= _FILLER else _unwrap(side)
    return None


def claimed_text(claim: Claim, question: str) -> str | None:
    if claim.boxed:
        return None if abstains(claim.text) else _unwrap(claim.text) or None
    sentence = first_sentence(claim.text)
    named = (
        _named_in(sentence, question)
        if re.match(r"(?:The|It)\b.* is |[A-Z].* is the ", sentence)
        else None
    )
    return named or phrase(claim.text)


def closing_text(text: str, question: str, most_words: int) -> str | None:
    """The short answer in a reply that marks none."""
    last = next(last_sentences(text), "")
    if len(text) < 300 or _CONCLUSION.match(last):
        for sentence in (last, first_sentence(text[:SPAN])) if len(text) < 300 else (last,):
            if last and (named := _named_in(sentence, question)):
                return named
    if len(text) < 200 and last == text:
        return phrase(text, most_words) if text.count(" ") < most_words else None
    line = text[-SPAN:].rpartition("\n")[2]
    return phrase(line) if BOLD.fullmatch(line.rstrip(".")) else None


def read_text(text: str, question: str) -> str | None:
    answer = read_claims(text, lambda claim: claimed_text(claim, question))
    return closing_text(text, question, _MOST_WORDS) if answer is None else answer
