"""`suffice label`."""

import argparse
import os

from suffice._question import Question
from suffice._runtime.lessons import Lessons
from suffice.answers import AUTO
from suffice.cli.display import say
from suffice.cli.signals import interruptible
from suffice.control import Adaptive
from suffice.control.learner import Learner
from suffice.datasets import check_not_input
from suffice.errors import InputError
from suffice.store import Store, StoredNotebook


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Type each right answer. An empty line skips a question, and Ctrl-D ends."
    add = parser.add_argument
    add("store", metavar="DB", help="the store of a run with several models")
    add("-n", "--count", type=int, default=20, help="the most questions to ask (default: 20)")
    add("--out", metavar="FILE", help="also write the profile here, for --profile")
    add("--use-gold", action="store_true", help="take the data set's gold answers, and ask nothing")


async def run(args: argparse.Namespace) -> int:
    _check_paths(args)
    async with Store(args.store) as store:
        if not (notebook := await StoredNotebook.latest(store.database)):
            raise InputError(f"{args.store} has learnt nothing. That takes several models.")
        lessons = Lessons(Learner(notebook.arms, Adaptive()), is_priced=False)
        lessons.resume(notebook, AUTO)
        items = [item for _, item, _ in notebook.disputes]
        labelled = 0
        try:
            for question, answers in lessons.disputes(args.count):
                if args.use_gold:
                    gold = next(item.gold for item in items if item.question == question)
                else:
                    # Sorted and without their arms, so that nothing hints at whose answer is whose.
                    given = sorted({answer for arm in answers.values() for answer in arm if answer})
                    gold = _ask(Question.parse(question).text, given)
                if gold:
                    lessons.label(question, gold)
                    labelled += 1
        except EOFError:
            say("")
        finally:
            lessons.save(notebook)
    if args.out:
        lessons.learner.profile.save(args.out)
    left = len(lessons.disputes(len(items)))
    say(f"Labelled {labelled:,}; {left:,} still in dispute. A run with this store uses the labels.")
    return 0


def _check_paths(args: argparse.Namespace) -> None:
    if not os.path.isfile(args.store):
        raise InputError(f"There is no store at {args.store}.")
    check_not_input(args.out, args.store, "the store")


def _ask(question: str, answers: list[str]) -> str:
    with interruptible():
        return input(
            f"\n{question}\n\nAnswers given: {' | '.join(answers)}\nRight answer: "
        ).strip()
