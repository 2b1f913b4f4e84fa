"""What follows an answer's first full stop, or its reason, may be a part of the answer."""

from datetime import date
from typing import Literal

import pytest

from suffice.answers import reader_for

DIFFERENT = [
    ("Which clause applies?", "Clause 4. Termination", "Clause 4. Payment"),
    ("Which clause applies?", "Section 4. 2", "Section 4. 3"),
    ("What should we do?", "Refund. Do not replace.", "Refund. Replace it too."),
    ("What should we do?", "Approve. But only up to $500.", "Approve. But only up to $900."),
    (
        "What should we do?",
        "Approve. If the receipt is attached.",
        "Approve. If the manager signs.",
    ),
    ("What should we do?", "Approve, as an exception", "Approve, as usual"),
    ("What is the role?", "Works, as a contractor", "Works, as an employee"),
    ("Who signed?", "John Smith, as trustee", "John Smith, as guarantor"),
    ("Since when?", "Active, since March", "Active, since May"),
    ("What is the cause?", "Failed because of a timeout", "Failed because of a bad password"),
    (
        "Why did the build fail?",
        "It failed because the disk was full",
        "It failed because the network was down",
    ),
    (
        "Why was the claim denied?",
        "Denied because the policy lapsed",
        "Denied because the form was late",
    ),
    ("Why?", "because the disk was full", "because the network was down"),
    (
        "What is the reason for the delay?",
        "The parcel was delayed because of snow",
        "The parcel was delayed because of a strike",
    ),
    (
        "Warum wurde der Antrag abgelehnt?",
        "Abgelehnt, weil die Frist ablief",
        "Abgelehnt, weil Geld fehlte",
    ),
    ("How much?", "$50. That is per month.", "$50. That is per year."),
    ("What is the dose?", "5 mg. Twice daily.", "5 mg. Once daily."),
    ("What is the dose?", "5 mg.\nTwice daily", "5 mg.\nOnce daily"),
    ("What is the address?", "12 Elm St.\nNewark", "12 Elm St.\nBoston"),
    ("Which file?", "main. py", "main. js"),
    ("Which company?", "Yahoo! Japan", "Yahoo! Inc"),
    ("Which company?", "Acme S.p.A. Milano", "Acme S.p.A. Roma"),
    ("Which company?", "Smith & Sons Pty. Australia", "Smith & Sons Pty. Canada"),
    ("Who?", "Ph.D. Anna Weber", "Ph.D. Karl Weber"),
    ("When?", "am 3. März 2031", "am 3. Mai 2031"),
    ("When?", "3. März", "3. Mai"),
    ("When?", "15. 3. 2031", "15. 4. 2031"),
    ("When?", "Monday, 3 Sept. 2031", "Monday, 3 Sept. 2032"),
    ("When?", "le 3 janv. 2031", "le 3 janv. 2032"),
    ("When?", "le 3 juill. 2031", "le 3 juill. 2032"),
    ("Which floor?", "im 2. Stock", "im 2. Keller"),
    ("How many?", "approx. 30", "approx. 40"),
    ("How many?", "Approx. 30", "Approx. 40"),
    ("How many?", "maxim. 30", "maxim. 40"),
    ("Which?", "Chapt. 3", "Chapt. 4"),
    ("Which?", "Messrs. Smith", "Messrs. Jones"),
    ("What did she ask?", "Is it open?", "Is it closed?"),
    ("What title?", "Who Are You? Part 1", "Who Are You? Part 2"),
    ("What's the status?", "The status is open, not closed", "The status is closed, not open"),
    ("Who is liable?", "The seller is liable", "The buyer is liable"),
    ("Who pays?", "The buyer is the payer", "The seller is the payer"),
    ("What changed?", "The price is higher", "The quantity is higher"),
    ("What is wrong?", "The date is missing", "The total is missing"),
    ("What is wrong with the invoice total and date?", "The date is wrong", "The total is wrong"),
    (
        "Is the total or the date missing? Explain what.",
        "The date is missing",
        "The total is missing",
    ),
    ("Compare the rent and the deposit.", "The rent is higher", "The deposit is higher"),
    ("What are the rent and deposit?", "The rent is $900", "The deposit is $900"),
    (
        "What did the report find about revenue and cost?",
        "The revenue was flat",
        "The cost was flat",
    ),
    ("Which steps?", "1. Restart 2. Update", "1. Restart 2. Reinstall"),
    ("Which steps?", "Restart. Update.", "Restart. Reinstall."),
    (
        "Which steps?",
        "Restart the router. Update the firmware.",
        "Restart the router. Call support.",
    ),
    ("Translate it.", "Bonjour. Je suis Paul.", "Bonjour. Je suis Marie."),
    (
        "Translate 'Hello. I am Paul' to French.",
        "Bonjour. Je suis Paul.",
        "Bonjour. Je m'appelle Paul.",
    ),
    ("What?", "承認。ただし500円まで。", "承認。ただし900円まで。"),
    ("How much did it change?", "Sales climbed 5%", "Sales slipped 5%"),
    ("How much is the balance?", "The customer is owed $5", "The customer owes $5"),
    ("Who?", "Sr. Thomas", "Sr. Thiago"),
    ("Who?", "Gen. Theresa Cole", "Gen. Theodore Cole"),
    ("Which article?", "Art. 5", "Art. 7"),
    ("Who?", "Sr. García", "Sr. López"),
    ("How much?", "5 Mio. Euro", "5 Mio. Dollar"),
    ("Which order?", "No. A-17", "No. B-18"),
    ("Wie lang?", "Eine Frist, z. B. 24 Tage", "Eine Frist, z. B. 30 Tage"),
]


