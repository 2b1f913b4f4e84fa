"""What a question's wording says about its answer.

The cues are mostly English. Each is used so that missing it can lose or split a vote, but can't
merge two. They are looked for on first need, since most answers need none of them.
"""

import re
from functools import cached_property

from suffice.answers.text.stated import SPAN, unwrapped

_YES_NO = re.compile(
    r"\byes(?: or |/)no\b|(?:^|[.:\n,] ?)(?:is|are|was|were|does|did|has|have|should"
    r"|(?:do|can|could|will|would)(?! you (?:know|tell|help|please|give|find|write|explain)))"
    r" (?:(?! or |\b(?:how|what|which|who)\b)[^.?\n]){1,300}\?\s*$"
)
_NUMBER = re.compile(
    r"\bhow (?:many|much|old|long|far|fast|tall)\b|\b(?:calculate|compute|evaluate|solve)\b"
    r"|\bwh(?:at|ich) (?:year|number|percent)|\d ?[+*×^] ?\d|\d [-/%] \d"
    r"|\b(?:what|find)\b[^.?]{0,40}\b(?:sum|product of|value|total|number|area|cost|probability"
    r"|perimeter|volume|length|distance|speed|average|price|remainder|amount|result|prime)\b"
    r"|\bwie ?viel|\bcombien|\bcuánt|\bquant[oaie]s?\b|сколько|多少|几|いくつ|いくら"
)
_COUNTED = (
    r"wh\w+|the|an?|th\w\w|each|one|other|any|some|same|as|or|(?:larg|small|great)e(?:r|st)|least"
    r"|total|next|missing|original|first|second|third|digit|prime|whole|real|natural|even|odd"
    r"|positive|negative|rational|complex|mixed|decimal"
)
"""Words before "number" that leave it a quantity. Any other makes it a name, as in "PO number"."""
_SPELLING = re.compile(
    r"\b(?:version|release|zip|postcode|id|identifier|sku|isbn|iban|pin|password|string|print"
    r"|output|variable|case.sensitive|(?:post(?:al)?|error|product|promo|discount) code"
    rf"|(?!(?:{_COUNTED}) )\w+ (?:number(?! of)|no(?=[.?]))"
    r"|wh(?:ich|at) (?:section|clause))\b|\) returns?\b"
)
_CODE = re.compile(r"\b(?:sql|query|code|function|script|regex|command|program)\b")
_ORDER = re.compile(r"\b(?:order|sort|arrange|rank|sequence|respectively|steps|first|top)")
_SET = re.compile(r"\b(?:all|list|roots|solutions|zeros|solve|factors|values|labels|tags)\b")
_ESSAY = re.compile(r"\W*(?:please )?(?:explain|write|describe|summari[sz]e|discuss|draft|why)\b")
_SENTENCES = re.compile(r"\b(?:why|cause[sd]?|reasons?|translate|rewrite|quote|summari[sz]e)\b")
_IDLE = {"the", "a", "an", "of", "in", "on", "at", "for", "s", "is", "are", "it", "his", "her"}
_IDLE |= {"their", "now", "left", "remaining", "all", "altogether", "total"}
_SECOND_OPTION = re.compile(r"[Bb][)\].:]")
_LISTED = re.compile(r"(?:^|(?<=\s))[(\[]?([A-Za-z])(?:[)\]]|[.:](?=\s))[ \t]*")


class Question:
    def __init__(self, text: str) -> None:
        self.text = text
        self.options = _options(text) if _SECOND_OPTION.search(text) else {}
        """The text of each option that it lists from A on, by letter."""

    @cached_property
    def asking(self) -> str:
        """The part that asks, in lower case, without most of any document that comes with it."""
        text = self.text.lower().strip()
        if (end := text.rfind("?", -300)) < 0:
            return text if len(text) < 400 else f"{text[:200]}\n{text[-200:]}"
        return re.split(r"[.!?]\s|\n", text[max(end - 300, 0) : end])[-1] + text[end:]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.asking))

    @cached_property
    def wants(self) -> str | None:
        """One of "yesno", "spelling" (an identifier), "code", "essay" and "number", if it shows."""
        cues = {"yesno": _YES_NO.search, "spelling": _SPELLING.search}
        cues |= {"essay": _ESSAY.match, "number": _NUMBER.search}
        want = next((want for want, shows in cues.items() if shows(self.asking)), None)
        return "code" if want in (None, "essay") and _CODE.search(self.asking) else want

    @cached_property
    def wants_sentences(self) -> bool:
        """Whether a reason or a second sentence would be a part of the answer."""
        return self.wants in (None, "essay") and _SENTENCES.search(self.asking) is not None

    def offers(self, said: str) -> bool:
        """Whether it is one of the alternatives that the question names."""
        is_choice = "or" in self.words and said.count(" ") < 3
        return is_choice and re.search(rf"\b{re.escape(said.lower())}\b", self.asking) is not None

    def lacks(self, phrase: str) -> bool:
        """Whether a phrase tells anything that the question hasn't settled."""
        told = set(re.findall(r"\w+", phrase.lower())) - _IDLE
        # Where things are counted, the rest of the problem is their setting.
        known = self.text[-SPAN:].lower() if "how many" in self.asking else self.asking
        return not told <= set(re.findall(r"\w+", known)) or any(map(self.pairs, told))

    def pairs(self, word: str) -> bool:
        """Whether it asks about this and something else, as in "the rent and the deposit"."""
        joined = rf"\b{word} (?:and|or)\b|\b(?:and|or) (?:the )?{word}\b"
        return re.search(joined, self.asking) is not None

    @cached_property
    def predicate(self) -> str:
        """The "wrote Emma" of "Who wrote Emma?"."""
        asked = re.search(r"\bWh(?:o|ich) ([^,?:]+)[^?]*\?\s*$", self.text[-200:])
        return asked[1] if asked else ""

    @cached_property
    def is_about_order(self) -> bool:
        return _ORDER.search(self.asking) is not None

    @cached_property
    def wants_a_set(self) -> bool:
        return _SET.search(self.asking) is not None and not self.is_about_order


def _options(text: str) -> dict[str, str]:
    run: list[re.Match[str]] = []
    best = run
    for mark in _LISTED.finditer(text):
        if mark[1] in "Aa":
            run = [mark]
        elif run and ord(mark[1]) == ord(run[-1][1]) + 1:
            run.append(mark)
            best = run
    # "(a) ... (b) ..." are more often the parts of one question.
    if len(best) < (3 if best and best[0][1] == "a" else 2):
        return {}
    ends = [mark.start() for mark in best[1:]] + [len(text)]
    return {
        mark[1].upper(): unwrapped(text[mark.end() : end].partition("\n")[0][:SPAN])
        for mark, end in zip(best, ends, strict=True)
    }
