"""Statements in words: options, yes or no, abstentions, dates, times and plain text."""

import re
import unicodedata
from collections.abc import Mapping

from suffice.answers.text.stated import CARRIES_ON, unwrapped

_LETTER = re.compile(
    r"""(?i:both\ |la\ )?(?:(?i:the\ )?(?i:options?|choices?|letter|answer):?\ )?["'<]?
    (?: [(\[]\ ?([A-Za-z])\ ?[)\]](?!\w)
      | ([A-Za-z])(?=\)|["'>]?$)
      | ([B-HJ]|[AI](?!\ (?!(?:because|since|as|is|and|or|which|with|for)\b)[a-zA-Z\d]))
        (?=[\s,:;!"，（]|\.(?!\w)|です|입니다)(?!\ ?(?:[=≈]|\\approx)) )""",
    re.X,
)
_LETTERS = r"([A-J](?:(?:,\ |,?\ and\ )[A-J]\b)*)"
_LAST_LETTER = re.compile(
    rf"""(?: \b(?:so|just|only|leaves|is|be|choose|pick|select|with|option|choice|matches|la|letra)
             :?\ \(? | \ \( | 选择? ) {_LETTERS}\)?$
      | \b(?:corresponds\ to|matches)\ option\ \(?([A-J])\b
      | \b{_LETTERS}\)?\ (?:is|are)\ (?:the\ )?(?:correct|right|best|answer|most)\b""",
    re.X,
)
_AND = re.compile(r"[,;&、\n] ?(?:and )?| (?:and|und|et|y) |和|(?<=^[A-Z]) (?=[A-Z]\b)")
_WAVERS = re.compile(r"(?:\bor (?:maybe |possibly |option )?|^\W?[A-J]\W? ?/ ?)\(?[A-J]\b(?![-=])")
_MENTIONED = re.compile(r"(?<![^\s(*+])(?![AI] (?!(?:is|and|as|too)\b)\w)[A-J](?![\w'’-]| ?=)")
NEGATES = re.compile(
    r"\b(?:not|never|neither|cannot|incorrect|wrong|except|if)\b|n['’]t\b|不选", re.I
)

_YES = "yes|true|sí|si|oui|ja|sim|sì|tak|evet|да|是的|是|はい|네|예|نعم"
_NO = "no|false|non|nein|não|nee|nej|nie|hayır|нет|不是|否|いいえ|아니요|لا"
_YES_NO = re.compile(
    rf"(?:({_YES})|{_NO})\**(?:$|"
    r"[.,;:!，。\n—] ?| [-–—(] ?| (?=(?:it|he|she|they|we|you|i|the|as)\b))",
    re.I,
)

