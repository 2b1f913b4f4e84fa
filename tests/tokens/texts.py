"""Texts of many kinds: model-written, generated, or found in any Python install."""

import base64
import codecs
import json
import random
import string
import sysconfig
import uuid
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

STDLIB = Path(sysconfig.get_path("stdlib"))

# Even seeds get the first of each pair, and odd seeds the second.
WRITTEN = {
    "English": (
        "The ferry was late again, so Marta walked along the harbour wall and watched the boats "
        "come in. She had promised her brother that she would be home before dark, but there was "
        "nothing to be done about it now. “You could take the bus,” said the man at the kiosk, "
        "“if you don’t mind going the long way round.” She thought about it for a while, bought "
        "a cup of tea, and decided to wait. By the time the lights appeared beyond the point, the "
        "wind had dropped and most of the other passengers had given up.",
        "When a city raises the price of parking, the first thing that changes is not how many "
        "people drive but how long they stay. Shop owners usually expect to lose customers, and "
        "some of them do. Others find that a space which used to hold one car all day now serves "
        "a dozen. Read the report below and explain which of these effects was larger last year. "
        "Give your reasons in plain language, say what evidence would change your mind, and end "
        "with a single recommendation that the council could act on before the summer.",
    ),
    "medical": (
        "The patient was started on hydrochlorothiazide and levetiracetam after an episode of "
        "syncope with dysdiadochokinesia. She has a history of choledocholithiasis, for which "
        "she had a sphincterotomy, and of thrombocytopenic purpura that was refractory to "
        "rituximab and eltrombopag. There is xanthelasma with koilonychia, but no ptosis.",
        "He was given piperacillin with tazobactam for the pyelonephritis, and then ceftazidime "
        "when the cultures grew Burkholderia. His myelofibrosis has been treated with ruxolitinib "
        "and his uveitis with adalimumab. The biopsy of the ileum showed lymphangiectasia, which "
        "would explain the hypoalbuminaemia and anasarca but not the pruritus or onycholysis.",
    ),
    "legal": (
        "The mortgagor, being seised of the hereditaments in fee simple, covenants with the "
        "feoffee that no laches, estoppel or replevin shall bar the usufruct, and that any "
        "chattels distrained pendente lite are held mutatis mutandis for the cestui que trust.",
        "The appellant sought certiorari and mandamus, arguing that the tortfeasor's demurrer was "
        "res judicata and that the escheat, having been entered nunc pro tunc, was void ab initio "
        "as against the garnishee, the bailor and their subrogees. See 412 F.3d 88, 91 (2d Cir.).",
    ),
    "German": (
        "Die Gemeindeverwaltung hat gestern beschlossen, die baufällige Fußgängerbrücke über den "
        "Mühlbach abzureißen. Anwohner befürchten längere Schulwege und fordern einen Ersatz.",
        "Wer seine Nebenkostenabrechnung prüfen will, sollte zunächst die Zählerstände "
        "vergleichen. Häufig stecken Fehler im Verteilerschlüssel, was kaum jemand bemerkt.",
    ),
    "Finnish": (
        "Kunnanvaltuusto päätti eilen purkaa vanhan kävelysillan, koska sen korjaaminen olisi "
        "tullut liian kalliiksi. Asukkaat toivovat uutta siltaa valmiiksi ennen talven tuloa.",
        "Aamulla satoi lunta, mutta iltapäivällä aurinko sulatti kadut. Lapset rakensivat pihalle "
        "lumiukon ja joivat sen jälkeen kuumaa kaakaota isovanhempiensa luona.",
    ),
    "Russian": (
        "Вчера городской совет решил снести старый мост через реку. Жители просят построить новый.",
        "Утром шёл снег, но к обеду выглянуло солнце, и дети побежали во двор лепить снеговика.",
    ),
    "Greek": (
        "Το δημοτικό συμβούλιο αποφάσισε χθες να κατεδαφίσει την παλιά γέφυρα του ποταμού.",
        "Το πρωί χιόνιζε, αλλά το μεσημέρι βγήκε ο ήλιος και τα παιδιά έτρεξαν στην αυλή.",
    ),
    "Arabic": (
        "قرر مجلس المدينة أمس هدم الجسر القديم فوق النهر، ويطالب السكان ببناء جسر جديد.",
        "تساقط الثلج في الصباح، لكن الشمس ظهرت عند الظهر فخرج الأطفال للعب في الساحة.",
    ),
    "Hindi": (
        "नगर परिषद ने कल नदी पर बने पुराने पुल को गिराने का फैसला किया। लोग नया पुल चाहते हैं।",
        "सुबह बर्फ गिर रही थी, लेकिन दोपहर में धूप निकली और बच्चे आँगन में खेलने चले गए।",
    ),
    "Thai": (
        "เมื่อวานสภาเมืองตัดสินใจรื้อสะพานเก่าข้ามแม่น้ำ ชาวบ้านขอให้สร้างสะพานใหม่ก่อนฤดูฝน",
        "ตอนเช้าฝนตกหนัก แต่พอถึงเที่ยงแดดก็ออก เด็กๆ จึงวิ่งออกไปเล่นที่สนามหน้าบ้าน",
    ),
    "Chinese": (
        "市议会昨天决定拆除河上的旧桥。居民担心孩子上学要绕远路，希望在冬天之前建好新桥。",
        "早上下了一场大雪，中午太阳出来以后，孩子们都跑到院子里堆雪人，直到天黑才回家。",
    ),
    "Japanese": (
        "市議会は昨日、川に架かる古い橋を取り壊すことを決めた。住民は新しい橋を求めている。",
        "朝は雪が降っていましたが、昼には晴れたので、子どもたちは庭で雪だるまを作りました。",
    ),
    "Korean": (
        "시의회는 어제 강 위의 낡은 다리를 철거하기로 결정했다. 주민들은 새 다리를 원한다.",
        "아침에는 눈이 내렸지만 점심때 해가 나와서 아이들은 마당에서 눈사람을 만들었다.",
    ),
}


