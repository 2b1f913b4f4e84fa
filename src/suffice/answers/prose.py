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

from suffice.answers.keys import Keys, without_latex
from suffice.answers.math import notation, numbers
from suffice.answers.reader import FIXED_FORM, Reader
from suffice.answers.text import guess, stated, words
from suffice.answers.text.question import Question
from suffice.answers.text.stated import SPAN, Statement, is_code

# Offered "unknown", a small model takes it for plain facts too. So it is offered only where the
# form of the answer leaves no other way to abstain.
_FREE = 'End with "Answer:" and only your short final answer.'
_INSTRUCTIONS = {
    "auto": _FREE,
    "text": _FREE,
    "number": FIXED_FORM.format("the number"),
    "choice": FIXED_FORM.format("the option that you choose"),
    "letter": FIXED_FORM.format("the letter of your option"),
    "yesno": FIXED_FORM.format('"yes" or "no"'),
    "math": "Put the final answer, without units, inside \\boxed{...}, "
    'or "unknown" if it can\'t be known.',
}

_REMARK = re.compile(
    r"""(?: (?:in)?(?:correct|consistent|valid) | right | wrong | reasonable | verified | confirmed
          | clear | obvious | straightforward | simple | as\ follows | below$ | based\ on
          | (?:given|found|obtained|provided|written|expressed|presented)\ (?:by|in|above)
          | not\ \W?(?:[A-J]|[\d.]+)\W?$
          | (?:[a-z]+\ ){1,6}options$ ) (?![\w-])""",
    re.X,
)
"""What follows "the answer is" in a remark about an answer. Most can also be an answer."""
_COMMENTS = re.compile(
    r"""(?: because | (?:since|as)\ (?:it|there|they|we|the|this|\w+(?:ed|wn)) | so | and\ I | i\.e
          | which | not(?=\ [A-Z\d]) | です | 입니다
          | The(?:y|ir|se|re|refore)? | This | That | Those | Thus | Thanks? | It | I | S?[Hh]e
          | As | So | Here | Note | Let | Please\ let | Hope | Because | Since | Explanation
          | Reason(?:ing)? ) \b""",
    re.X,
)
"""How a reason or a remark begins, after an answer."""
_ADDS = re.compile(
    r"\b(?:also|too$|as well|another|additional|extra|plus|but|unless|except|(?:in|ex)clud\w+)\b"
)
_NO_LABEL = re.compile(r"^an? |^[Nn]one of|\b(?:or|is|are)\b|[=≈]|^not \w$|(?: .*){4}")
_CLAUSE = re.compile(
    r"[^\W\d]+(?:: | (?:[^\W\d]+ ){0,5}(?:[a-z]+s|have|had|are|were|will|[a-z]+ed) )[^\\]*$"
)
_LETTERS = frozenset("ABCDEFGHIJ")
_WORD = re.compile(r"(?<![\\\w])[^\W\d]{2,}|[\u3040-\u9fff]{3}")
"""Three Chinese or Japanese characters count as one."""


def prose_reader(kind: str, question: str) -> Reader:
    keys = Keys(kind, Question(question))
    reading = _Reading(keys)
    instruction = _INSTRUCTIONS["letter" if keys.options else kind]
    return Reader(instruction, reading.extract, keys.key, keys.value, reading.states, _is_free_text)


def _is_free_text(answer: str) -> bool:
    if len(answer) > 300 or is_code(answer):
        return len(answer) > 60 or "\n" in answer
    # A list of short items can be repeated.
    counts = [len(_WORD.findall(part)) for part in re.split("[,;] ", answer)]
    return max(counts) > (4 if sum(counts) > 12 else 7) and not words.abstains(answer)