_SOURCE = (
    r"(?:the\s|this\s)?(?:\w+\s)?(?:text|context|document|passage|report|article|information|data"
    r"|excerpt|source|contract|invoice|ticket|e-?mail|question|problem|table|note|record)s?"
    r"(?:\sprovided|\sgiven|\sabove)?"
)
_TOLD = "stated|specified|mentioned|given|provided|known|disclosed|indicated|determinable"
NO_ANSWER_LABEL = re.compile(
    r"\b(?:unknown|n/a|not\sapplicable|unclear|undetermined|unspecified|unanswerable"
    rf"|(?:not|none)\s(?:{_TOLD}))\b"
)
_ABSTENTION = re.compile(
    rf"""(?: (?:i'm\ |i\ am\ )?sorry,?\ (?:but\ )? | unfortunately,?\s
      | (?:based\ on|from)\ {_SOURCE},?\ )?
    (?: (?:(?:it|this|that|the\ answer)(?:\ is|'s)\ )?(?:{NO_ANSWER_LABEL.pattern})
        (?:\ (?:(?:in|from|by|based\ on)\ {_SOURCE}|without\ .*)
          |(?:\ [(—–-]|[,:])\ ?(?:{_SOURCE}.*n[o']t|.*n[o']t\ (?:{_TOLD}|enough|in))\b.*)?
      | (?:.*\ (?:is|are|was)\ ?)?n[o']t\ (?:explicitly\ )?
        (?: (?:stated|specified|mentioned|known|disclosed)(?:\ anywhere|\ here)?
          | (?:(?:{_TOLD}|found|reported|listed|named|available|present|shown|clear)\ )?
            (?:in|on|from)\ {_SOURCE} )
      | (?:i\ )?(?:really\ )?(?:do\ not|don't)\ (?:know|have\ (?:enough|that)\ information)\b.*
      | (?:i'm\ |i\ am\ )?(?:not\ sure|unsure) | (?:i\ have\ )?no\ idea
      | (?:.*\ )?(?:can\ ?not|can't|could\ not)\ be\ (?:determined|answered|known|inferred)\b.*
      | (?:i\ |we\ |i'm\ |i\ am\ |it's\ |it\ is\ )?
        (?:can\ ?not|can't|could\ ?n[o']t|(?:unable|impossible|not\ possible)\ to)
        \ (?:determine|tell(?!\ you)|say|find\ .*\ in\ {_SOURCE})\b.*
      | (?:there\ is\ ?|there's\ )?(?:n[o']t\ enough|insufficient|no)
        \ (?:information|context|mention)(?:\ (?:{_TOLD}|available|about|on|of|in|to|is)\b.*)?
      | (?:not\ enough|insufficient)\ data
      | no\ .*\ (?:is|are|was)\ (?:{_TOLD})(?:\ in\ {_SOURCE})?
      | (?:{_SOURCE}|it)\ (?:(?:does|do|did)\ ?n[o']t|never)\ (?:explicitly\ )?
        (?:say|state|specify|mention|name|identify|indicate|disclose|tell|list
          |(?:give|provide|contain|include|have)\ .*
           (?:information|details|figure|name|date|answer|number|amount|value|total)).*
      | {_SOURCE}\ (?:gives|makes|contains|provides|has)\ no
        \ (?:\w+\ )?(?:mention|information|figure).*
      | unbekannt|(?:ich\ )?weiß\ (?:es\ |ich\ )?nicht|nicht\ angegeben|keine\ angabe|inconnue?
      | je\ ne\ sais\ pas|non\ précisée?|no\ (?:lo\ )?sé|desconocido|no\ se\ (?:especifica|menciona)
      | não\ sei|non\ lo\ so
      | (?:я\ )?не\ знаю|неизвестно
      | 我?不知道|未知|无法确定|未提及|不明|わかりません )""",
    re.X,
)
_LACKS = re.compile(r"n[o'/eãi]|un|in[cs]|imp|kei|desc|[^\0-\u03ff]")
"""Every abstention has one of these, which is far quicker to rule out."""
_SAYS_MORE = re.compile(r"\b(?:but|however|though|although|probably|maybe|likely)\b|; ")
REFUSAL = re.compile(
    r"\b(?:i|we)(?: can ?not| can['’]t| won['’]t|(?: am|['’]m| are) (?:unable|not able) to) "
    r"(?:\w+ )?(?:help|assist|provide|give|answer|solve|comply|do|share|choose|pick|access|say)\b"
    r"|\bsorry,? but\b",
    re.I,
)

_MONTHS = "january february march april may june july august september october november december"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_DATES = [
    re.compile(r"(?P<year>\d{4})[-/年](?P<month>\d\d?)[-/月](?P<day>\d\d?)日?"),
    re.compile(rf"(?P<month>[a-z]{{3,9}})\.? {_DAY}(?:,? (?P<year>\d{{4}}))?"),
    re.compile(rf"{_DAY} (?:of )?(?P<month>[a-z]{{3,9}})\.?(?:,? (?P<year>\d{{4}}))?"),
]
_TIME = re.compile(r"(1[0-2]|0?\d)(?:[:.](\d\d(?::\d\d)?))? ?([ap])\.?m\.?")


def fold(text: str) -> str:
    """Text without its spacing, leading article and the case of its ordinary words."""
    words = unicodedata.normalize("NFC", text).replace("’", "'").rstrip("!").split()
    if len(words) > 1 and words[0].lower() in ("the", "a", "an") and len(words[1]) > 1:
        del words[0]
    return " ".join(word.casefold() if _is_ordinary(word) else word for word in words)


def _is_ordinary(word: str) -> bool:
    """False where case may matter: in iOS, aB3x, /tmp/A, 'Ab' or CO."""
    parts = word.strip(",;:.()").replace("'s", "").split("-")
    return all(p.isalpha() and (p[1:] == p[1:].lower() or (p.isupper() and p[2:])) for p in parts)


