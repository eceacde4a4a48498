"""Draws screenshots, scans and photographed cards of invented people, each from a seed."""

import io
import random
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

#: The thresholds were chosen on the first of each pair, and are measured on the second.
LATIN_FONTS = {
    "tuning": [
        *("DejaVuSans.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf", "DejaVuSansCondensed-Bold.ttf"),
        *("LiberationSans-Regular.ttf", "LiberationSerif-Regular.ttf", "LiberationSerif-Italic.ttf"),
        *("LiberationMono-Regular.ttf", "Carlito-Regular.ttf", "OpenSans-Light.ttf", "OpenSans-Bold.ttf"),
    ],
    "fresh": [
        *("FreeSans.ttf", "FreeSansBold.ttf", "FreeSerif.ttf", "FreeSerifItalic.ttf", "FreeMonoBold.ttf"),
        *("NotoSerif-Regular.ttf", "NotoSans-Italic.ttf"),
    ],
}
CHINESE_FONTS = {"tuning": ["wqy-microhei.ttc", "ukai.ttc"], "fresh": ["wqy-zenhei.ttc", "uming.ttc"]}

_GIVEN = "Ilse Oriol Zoë Marnie Tobiah Renée Łucja Björn Imogen Quill Dáithí Noor Olwen Şule Wilmot Lilo"
_STARTS = "Brack Voll Quen Ill Morn Öster Fenn Dray Holl Marl Wynd Žel Corn Oll Pell Thorn Gill Ash"
_ENDS = "owick mere ström ery ington illo berné ovic stow ham ard wyn iver land sby ikov"
_FAMILY_IN_CHINESE = "赵钱孙周吴郑冯陈褚卫蒋沈韩杨朱秦许何吕施"
_GIVEN_IN_CHINESE = "岚澈珂霁栩芮沅昭砚祺筠翊珩漪棠晏骁绮铎婧"
_WORDS = """account order delivery invoice the of and was please confirm payment received your we have sent
    parcel balance number due within days customer service terms apply total amount reference renewal"""
_CHINESE_WORDS = "订单 已经 发货 请 确认 付款 客户 服务 发票 金额 地址 更新 会员 有效 期限"
_LABELS = {
    "name": ("Name", "姓名"),
    "email": ("Email", "邮箱"),
    "phone": ("Tel", "电话"),
    "id": ("No.", "编号"),
}


@dataclass(frozen=True)
class Sample:
    kind: str
    is_chinese: bool
    suffix: str
    data: bytes
    #: By kind, the identifiers that it shows.
    planted: dict[str, str]
    #: An address that it does not show, but for a look-alike.
    absent: str


def sample(seed, fonts="fresh", folder=Path("/usr/share/fonts")):
    pick = random.Random(seed)
    draw, is_chinese = (screenshot, scan, card)[seed % 3], seed % 5 == 0
    name = pick.choice((CHINESE_FONTS if is_chinese else LATIN_FONTS)[fonts])
    if not (font := next(folder.rglob(name), None)):
        raise SystemExit(f"{name} is not under {folder}. docs/pictures.md names the packages.")
    planted, absent = person(pick, is_chinese), person(pick, False)["email"]
    fields = [(_LABELS[kind][is_chinese], value) for kind, value in planted.items()]
    fields.append((_LABELS["email"][is_chinese], lookalike(pick, absent)))
    picture, suffix, options = draw(pick, font, fields, lambda count: prose(pick, count, is_chinese))
    if draw is not screenshot and pick.random() < 0.3:
        picture = picture.rotate(pick.choice([90, 180, 270]), expand=True)
    picture.save(file := io.BytesIO(), suffix, **options)
    return Sample(draw.__name__, is_chinese, suffix, file.getvalue(), planted, absent)


def person(pick, is_chinese):
    given, family = pick.choice(_GIVEN.split()), pick.choice(_STARTS.split()) + pick.choice(_ENDS.split())
    local = f"{given}{pick.choice('._')}{family}{pick.randrange(1000)}".lower().replace("ł", "l")
    local = unicodedata.normalize("NFKD", local).encode("ascii", "ignore").decode()
    in_chinese = pick.choice(_FAMILY_IN_CHINESE) + "".join(pick.sample(_GIVEN_IN_CHINESE, 2))
    return {
        "name": in_chinese if is_chinese else f"{given} {family}",
        "email": f"{local}@{pick.choice(['example.org', 'example.com', 'mail.example.net'])}",
        "phone": f"+1 {pick.choice([202, 212, 312, 415, 503, 617, 702, 808])} 555 01{pick.randrange(100):02}",
        "id": "C" + "".join(pick.choices("ABDEGHKMOPSZ0123456789", k=8)),
    }


def lookalike(pick, address):
    """Someone else's, and one or two characters away."""
    local, domain = address.split("@")
    at = pick.choice([at for at, letter in enumerate(local) if letter.isalpha()])
    swapped = {"l": "1", "o": "0", "i": "l", "m": "rn", "e": "c", "n": "m"}.get(local[at], "x")
    return pick.choice(
        [
            f"{pick.choice(['j', 'l', 'jo', 'a.', 'i_'])}{address}",
            f"{local}{pick.choice('12l')}@{domain}",
            f"{address}{pick.choice(['.uk', '.au'])}",
            f"{local[:at]}{swapped}{local[at + 1 :]}@{domain}",
            f"{local[:at]}{local[at]}{local[at:]}@{domain}",
            f"{local.translate(str.maketrans('._', pick.choice(['_.', '--'])))}@{domain}",
        ]
    )