@pytest.mark.parametrize("kind", ["auto", "text"])
@pytest.mark.parametrize(("question", "one", "other"), DIFFERENT)
def test_answers_that_begin_alike_stay_apart(kind, question, one, other):
    reader = reader_for(kind, question)
    votes = [reader.extract(f"Some thought.\nAnswer: {said}") for said in (one, other)]
    assert None in votes or not reader.same(*votes)


@pytest.mark.parametrize(
    ("question", "said", "vote"),
    [
        ("Which city?", "Rome. It is the capital.", "Rome"),
        ("Which city?", "Rome because it is the capital", "Rome"),
        ("How many cups are left?", "29. Good luck!", "29"),
        ("What is left?", "29 cups. Maya gave away 7 of them.", "29 cups"),
        ("Spam or ham?", "spam. Contains a link.", "spam"),
        ("What is the PO number?", "The PO number is 004417.", "004417"),
        ("What is the build number?", "3.10", "3.10"),
        ("What is the next number?", "3.10", "3.1"),
        ("", 'Kazan.\nEnd with "Answer:" and only your short final answer.', "Kazan"),
        ("", "No. Pets are banned.", "no"),
        ("Why?", "It failed because the disk was full.", "It failed because the disk was full"),
        ("", "1190\n(Note: The final answer is given in this format for clarity)", "1190"),
    ],
)
def test_only_a_comment_is_dropped(question, said, vote):
    assert reader_for("auto", question).extract(f"Answer: {said}") == vote


TEAMS = "Who should see it?\nA. Billing\nB. Security\nC. Both A and B\nD. Sales"
FEE = "How much is the fee?"