def moment(text: str) -> str | None:
    """One spelling for a date or a time of day. 01/02/2024 has two meanings, so it has none."""
    text = text.lower().removeprefix("the ")
    if re.fullmatch(r"0[1-9]:\d\d", text):
        text += " am"  # The leading zero marks a 24-hour clock.
    if time := _TIME.fullmatch(text):
        hour, minutes = int(time[1]) % 12, time[2] or "00"
        return f"{hour + 12}:{minutes}" if hour and time[3] == "p" else f"{hour}:{minutes}{time[3]}"
    for date in filter(None, (pattern.fullmatch(text) for pattern in _DATES)):
        for number, name in enumerate(_MONTHS.split(), 1):
            if name.startswith(date["month"]) or date["month"].lstrip("0") == str(number):
                return f"{date['year'] or ''}-{number:02}-{int(date['day']):02}"
    return None


def abstains(text: str) -> bool:
    """Whether all that a statement says is that the answer isn't known."""
    text = text[:200].lower().replace("’", "'")
    if len(text) == 200 or not _LACKS.search(text):
        return False
    return bool(_ABSTENTION.fullmatch(text)) and not _SAYS_MORE.search(text)


def yes_or_no(text: str) -> str | None:
    """The yes or no that a text opens with, unless a condition follows it."""
    said = _YES_NO.match(text := text.lstrip("*\"'(¡"))
    if not said or CARRIES_ON.match(text, said.end()):
        return None
    return "yes" if said[1] else "no"


def letters(text: str, options: Mapping[str, str]) -> str | None:
    """The options that a statement picks, by letter or by their text. Empty if it wavers."""
    if named := _named(text, options):
        return named
    text = unicodedata.normalize("NFKC", text) if len(text) == 1 else text
    if re.fullmatch(r"[A-J]{2,}", text) and options and list(text) == sorted(set(text)):
        text = ", ".join(text)
    elif re.fullmatch(r"[(\[{][^()\[\]]{4,}[)\]}]", text):
        text = text[1:-1]
    first, *more = (_letter(unwrapped(part.strip()), options) for part in _AND.split(text)[:30])
    if not first or (not _LETTER.match(text) and not all(more)):
        return None
    # "B, and A is wrong" picks one, and "B, D and some of E" can't be told.
    picked = {first, *filter(None, more)} if all(more) and not NEGATES.search(text) else {first}
    vote = ", ".join(sorted(picked))
    is_own_text = not options and ")" in text[:3] and not any(more)  # As in "B) Vitamin C".
    goes_on = CARRIES_ON.match(text.partition(" ")[2]) or names_another(text, vote, options)
    if _WAVERS.search(text) or (goes_on and not is_own_text):
        return ""
    return vote if not options or picked <= options.keys() else None


def names_another(text: str, vote: str, options: Mapping[str, str]) -> bool:
    """Whether it brings up an option besides those picked, other than to rule that one out."""
    picked = set(vote.split(", "))
    for letter in picked & options.keys():
        text = text.replace(options[letter], "")  # As in "Both A and B".
    kept = " ".join(part for part in re.split("[.,;] ", text) if not NEGATES.search(part))
    return not (set(_MENTIONED.findall(kept)) - picked).isdisjoint(options or "ABCDE")


def closing_letter(text: str, options: Mapping[str, str]) -> str | None:
    """The option that a sentence arrives at, as in "That leaves only C"."""
    picks = {"".join(pick) for pick in _LAST_LETTER.findall(text)}
    if len(picks) != 1 or NEGATES.search(text) or _WAVERS.search(text):
        return None
    return letters(picks.pop(), options)


def _letter(text: str, options: Mapping[str, str]) -> str | None:
    letter = _LETTER.match(text)
    return _named(text, options) or (letter and "".join(letter.groups("")).upper())


def _named(text: str, options: Mapping[str, str]) -> str | None:
    if not options or text.strip("()") in options:
        return None
    said = {letter: re.sub(rf"^\(?{letter}[).:] ", "", text) for letter in options}
    named = [letter for letter, option in options.items() if fold(option) == fold(said[letter])]
    return named[0] if len(named) == 1 else None
