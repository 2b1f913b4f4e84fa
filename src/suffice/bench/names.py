"""Arms' names: "model/strategy", then any settings in brackets."""

import re

_ARM = re.compile(r"(?:(?P<model>.*)/)?(?P<strategy>[^/(]*)(?:\((?P<settings>[^/]*)\))?", re.DOTALL)


def split_name(arm: str) -> tuple[str, str, list[str]]:
    """The model, strategy and settings of a name such as "org/model/debate(rounds=3)"."""
    if match := _ARM.fullmatch(arm):
        settings = [setting.strip() for setting in (match["settings"] or "").split(",")]
        return match["model"] or "", match["strategy"], list(filter(None, settings))
    model, _, strategy = arm.rpartition("/")
    return model, strategy, []