class _Reading:
    def __init__(self, keys: Keys) -> None:
        self.keys, self.kind, self.question = keys, keys.kind, keys.question

    def extract(self, reply: str) -> str | None:
        text = stated.own_part(reply)
        if (vote := self._stated(text)) is not None:
            return vote or None
        guesses = guess.candidates(text, self.question, self.keys.wants, self.kind)
        return next(filter(None, (self._vote(said, text) for said in guesses if said)), None)

    def states(self, reply: str) -> bool:
        return bool(self._stated(stated.own_part(reply)))

    def _stated(self, text: str) -> str | None:
        if (said := stated.closing(text)) and (vote := self._plain_vote(said)):
            return vote
        if not text or (self.kind in ("auto", "math") and stated.is_unfinished(text)):
            return ""
        weak: str | None = None  # What stands unless an earlier statement is plainer.
        for statement in stated.statements(text):
            if not (said := self._answer_in(statement)):
                return weak or ""
            if _REMARK.match(said) and said not in self.question.words:
                if said.count(" ") < 2 and text.rstrip(".*").endswith(said):
                    weak = weak or self._vote(said, text)
            elif (vote := self._vote(said, text)) is None:
                if said != statement.head and self._vote(statement.head, text):
                    return ""  # The last answer is in doubt, so an earlier one mustn't stand in.
                weak = weak or ""  # An answer of another kind leaves nothing to guess.
            elif self.kind == "choice" and vote and not (vote.isupper() or words.abstains(vote)):
                weak = weak or vote  # It may be the text of an option whose letter came before.
            else:
                return vote
        if weak is not None:
            return weak
        alone = guess.bare(text, 12 if self.kind == "text" else 4) or guess.lack(text)
        return self._vote(alone, text) if alone else None

    def _answer_in(self, statement: Statement) -> str:
        """Its head, if the rest can only be a comment on that. In doubt, all of it."""
        head, rest = statement
        more = rest.strip(' \n.,;!。*"”')
        is_head = not more or self._is_comment(head, rest, more)
        return head if is_head else stated.unwrapped(head + rest)

    def _is_comment(self, head: str, rest: str, more: str) -> bool:
        if stated.CARRIES_ON.match(more):
            return False
        is_reason = bool(re.match("(?i:because|since|explanation|reason)", more))
        if self.keys.wants == "choice" and (picked := self.keys.option(head)):
            return is_reason or not words.names_another(more, picked, self.keys.options)
        if head.lower() in ("yes", "no", "true", "false"):
            return not re.match(r"\S*\d", more)  # As in "No. A-17".
        if self.keys.wants in ("yesno", "choice") or words.abstains(head):
            return True
        if self.kind in ("auto", "text") and not is_reason and _ADDS.search(more):
            return False
        is_after_value = self._is_apart(head, rest, more) and self.keys.has_value(head)
        is_comment = is_after_value or bool(_COMMENTS.match(more))
        return self.question.offers(head) or (is_comment and not self.question.wants_sentences)

    def _is_apart(self, head: str, rest: str, more: str) -> bool:
        """Not so after an abbreviation or an ordinal, as in "5 Mio. Euro" and "3. März 2031"."""
        if rest[0] != "." or more[0].isdigit():
            return rest[0] != "."
        if head[-1:].isdigit() and self.keys.wants in ("number", "math"):
            return True
        return more.count(" ") > 2 and not re.fullmatch(r"\d\d?", head)

    def _plain_vote(self, said: str) -> str | None:
        """A whole number or an option's letter, which most votes are and which need no reading."""
        letter = said.strip("()")
        if self.keys.options or (self.kind == "choice" and letter.isalpha()):
            return letter if letter in (self.keys.options or _LETTERS) else None
        return said if self.kind != "yesno" and numbers.INTEGER.fullmatch(said) else None

    def _vote(self, said: str, reply: str) -> str | None:
        """The vote that a statement casts, if it can be an answer of this kind."""
        if is_code(said) and self.kind not in ("auto", "text"):
            said = said[1:-1].strip()
        if vote := self._plain_vote(said.strip("`")):
            return vote
        if is_code(said) or len(said) > SPAN:
            return said if self.kind in ("auto", "text") and said.strip("` \n") else ""
        said = without_latex(said)
        if (vote := self.keys.option(said)) is not None:
            return vote
        if words.abstains(said):
            return said
        if words.REFUSAL.search(said) or not said.strip(" \n.,:*_?$`"):
            return ""
        if self.kind in ("yesno", "choice"):
            takes_labels = self.kind == "choice" and not self.keys.options
            return said if takes_labels and not _NO_LABEL.search(said) else None
        if " " in said and (part := guess.complement(said, self.question, self.keys.wants)):
            return self._vote(part, reply)
        if self.kind == "text" or self.keys.wants == "spelling":
            return said
        if self.kind != "math":
            said = numbers.localised(said, self.question.text[-SPAN:], reply[-SPAN:])
        return said and self._valued(said)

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
        is_clause = self.keys.wants in ("number", "math") and _CLAUSE.match(said)  # "She has 29"
        if is_clause and (part := guess.number(said, self.question, self.kind)):
            return self._valued(part)
        is_constant = notation.is_formula(value) and re.search(r"\\(?:sqrt|pi)|\^", value)
        return said if self.kind != "number" or is_constant else None
