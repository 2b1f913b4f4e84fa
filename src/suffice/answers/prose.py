"""The kinds of answer that are written in prose: how each is asked for and read.

Reading a reply takes the first of these that gives a vote:

1. What it states outright, last first (text/stated.py).
2. The reply itself, if it is nothing but a short answer or an abstention.
3. A guess from how it ends, if the kind is named or plain from the question (text/guess.py).

Each gives a statement, and `_vote` decides whether that can be an answer of the kind. The vote is
the whole statement. Only a plain number, an option and a yes or no are respelt. Comparing votes is
a separate step (keys.py).

Throughout, None means "nothing here, look further" and "" means "this reply has no vote".
"""

import re
from functools import lru_cache

from suffice.answers.keys import Keys, without_latex
from suffice.answers.math import notation, numbers
from suffice.answers.reader import Reader
from suffice.answers.text import guess, stated, words
from suffice.answers.text.question import Question
from suffice.answers.text.stated import SPAN, is_code

_INSTRUCTION = 'End with "Answer:" in English, then only {}, or "unknown" if it can\'t be known.'
_ASKS_FOR = {
    "auto": "your final answer",
    "number": "the number",
    "choice": "the option that you choose",
    "letter": "the letter of your option",
    "yesno": '"yes" or "no"',
    "text": "your final answer",
}
_MATH_INSTRUCTION = (
    'Put the final answer, without units, inside \\boxed{...}, or "unknown" if it can\'t be known.'
)

_COMMENT = re.compile(
    r"(?:(?:in)?correct|right|wrong|valid|(?:in)?consistent|reasonable|verified|confirmed|clear"
    r"|obvious|straightforward|simple|as follows|below$|based on|(?:given|found|obtained) by"
    r"|not \W?(?:[A-J]|[\d.]+)\W?$)(?![\w-])"
)
"""What follows "the answer is" in a remark about an answer. Most can also be an answer."""
_NO_LABEL = re.compile(r"^an? |^[Nn]one of|\bor\b|[=≈]|^not \w$")
_SENTENCE = re.compile(
    r"[^\W\d]+(?:: | (?:[^\W\d]+ ){0,5}(?:[a-z]+s|have|had|are|were|will|[a-z]+ed) )[^\\]*$"
)
_DOUBTFUL = re.compile(r"(?<![\d.,])([1-9]\d{0,2})([.,])(\d{3})(?![.,]?\d)")
_THREE_PLACES = re.compile(r"[.,]\d{3}")
_COMMA_LANGUAGE = re.compile(
    r"\b(?:ist|sind|und|wie|beträgt|ergibt|kostet|antwort|sont|combien|quel(?:le)?|réponse|cuál|es"
    r"|cuánt[oa]s?|respuesta|resposta|risposta|quant[oaie]s?|é|è|hoeveel|antwoord|jest|är)\b"
    r"|[а-я]{3}|\.\d{3} ?(?:€|eur)"
)


def prose_reader(kind: str, question: str) -> Reader:
    keys = Keys(kind, Question(question))
    reading = _Reading(keys)
    asks_for = _ASKS_FOR.get("letter" if keys.options else kind)
    instruction = _INSTRUCTION.format(asks_for) if asks_for else _MATH_INSTRUCTION
    key = lru_cache(maxsize=256)(keys.key)
    return Reader(instruction, reading.extract, key, keys.value, reading.states, _is_free_text)


def _is_free_text(answer: str) -> bool:
    if len(answer) > 300 or is_code(answer):
        return len(answer) > 60 or "\n" in answer
    # A list of short items can be repeated. Three Chinese or Japanese characters count as a word.
    word = re.compile(r"(?<![\\\w])[^\W\d]{2,}|[\u3040-\u9fff]{3}")
    counts = [len(word.findall(part)) for part in re.split("[,;] ", answer)]
    return max(counts) > (4 if sum(counts) > 12 else 7) and not words.abstains(answer)


