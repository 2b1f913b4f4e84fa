"""Replies that mark no answer: those that are nothing but one, and guesses from prose.

A guess is a last resort. It looks only at how a reply ends, and unless the reply is brief, only for
a kind that is known.
"""

import re
from collections.abc import Iterator
from itertools import islice

from suffice.answers.math import notation, numbers
from suffice.answers.text import stated, words
from suffice.answers.text.question import Question
from suffice.answers.text.stated import FENCE, ITEM, LONGEST, SENTENCE_END, SPAN, unwrapped, whole

_BRIEF = 300
_FIELD = re.compile(r"\W*(\w+(?: \w+){0,2})\**:\** +(.+)")
_LABELS = {"category", "label", "class", "classification", "sentiment", "result", "decision"}
_LABELS |= {"conclusion", "grade", "judgment", "judgement", "rating"}
_CHATS = re.compile(
    r"[?:]$|[，、].{8}|，所以|\b(?:I|you|we|they|he|she|it|here|let|is|are|was|has|have|the|and|so|to)\b",
    re.I,
)
_DANGLES = re.compile(r"(?: (?:and|or|the|is|of|to|we|so|then|by|[-+*/])|[,=(])$")
_ASIDE = re.compile(
    r"\W*(?:(?:to |as a |double.|quick |sanity )?(?:check|verif)|step \d|let me|let's|(?:i )?hope)",
    re.I,
)
_CONNECTIVE = re.compile(r"^(?:so|therefore|thus|hence|in short|overall|finally)\b[,:]? ", re.I)
_OFFERS_MORE = re.compile(r"\b(?:but|however|likely|probably|guess|estimate|assum\w+|so)\b|=", re.I)
_CONCLUDES = re.compile(r"\b(?:therefore|thus|hence|so|is|are|equals|get|gives)\b", re.I)
_VERDICT = re.compile(r", so,? |: |\b(?:say|statement is|claim is) ")
_OPTION_FIRST = re.compile(r"\W{0,2}[A-J](?:[).] .*|\W*(?=\n))")
_COPULA = re.compile(r"(?: is| was| are| were| equals|(?<=It)['’]s)(?: called| named)?:? ")
_NAME = re.compile(r"(?:The )?\S+(?: [A-Z]\S*)*")
_SUBJECT = re.compile(r"(?:the|this|its?|his|her|their)\b", re.I)
_FILLER = {"the", "a", "an", "it", "this", "that", "of", "in", "s", "its", "his", "her", "their"}
_FILLER |= {"correct", "final", *_LABELS}
_NO_DIRECTION = {"are", "was", "were", "has", "have", "equals", "gives", "get", "gets", "about"}
_BOLD = re.compile(r"\*\*([^*\n]{1,100})(?<!:)\*\*(?!:)")
_IN_PROSE = re.compile(
    rf"(?:(?<![A-Za-z\d.,^{{/:)_-])|(?<=[a-z],))-?(?:{numbers.CURRENCY} ?)?(?=\\frac|\.?[0-9])"
)
_BACKGROUND = re.compile(
    r"\b(?:after|in|for|within|per|among|from|out of|on|all|the|those|these|away|every|step)"
    r"(?: [a-z]+ing)?(?: the| all)? $",
    re.I,
)
_SCOPE = re.compile(
    r"\b(?:for (?:the |an? )?(?!example)[a-z]+|(?:hour|dai|week|month|quarter|year)ly|annual"
    r"|net|gross|credit(?:ed)?|debit(?:ed)?|refunded)\b"
)
"""Words before an amount that say which amount it is."""
_UNIT_ENDS = re.compile(
    r"[,;:!(，、]|です|입니다|\b(?:now|left|remain\w*|in|and|after|for|to|at|on|of|that|it|is|are"
    r"|was|were|with|from|when|if|as|altogether|total|because|which|so|by|than|the|today)\b"
)


def bare(text: str, most_words: int) -> str | None:
    """The reply itself, if it is nothing but a short answer, a list or a block of code."""
    if text.startswith("```"):
        return whole(text) if len(text) < LONGEST and text.endswith("```") else None
    if len(text) > 200 or _DANGLES.search(text[-8:]):
        return None
    if len(lines := text.split("\n")) > 1:
        is_record = all(map(_FIELD.fullmatch, lines)) or all(map(ITEM.match, lines))
        return whole(text) if is_record and not text.endswith(".") else None
    said = unwrapped(text)
    if labelled := _labelled(said):
        return labelled
    if notation.is_formula(notation.tidy(concluded := _CONNECTIVE.sub("", said))):
        return concluded
    is_short = said.count(" ") < most_words and not SENTENCE_END.search(said)
    return said if is_short and not _CHATS.search(said.removeprefix("The ")) else None


def lack(text: str) -> str | None:
    """The sentence of a brief reply that says the answer isn't known, if it offers no other."""
    if len(text) > 400:
        return None
    first, *rest = SENTENCE_END.split(text.replace("; ", "\n"))
    if words.abstains(said := unwrapped(first)):
        return None if _OFFERS_MORE.search(" ".join(rest)) else said
    said = _CONNECTIVE.sub("", unwrapped(rest[-1])) if rest else ""
    return said if words.abstains(said) and not words.yes_or_no(text) else None


