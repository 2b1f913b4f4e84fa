"""Voting on free text: a model says which replies say the same."""

import asyncio
import random
import re
from collections import Counter

from suffice._model import Model
from suffice._question import Question
from suffice.judges.asking import Ask, capped, prompt, stored_name

_VERDICT_TOKENS = 512
_MOST_SHOWN = 6
"""A new reply is compared with this many of the largest groups, which bounds the prompt."""
_TASK = (
    "You compare replies to a question. Two replies are the same only if they reach the same "
    "conclusion and no fact in one contradicts the other. Wording, order and length don't matter."
)
_ASK = (
    "Does the new reply give the same answer as one of the earlier replies? If not, or if you are "
    'unsure, write only "No". If it does, write only "Yes" and that reply\'s id.'
)
"""Asked which reply matches, a small model names one whatever they say. Asked this, it says no."""
_VERDICT = re.compile(r"""[\s*`"']*(?:yes\W+)?(?:id\W*)?(\d{3})[\s*`"'.)]*""", re.IGNORECASE)


class Meaning:
    """A kind of answer for free text: replies that say the same are one vote.

    Args:
        judge: The model that compares replies, or its "prefix:name".
    """

    def __init__(self, judge: Model | str) -> None:
        self.model = capped(judge, _VERDICT_TOKENS)
        self.name = stored_name(self.model)

    def __repr__(self) -> str:
        return f"Meaning({self.model!r})"

    def __call__(self, reply: str) -> str | None:
        """A reply's answer is all of it."""
        return reply.strip() or None


class MeaningGroups:
    """One question's replies in groups. A group is named by its first reply."""

    def __init__(self, judge: Model, question: Question) -> None:
        self._judge, self._question = judge, question
        self._names: dict[str, str] = {}
        self._sizes: Counter[str] = Counter()
        self._turn = asyncio.Lock()
        """Replies are placed one at a time, or two that say the same could each start a group."""

    async def place(self, reply: str, ask: Ask) -> str:
        """The name of the reply's group."""
        async with self._turn:
            name = self._names.get(reply) or await self._match(reply, ask) or reply
            return self.join(reply, name)

    def join(self, reply: str, name: str) -> str:
        self._names[reply] = self._names[name] = name
        self._sizes[name] += 1
        return name

    async def _match(self, reply: str, ask: Ask) -> str | None:
        shown = [name for name, _ in self._sizes.most_common(_MOST_SHOWN)]
        if not shown:
            return None
        # The ids depend on all the texts, so no reply can know one and tell the judge to write it.
        ids = random.Random(ascii([reply, shown])).sample(range(100, 1000), len(shown))
        groups = dict(zip(ids, shown, strict=True))
        earlier = [{"id": number, "reply": text} for number, text in groups.items()]
        texts = {"earlier_replies": earlier, "new_reply": reply}
        said = await ask(self._judge, prompt(_TASK, self._question, texts, _ASK))
        verdict = _VERDICT.fullmatch(said or "")
        return groups.get(int(verdict[1])) if verdict else None