def prose(pick, count, is_chinese=False):
    if is_chinese:
        return "".join(pick.choices(_CHINESE_WORDS.split(), k=count))
    return " ".join(pick.choices(_WORDS.split(), k=count)).capitalize()


def screenshot(pick, font, fields, words):
    size = pick.randint(11, 18)
    paper, ink = pick.choice([("white", "#222"), ("#f3f4f6", "#555"), ("#1e1f24", "#d8d8d8")])
    picture = Image.new("RGB", pick.choice([(800, 500), (1024, 640), (1280, 720)]), paper)
    pen, face = ImageDraw.Draw(picture), ImageFont.truetype(font, size)
    pen.rectangle([0, 0, picture.width, 44], fill="#2b5fa8")
    pen.text((20, 12), words(3), "white", face)
    for row in range(4):
        pen.text((20, 80 + 34 * row), words(1), ink, face)
    for row, (label, value) in enumerate(fields):
        top = 80 + row * size * 3
        pen.text((200, top), label, ink, face)
        pen.rounded_rectangle([290, top - 6, 780, top + size + 9], 4, outline="#999")
        pen.text((298, top), value, ink, face)
    pen.text((200, 400), words(6), ink, face)
    return picture, *pick.choice([("png", {}), ("png", {}), ("webp", {"quality": 80})])


def scan(pick, font, fields, words, lines=6, size=(1240, 880)):
    """Half a letter at 150 dots to the inch, unless it is told otherwise."""
    picture, height = Image.new("L", size, 245), pick.randint(19, 25)
    pen, face = ImageDraw.Draw(picture), ImageFont.truetype(font, height)
    texts = [words(pick.randint(6, 9)) for _ in range(lines)]
    texts += [pick.choice([f"{label}: {value}", f"{words(2)} {value} {words(1)}"]) for label, value in fields]
    pick.shuffle(texts)
    for row, text in enumerate(texts):
        pen.text((100, 100 + row * height * 1.6), text, pick.randint(10, 70), face)
    picture = picture.rotate(pick.uniform(-3, 3), Image.BICUBIC, fillcolor=245)
    picture = _worn(pick, picture, blur=pick.uniform(0.3, 0.9), noise=pick.uniform(3, 12))
    if pick.random() < 0.25:
        return (
            picture.point(lambda level: 255 * (level > 170)).convert("1"),
            "tiff",
            {"compression": "group4"},
        )
    return picture, "jpeg", {"quality": pick.randint(40, 80)}


def card(pick, font, fields, words):
    face = ImageFont.truetype(font, pick.randint(22, 28))
    own = _blotches(pick, (860, 520), 190, 255).convert("RGBA")
    pen = ImageDraw.Draw(own)
    pen.text((40, 30), words(2).upper(), "#20306a", face.font_variant(size=40))
    pen.ellipse([720, 20, 830, 140], fill="#b08868")
    for row, (label, value) in enumerate(fields):
        shown = value.upper() if label == "Name" and pick.random() < 0.5 else value
        pen.text((40, 160 + 62 * row), f"{label}  {shown}", "#181818", face)
    corners = [0, 0, 0, 520, 860, 520, 860, 0]
    own = own.transform(own.size, Image.QUAD, [at + pick.uniform(-25, 25) for at in corners], Image.BICUBIC)
    own = own.rotate(pick.uniform(-20, 20), Image.BICUBIC, expand=True)
    picture = _blotches(pick, (1200, 900), 30, 150)
    picture.paste(own, ((1200 - own.width) // 2, (900 - own.height) // 2), own)
    picture = Image.blend(picture, _blotches(pick, picture.size, 0, 255), 0.2)  # Uneven light.
    picture = _worn(pick, picture, blur=pick.uniform(0.5, 1.4), noise=pick.uniform(2, 8))
    return picture, "jpeg", {"quality": pick.randint(50, 85)}


def portrait(pick):
    picture = _blotches(pick, (200, 200), 60, 220)
    pen = ImageDraw.Draw(picture)
    pen.ellipse([30, 140, 170, 280], fill="#34495e")
    pen.ellipse([60, 35, 140, 140], fill="#d9a884")
    return _worn(pick, picture, blur=1, noise=4)


def _blotches(pick, size, darkest, lightest):
    levels = bytes(pick.randint(darkest, lightest) for _ in range(4 * 3 * 3))
    return Image.frombytes("RGB", (4, 3), levels).resize(size, Image.BICUBIC)


def _worn(pick, picture, blur, noise):
    levels = np.asarray(picture.filter(ImageFilter.GaussianBlur(blur)), np.float32)
    grain = np.random.default_rng(pick.getrandbits(32)).normal(0, noise, levels.shape)
    return Image.fromarray((levels + grain).clip(0, 255).astype(np.uint8))