@pytest.mark.parametrize(
    ("question", "reply", "vote"),
    [
        (FEE, "A ticket costs $5 for adults.", "$5 for adults"),
        (FEE, "Answer: A ticket costs $5 for children.", "$5 for children"),
        (FEE, "A ticket costs **$5** for adults.", "$5 for adults"),
        ("How long is it?", "It takes **5** weeks.", "5 weeks"),
        (FEE, "It does not reach **$5**.", None),
        (FEE, "The fee for adults is $5.", "$5 for adults"),
        (FEE, "For children, it is $5.", "$5 for children"),
        (FEE, "The weekly fee is $5.", "$5 weekly"),
        (FEE, "We refunded $5.", "$5 refunded"),
        (FEE, "It comes to $5, tax included.", "$5, tax included"),
        (FEE, "It comes to $5 in total because we waived the rest.", "$5"),
        ("How much is it for adults?", "A ticket costs $5 for adults.", "$5"),
        ("How much for adults and children?", "A ticket costs $5 for adults.", "$5 for adults"),
        ("A shed has 9 bins. How many are left?", "There are 7 bins left in the shed.", "7 bins"),
        ("", "It costs $5 for adults.", "$5 for adults"),
        (FEE, "Answer: $5. This excludes VAT.", "$5. This excludes VAT"),
        (FEE, "Answer: $5\nPlus $2 for post.", "$5\nPlus $2 for post"),
        (FEE, "Answer: 5\nIf you have more questions, ask.", "5"),
        ("Refund or replace?", "Answer: Refund. But only half.", "Refund. But only half"),
        ("What now?", "Answer: Refund. Please do not reply.", "Refund. Please do not reply"),
        ("Is it covered?", "Answer: Yes, up to $500", "Yes, up to $500"),
        ("Is it covered?", "Answer: Yes (store credit only)", "Yes (store credit only)"),
        ("Is it covered?", "Answer: No, not yet", "No, not yet"),
        ("Is it covered?", "Answer: Yes. However, not abroad.", "Yes. However, not abroad"),
        (TEAMS, "Answer: A. Also B.", None),
        (TEAMS, "Answer: A. Also Sales.", None),
        (TEAMS, "Answer: A. B too.", None),
        (TEAMS, "Answer: A\nAlso D.", None),
        (TEAMS, "Answer: A as well as D", None),
        (TEAMS, "Answer: A (and possibly B)", None),
        (TEAMS, "Answer: A and D, not B", "A, D"),
        (TEAMS, "Answer: A, because D only sells.", "A"),
        (TEAMS, "Answer: A. D is not involved.", "A"),
        (TEAMS, "Answer: C) Both A and B", "C"),
    ],
)
def test_what_adds_to_an_answer_stays_or_there_is_no_vote(question, reply, vote):
    assert reader_for("auto", question).extract(reply) == vote


def test_a_named_number_needs_no_more_than_its_unit():
    assert reader_for("number", FEE).extract("The weekly fee is $5 for adults.") == "$5"
    assert reader_for("number").extract("She has **5** apples and 50 pears.") == "5 apples"


@pytest.mark.parametrize(
    ("question", "one", "other"),
    [
        (FEE, "(500)", "500"),
        ("", "(12.50)", "12.5"),
        ("Which provision applies?", "12(3)", "9(4)"),
        ("What size was ordered?", "4*6", "3*8"),
        ("What are the terms?", "2/10 net 30", "1/5 net 30"),
        ("What does it run on?", "3.10 LTS", "3.1 LTS"),
        ("What is the VAT rate?", "not applicable", "not specified"),
        ("What is the VAT rate?", "Not applicable", "unknown"),
        ("What is wrong?", "The date is not specified", "The amount is not specified"),
        ("What is wrong?", "No address was provided", "I don't know"),
        ("What is the error?", "Unknown (host not found)", "Unknown (user not found)"),
    ],
)
def test_a_spelling_or_a_lack_that_may_mean_more_is_its_own_vote(question, one, other):
    assert not reader_for("auto", question).same(one, other)


def test_a_typed_answer_is_read_before_any_comment():
    reader = reader_for(Literal["spam", "ham"])
    assert reader.extract("Answer: spam. Contains a link to a bank.") == "spam"
    assert reader.extract("Answer: spam. But ham in part.") is None
    assert reader_for(date).extract("Answer: 3 May 2031. Paid.") == "2031-05-03"


def test_an_earlier_answer_does_not_stand_in_for_one_in_doubt():
    reply = "The answer is 4.\nWait.\nAnswer: 2^5. 3 jars"
    assert reader_for("number").extract(reply) is None
