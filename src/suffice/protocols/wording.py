"""The words by which servers' errors are known, since their statuses overlap.

Each is matched against an error's codes and message, in lower case.
"""

import re

NO_CREDIT = re.compile(
    r"insufficient_quota|insufficient[_ ](?:account )?(?:balance|credit|funds)"
    r"|credit[_ ]balance[_ ](?:exhausted|is too low)|credits (?:are |have been )?(?:deple|exhaus)"
    r"|(?:out of|no remaining|all available|have any|purchase(?: more)?) credits"
    r"|billing[_ ](?:not[_ ]active|hard[_ ]limit|error|disabled)|key limit exceeded"
    r"|(?:spend|spending|usage)[_ ](?:limit|cap)[_ ](?:has been |was )?(?:exceeded|reached)"
    r"|(?:reached|exceeded) (?:your|its|the) [a-z ]{0,40}(?:spend|spending|usage) (?:limit|cap)"
    r"|budget[_ ](?:has been )?exceeded"
)
PERIOD = re.compile(
    r"(?P<long>per[ -](?:day|month)|\b(?:daily|monthly|[rt]pd)\b)|per[ -](?:sec|min)|\b[rt]pm\b"
)
"""The first period that a 429 names is the one whose limit was met."""
RATE_LIMIT = re.compile(r"rate.?limit|slow_down|per[ -]min|quota exceeded|exceeded your")
NO_CAPACITY = re.compile(r"(?:resource|flex)[_ ]unavailable|sufficient resources|\bcapacity")
TRY_AGAIN = re.compile(r"(?:try again in|retry after) (\d[\d.hms]{0,20}?)(?:\.?$|\.? )")
GAVE_UP_WAITING = re.compile(r"(?<![a-z])time[d -]*out|deadline.exceeded|connection termination")

BAD_KEY = re.compile(
    r"(?:invalid|incorrect)[ _]api[ _]key|api key not valid|api_key_invalid"
    r"|\b(?:key|account|organization|consumer)[ _](?:[a-z]+ ){0,3}"
    r"(?:revoked|expired|leaked|disabled|suspended|deactivated)"
)
ACCESS = re.compile(
    r"(?<![a-z])(?:api)?key\b|credential|authenticat|authori[sz]|permission|have access"
    r"|country|region"
)
FIREWALL = re.compile(r"firewall|\bwaf\b|request (?:was |has been )?blocked|security (?:pol|rule)")
WEB_PAGE = re.compile(r"<(?:!doctype|html|head|body|title|h1)\b")

NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|not a valid model|(?:unknown|invalid) model"
    r"|server is pinned to|\bmodel \S+ (?:does not exist|(?:is |was )?not found)"
)
FILTERED = re.compile(r"content_filter|content_policy_violation|invalid_prompt|was flagged")
CUT_OFF = re.compile(r"(?:output limit|max_(?:completion_|output_)?tokens) (?:was|is) reached")
MALFORMED = re.compile(r"tool_use_failed|json_validate_failed|output_parse_failed")
"""Groq's, when what the model wrote is not the call or the JSON that was asked for."""
ONLY_RESPONSES = re.compile(
    r"(?:use|only (?:supported|available) (?:in|on|through|via)) (?:the )?"
    r"(?:/?v1/responses|responses api)"
)
ONLY_STREAMED = re.compile(
    r"(?:must|requires?|needs?|only supports?) (?:have |use |set |enable |be )?\W?stream"
    r"(?!\W{1,4}false|_)|stream(?:ing)?\W{1,2}(?:is required|must be (?:set to )?(?:true|enabled))"
)
CHOICES = re.compile(
    r"(?<![\w\\/-])n(?![\w/-])|n_cmpl|candidate_?count|multiple (?:candidates|choices|completions)"
    r"|one (?:completion choice|candidate)"
)
UNSUPPORTED = (
    r"(?:unsupported|unrecogni[sz]ed|unknown|unexpected)[a-z ]{{0,40}}\W+{0}\b"
    r"|\b{0}\W+(?:is )?(?:not supported|unsupported|deprecated|msg\W+extra )"
)
"""To be formatted with a field's name."""
