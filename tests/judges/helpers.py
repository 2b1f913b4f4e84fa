import json

from suffice.testing import FakeModel


def shown_in(messages):
    """The JSON that a judge was given."""
    return json.JSONDecoder().raw_decode(messages[-1]["content"])[0]


def by_first_word(messages):
    shown = shown_in(messages)
    topic = shown["new_reply"].split()[0]
    same = [each["id"] for each in shown["earlier_replies"] if each["reply"].split()[0] == topic]
    return f"Yes, id {same[0]}." if same else "No"


def sorter(**settings):
    """A judge for which replies are the same if they begin alike."""
    return FakeModel(lambda request: by_first_word(request.messages), name="judge", **settings)


def verdict_on(messages, right):
    return f"I checked.\nVerdict: {'yes' if right in shown_in(messages)['reply'] else 'no'}"


def verifier(right, **settings):
    return FakeModel(lambda r: verdict_on(r.messages, right), name="judge", **settings)


async def solved(solver, questions, *budget, **settings):
    return [result async for result in solver.solve_many(questions, *budget, **settings)]