def candidates(text: str, question: Question, wants: str | None, kind: str) -> Iterator[str | None]:
    """What may be the answer of a reply that states none, likeliest first."""
    if wants == "code" and len(text) < LONGEST and text.count("```") == 2:
        yield (block := FENCE.search(text)) and f"`{block[1]}`"
    if wants in ("code", "essay"):
        return
    yield _last_line(text, takes_words=kind == "text" or wants == "choice")
    sentences = list(islice(_conclusions(text), 4))
    last = unwrapped(sentences[0]) if sentences else ""
    if not last or words.abstains(last):
        return
    is_finished, is_brief = text[-1] in ".!*$)]。", len(text) < _BRIEF
    if wants == "yesno":
        yield words.yes_or_no(_VERDICT.split(last)[-1]) or words.yes_or_no(text[:80])
    elif wants == "choice":
        yield from (words.closing_letter(unwrapped(said), question.options) for said in sentences)
        yield _opening_option(text)
        yield complement(last, question, wants) if question.options else None
    elif wants in ("number", "math") or re.search(r"\d ?= ?\$?\d[^\\]*$", last):
        part = complement(re.sub(r"^[^,]*, (?=the )", "", last), question, wants)
        yield part if is_finished and part and _has_value(part) else None
        # Mathematical working is full of numbers, so only a finished sentence of words ends it.
        if wants == "math" and not is_brief:
            sentences = sentences[:1] if _CONCLUDES.search(text[-len(last) - 12 :]) else []
        if wants != "math" or (is_finished and not re.search(r"[\\^]", last)):
            amounts = (number(sentence, question, kind) for sentence in sentences)
            yield next((amount for amount in amounts if amount is not None), None)
    elif is_brief:
        yield None if question.text else _opening_option(text)
        yield from _in_brief(text, last, question)


def _in_brief(text: str, last: str, question: Question) -> Iterator[str | None]:
    """What a brief reply comes to, when the kind isn't known."""
    first = unwrapped(SENTENCE_END.split(text, 1)[0])
    for sentence in (last, first):
        part = complement(stated.head_of(sentence), question, None)
        yield part if part and part.count(" ") < 6 else None
    if "or" in question.words and first.lower() in question.words:
        yield first  # One of the labels on offer, and then the reason for it.
    date = re.fullmatch(r"\D* (?:on|is|was) (.+)", last)
    is_date = date and (words.moment(date[1]) or re.fullmatch(r"\d+/\d+/\d+", date[1]))
    asks_when = not question.text or question.words & {"when", "date"}
    yield date[1] if date and is_date and asks_when and not words.NEGATES.search(last) else None
    if not question.text:  # `extract_answer` has no question to go by.
        yield words.yes_or_no(text) or number(last, question)


def _opening_option(text: str) -> str | None:
    """The option that a reply opens with, unless it goes on through the others."""
    option = _OPTION_FIRST.match(text, 0, SPAN)
    is_listing = re.search(r"\n\W{0,3}[A-J][).] ", text[:SPAN])
    return unwrapped(option[0]) if option and not is_listing else None


def _has_value(said: str) -> bool:
    said = notation.tidy(said)
    is_word = said.isalpha() and len(said) > 1
    return not is_word and (notation.is_formula(said) or numbers.quantity(said) is not None)


def _last_line(text: str, takes_words: bool) -> str | None:
    """A closing line of a few words that stands alone, or that is labelled as the result."""
    before, _, line = text[-SPAN:].rpartition("\n")
    if ":" in line:
        return None if _FIELD.search(before.rpartition("\n")[2]) else _labelled(line)
    if not before.endswith(("\n", ".", ":")) or re.search(r"[=\\]|^\w\w?[.)] |(?: .*){3}", line):
        return None
    said = unwrapped(line)
    is_plain = line.startswith("**") or said.lower() in ("yes", "no") or _has_value(said)
    return said if is_plain or takes_words else None


def _labelled(line: str) -> str | None:
    field = _FIELD.fullmatch(line)
    is_result = field and field[1].lower().removeprefix("final ") in _LABELS
    return unwrapped(field[2]) if field and is_result else None