class _Reading:
    def __init__(self, keys: Keys) -> None:
        self.keys, self.kind, self.question = keys, keys.kind, keys.question

    def extract(self, reply: str) -> str | None:
        text = stated.own_part(stated.visible(reply))
        vote = self._read(text)
        if not vote or vote.isalpha() or self.kind not in ("auto", "number") or is_code(vote):
            return vote
        start, end = text[:-SPAN], text[-SPAN:]
        if not _THREE_PLACES.search(end) or self.keys.wants == "spelling":
            return vote
        context = f"{self.question.text[-SPAN:]}\n{end}".lower()
        if not _COMMA_LANGUAGE.search(context):
            return vote
        # German reads 1.250 and 1,250 the other way round, but models that write German often
        # write English numbers. A vote that rests on one needs more to go on.
        thousands = self._read(start + _DOUBTFUL.sub(r"\1\3", end))
        if thousands == self._read(start + _DOUBTFUL.sub(r"\1.\3", end)):
            return vote
        has_commas = any(mark == "," for _, mark, _ in _DOUBTFUL.findall(end))
        is_grouped = re.search(r"\d,\d\d?\b|\.\d\d0\b", context)
        return thousands if is_grouped and not has_commas else None

    def states(self, reply: str) -> bool:
        return bool(self._stated(stated.own_part(stated.visible(reply))))

    def _read(self, text: str) -> str | None:
        vote = self._stated(text)
        if vote is None:
            guesses = guess.candidates(text, self.question, self.keys.wants, self.kind == "text")
            vote = next(filter(None, map(self._vote, filter(None, guesses))), None)
        return vote or None

    def _stated(self, text: str) -> str | None:
        if not text or (self.kind in ("auto", "math") and stated.is_unfinished(text)):
            return ""
        weak: str | None = None  # What stands unless an earlier statement is plainer.
        for said in stated.statements(text):
            if not said:
                return weak or ""
            if _COMMENT.match(said) and said not in self.question.words:
                is_verdict = said.count(" ") < 2 and text.rstrip(".*").endswith(said)
                weak = weak or (self._vote(said) if is_verdict else weak)
            elif (vote := self._vote(said)) is None:
                weak = weak or ""  # An answer of another kind leaves nothing to guess.
            elif self.kind == "choice" and vote and not (vote.isupper() or words.abstains(vote)):
                weak = weak or vote  # It may be the text of an option whose letter came before.
            else:
                return vote
        if weak is not None:
            return weak
        if len(text) > 400 and not text.startswith("```"):
            return None
        alone = guess.bare(text, 12 if self.kind == "text" else 4) or guess.lack(text)
        return self._vote(alone) if alone else None

    def _vote(self, said: str) -> str | None:
        """The vote that a statement casts, if it can be an answer of this kind."""
        kind, options = self.kind, self.keys.options
        if numbers.INTEGER.fullmatch(said) and not options:
            return None if kind == "yesno" else said
        takes_anything = kind in ("auto", "text")
        if is_code(said):
            code = said[1:-1].strip()
            if takes_anything and code and not (code in options or numbers.INTEGER.fullmatch(code)):
                return said
            said = code
        if len(said) > SPAN:
            return said if takes_anything else ""
        said = without_latex(said)
        if (vote := self.keys.option(said)) is not None:
            return vote
        if words.abstains(said):
            return said
        if words.REFUSAL.search(said) or not said.strip(" \n.,:*_?$"):
            return ""
        if kind in ("yesno", "choice"):
            is_label = said.count(" ") < 4 and not _NO_LABEL.search(said)
            return said if kind == "choice" and is_label and not options else None
        if " " in said and (part := guess.complement(said, self.question, self.keys.wants)):
            return self._vote(part)
        return said if kind == "text" or self.keys.wants == "spelling" else self._valued(said)

    def _valued(self, said: str) -> str | None:
        """The vote under a kind that can hold numbers."""
        text = notation.tidy(said.strip("[]") if self.kind == "number" else said)
        name, value = notation.solved(text)
        if not name and value != text:
            said = value  # The result of a sum.
        if amount := self.keys.quantity(value):
            if not amount.unit and not name and not self.keys.keeps_spelling(value):
                return amount.number
            wavers = self.kind == "number" and re.match(r"(?:\w+ )?or (?:\w+ )?\d", amount.unit)
            return "" if wavers else said
        is_sentence = self.keys.wants in ("number", "math") and _SENTENCE.match(said)
        if is_sentence and (part := guess.number(said, self.question)):  # "She has 29 pencils"
            return self._valued(part)
        is_constant = notation.is_formula(value) and re.search(r"\\(?:sqrt|pi)|\^", value)
        return said if self.kind != "number" or is_constant else None