def generators(rng: random.Random) -> dict[str, Callable[[], str]]:
    """For each kind, a function that makes a short piece of it."""

    def pick(alphabet: str, shortest: int, longest: int) -> str:
        return "".join(rng.choices(alphabet, k=rng.randint(shortest, longest)))

    def word() -> str:
        return pick(string.ascii_lowercase, 1, 9)

    def coined() -> str:
        return "".join(
            rng.choice("bdfghklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randint(1, 4))
        )

    def record() -> str:
        fields = {"id": rng.randrange(10**6), "name": coined(), "score": round(rng.random(), 3)}
        return json.dumps(fields | {"active": True}, indent=rng.choice([None, 2])) + "\n"

    return {
        "JSON": record,
        "CSV": lambda: f"{rng.randrange(9999)},{coined()},{rng.gauss(0, 50):.2f},yes\n",
        "digits": lambda: pick(string.digits, 1, 12) + rng.choice(["", " ", ", "]),
        "UUIDs": lambda: f"{uuid.UUID(bytes=rng.randbytes(16))}\n",
        "hex": lambda: rng.randbytes(16).hex(),
        "base64": lambda: base64.b64encode(rng.randbytes(30)).decode(),
        "URLs": lambda: f"https://{coined()}.example/{word()}?id={rng.randbytes(4).hex()}\n",
        "whitespace": lambda: rng.choice(" \t\n") * rng.randint(1, 60) + rng.choice(["", "x"]),
        "punctuation": lambda: pick(string.punctuation + " ", 9, 9),
        "emoji": lambda: chr(rng.randint(0x1F400, 0x1F64F)) + rng.choice(["", " "]),
        "random letters": lambda: pick(string.ascii_lowercase, 40, 40),
        "random words": lambda: word() + " ",
        "random mixed case": lambda: pick(string.ascii_letters, 1, 20) + " ",
        "coined words": lambda: coined() + " ",
        "DNA": lambda: pick("ACGT", 60, 60) + "\n",
        "DNA, lower case": lambda: pick("acgt", 10, 10) + " ",
    }


def slices(text: str, rng: random.Random, sizes: list[int]) -> list[str]:
    starts = [rng.randrange(max(1, len(text) - size)) for size in sizes]
    return [text[start : start + size] for start, size in zip(starts, sizes, strict=True)]


def corpus(seed: int, sizes: list[int]) -> dict[str, list[str]]:
    """Texts by kind. Odd and even seeds share no source text."""
    rng, half = random.Random(seed), seed % 2
    # Repeated too, so that the allowance for short texts can't be what covers them.
    texts = {kind: [pair[half], " ".join([pair[half]] * 40)] for kind, pair in WRITTEN.items()}
    manual = "".join(topics[name] for name in sorted(topics)[half::2])
    code = "".join(path.read_text("utf-8") for path in sorted(STDLIB.glob("*.py"))[half::6])
    texts["Python manual"] = slices(manual, rng, sizes)
    texts["Python code"] = slices(code, rng, sizes)
    texts["ALL CAPS"] = [text.upper() for text in slices(manual, rng, sizes)]
    texts["rot13"] = [codecs.encode(text, "rot13") for text in slices(manual, rng, sizes)]
    for kind, piece in generators(rng).items():
        texts[kind] = ["".join(piece() for _ in range(size // 2))[:size] for size in sizes]

    # English must not hide the cost of what stands beside it, or between its words.
    english = texts["English"][0]
    others = ["Finnish", "random letters", "random words", "coined words", "digits", "base64"]
    texts["English beside others"] = [
        "".join(english[: rng.randint(80, 500)] + " " + part + " " for part in parts)
        for kind in others
        for parts in [slices(texts[kind][-1], rng, [30, 100, 300, 1000] * 5)]
    ]
    texts["English with odd words"] = [
        " ".join(generators(rng)[kind]().strip() if rng.random() < 0.2 else w for w in words)
        for kind in ("random words", "coined words", "DNA, lower case")
        for words in [english.split() * 20]
    ]
    return texts