def _conclusions(text: str) -> Iterator[str]:
    """The closing sentences, last first, without checks and courtesies. None if it broke off."""
    if _DANGLES.search(text[-8:]) or words.REFUSAL.search(text, 0, 80):
        return
    # Only the end of the first sentence in view may be there.
    for sentence in reversed(SENTENCE_END.split(text[-SPAN // 2 :])[len(text) > SPAN // 2 :]):
        sentence = sentence.strip()
        if words.REFUSAL.search(sentence):
            return
        if re.search(r"\w\D|\d\d", sentence) and not _ASIDE.match(sentence):
            yield _CONNECTIVE.sub("", sentence)


def complement(sentence: str, question: Question, wants: str | None) -> str | None:
    """The X of "The capital is X" or "X wrote it", where the rest only names what was asked for."""
    sentence, is_counted = unwrapped(sentence).removesuffix("!"), wants in ("number", "math")
    subject, found, rest = sentence.partition(f" {question.predicate}")
    is_name = _NAME.fullmatch(subject) and subject.lower() not in _FILLER
    if found and question.predicate and is_name and rest[:6] in ("", " than "):
        return unwrapped(subject)
    if is_counted:
        sentence = re.sub(r"^(\w[a-z ]{3,30}) = (?!.* is )", r"the \1 is ", sentence)
    if len(sides := _COPULA.split(sentence)) != 2:
        return None
    for subject, said in (sides, sides[::-1]):
        if not (_SUBJECT.match(subject) if subject is sides[0] else subject.startswith("the ")):
            continue
        named, said = set(re.findall(r"\w+", subject.lower())) - _FILLER, unwrapped(said)
        if not named & {"and", "or"} and any(map(question.pairs, named)):
            return None
        is_given = set(said.lower().split()) <= question.words
        # To "Which is late?", "The order is late" answers with its subject.
        is_echo = is_given and named and question.words & {"which", "who"} and not question.options
        if (
            named <= question.words
            and (named or is_given or not said[:1].islower())
            and not is_echo
        ):
            return said
        # "The profit is $40" and "The loss is $40" need their subjects.
        if named and not numbers.TURNS.search(subject.lower()):
            if numbers.quantity(notation.tidy(said)) and _SCOPE.search(subject.lower()):
                return None  # `number` keeps those words.
            is_value = subject is sides[0] and _has_value(said)
            is_title = said.istitle() and not subject.istitle() and not _SUBJECT.match(said)
            if (is_value and is_counted) or (not question.text and (is_value or is_title)):
                return said
    return None


def number(sentence: str, question: Question, kind: str = "auto") -> str | None:
    """The one quantity that a sentence is about. Empty if it has numbers but none stands out."""
    bold = [said for said in map(notation.tidy, _BOLD.findall(sentence)) if numbers.quantity(said)]
    text = notation.tidy(unwrapped(sentence))
    text = re.sub(r"(?<=[a-z\d]) \([^()]*\d[^()]*\)(?! ?=)|^\d+[.)] ", "", text)
    working, _, text = text.replace("\\approx", "=").rpartition("=")
    if re.search(r"\d[a-z]\b|[-+] ?[a-z]\b|\b(?:or|and) [a-z] ?$", working[-20:]):
        return ""  # An equation, whose right side isn't the answer.
    found = _numbers(text)
    if not found:
        return "" if re.search(r"\d", working) else None
    marked = {said[slice(*at)] for said in bold for at in _numbers(said)}
    if len(marked) == 1:
        found = [at for at in found if text[slice(*at)] in marked][-1:]
    elif len(found) > 1 or text[slice(*found[0])] in question.words:
        found = [at for at in found if not _BACKGROUND.search(text, max(at[0] - 24, 0), at[0])]
    if len(found) > 1:
        found = [(start, end) for start, end in found if text[start:end] not in question.words]
    if len(found) != 1:
        return ""
    start, end = found[0]
    before, after = text[:start], text[end:]
    unit = _UNIT_ENDS.split(after, 1)[0]
    said = text[start:end] + unit.rstrip(". ")
    # A bound, a direction or a denial would be lost, unless the question gave it.
    given = set() if "or" in question.words else question.words - {"not"}
    clause = before.rpartition(", ")[2] if marked else before
    is_turned = set(numbers.TURNS.findall(clause.lower())) - given
    if question.text and ("%" in said or "percent" in said):
        # Too many verbs give a percentage its direction for any list to hold them.
        verb = re.search(r"\b([a-z]{3,})(?: by| about)? $", before)
        is_turned |= {verb[1]} - given - _NO_DIRECTION if verb else set()
    is_denied = re.match(r"[^,]*(?:\bnot|n['’]t)\b", after)
    # So would the rest of a formula, or of a name such as "flight BA 249".
    is_part = re.search(r"[-+*/^\\]\w* ?$", before) or (
        not after and re.search(r" [A-Z][A-Za-z]+ $", before)
    )
    amount = None if is_turned or is_denied or is_part else numbers.quantity(said)
    if not amount or not amount.is_one_number or words.moment(said):
        return ""
    # The "for adults" of "$5 for adults" stays, unless a number is all that was asked for.
    rest = re.split(",? because ", after[len(unit.rstrip()) :])[0].rstrip(".! ")
    parts = [rest, *(f" {scope}" for scope in _SCOPE.findall(before.lower()))]
    return said + "".join(part for part in parts if kind == "auto" and question.lacks(part))


def _numbers(text: str) -> list[tuple[int, int]]:
    """Where each number in a sentence starts and ends. One in words counts only after a verb."""
    found: list[tuple[int, int]] = []
    for lead in _IN_PROSE.finditer(text):
        digits = numbers.NUMBER.match(text, lead.end())
        if digits and not (found and lead.start() < found[-1][1]):
            found.append((lead.start(), digits.end()))
    verb = None if found else re.search(r"\b(?:is|are|has|have) (?!one of)", text)
    spelled = verb and numbers.SPELLED.match(text, verb.end())
    return [spelled.span()] if spelled else found
