"""Fills the shop with invented people, and erases some badly or well. Run it in a copy of this folder."""

import csv
import io
import json
import os
import random
import string
import sys
from datetime import date, timedelta
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()

from allauth.account.models import EmailAddress  # noqa: E402
from allauth.socialaccount.models import SocialAccount  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.contrib.sessions.backends.cache import SessionStore  # noqa: E402
from django.core.cache import cache  # noqa: E402
from django.core.files.base import ContentFile  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import connection, transaction  # noqa: E402
from PIL import Image, ImageDraw, ImageFont  # noqa: E402
from reportlab.lib.utils import ImageReader  # noqa: E402
from reportlab.pdfgen.canvas import Canvas  # noqa: E402
from shop import models as m  # noqa: E402
from stdnum import iban  # noqa: E402

PEOPLE, ADMIN = 2000, 7
GIVEN = ["Wenna", "Orrin", "Tamsin", "Jory", "Isolde", "Kenver", "Maelis", "Perran"]
FAMILY = ["Quillby", "Thistlow", "Larkham", "Fernwick", "Mossop", "Wrenley"]
OFFICE_PHONE, OFFICE_IP = "+441174960555", "198.51.100.1"
FILES, TRUTH, pick = Path("files"), Path("truth.json"), random.Random(0)


def token(prefix):
    return prefix + "".join(pick.choice(string.ascii_letters) + pick.choice(string.digits) for _ in range(8))


def invent(n, logins):
    given, family = pick.choice(GIVEN), pick.choice(FAMILY)
    login = (given[0] + family).lower()
    logins[login] = logins.get(login, 0) + 1
    account = f"37040044{n:010}"
    return {
        "given": given,
        "family": family,
        "login": login if logins[login] == 1 else f"{login}_{logins[login]}",
        "email": f"{given}.{family}{n}@example.org".lower(),
        "old_email": f"first{n}x@old.example",
        "phone": f"+44207946{n:04}",
        "street": f"{n} Invented Lane",
        "ip": f"203.0.{n // 250}.{n % 250 + 1}",
        "customer": token("cus_"),
        "intent": token("pi_"),
        "uid": str(10**20 + pick.getrandbits(60)),
        "iban": f"DE{iban.calc_check_digits('DE00' + account)}{account}",
    }


def as_file(picture, kind="PNG"):
    picture.save(saved := io.BytesIO(), kind)
    return ContentFile(saved.getvalue())


def portrait(colour):
    picture = Image.new("RGB", (96, 96), "white")
    ImageDraw.Draw(picture).ellipse((16, 8, 80, 88), colour)
    return as_file(picture)


def card(text):
    picture = Image.new("RGB", (360, 64), "ivory")
    ImageDraw.Draw(picture).text((12, 16), text, "black", ImageFont.load_default(24))
    return picture


def invoice_for(name):
    page = Canvas(saved := io.BytesIO())
    page.drawImage(ImageReader(card("Example Shop")), 40, 740)
    page.drawString(40, 700, f"Invoice for {name}")
    page.save()
    return ContentFile(saved.getvalue())


def upload(p, name, profile, invoice):
    """Reading a picture takes a while, so only a few people have any."""
    licence = m.Licence(user=profile.user)
    if p["uploads"] == "pictures":
        profile.avatar.save(f"{token('')}.png", portrait(tuple(pick.sample(range(200), 3))))
        invoice.pdf.save(f"{invoice.number}.pdf", invoice_for(name))
        licence.scan.save("scan.jpg", as_file(card(f"Holder: {name}"), "JPEG"))
        p["avatar"] = profile.avatar.name
    else:
        licence.scan.save("scan.txt", ContentFile(f"licence {token('')}"))
    p["scan"] = licence.scan.name


def sign_up(p, everyone, products):
    user = User(username=p["login"], email=p["old_email"], first_name=p["given"], last_name=p["family"])
    user.save()
    p["id"], name, friend = user.id, f"{p['given']} {p['family']}", pick.choice(everyone)
    # The addresses' ids run ahead of the users', so address 7 is not user 7's.
    EmailAddress.objects.create(user=user, email=f"spare{user.id}x@example.net")
    EmailAddress.objects.create(user=user, email=p["email"], primary=True, verified=True)
    user.email = p["email"]
    user._history_user = User.objects.get(id=ADMIN) if user.id > ADMIN and user.id % 5 == 0 else user
    user.save()
    details = {"sub": p["uid"], "email": p["email"], "name": name}
    SocialAccount.objects.create(user=user, provider="google", uid=p["uid"], extra_data=details)
    profile = m.Profile.objects.create(
        user=user,
        phone=p["phone"],
        work_phone=OFFICE_PHONE,
        birth_date=date(1960, 1, 1) + timedelta(pick.randrange(15000)),
        stripe_customer=p["customer"],
        iban=p["iban"],
        invited_by_email=f"host{user.id}x@example.com",
    )
    # A relative of the same family name gets a gift, and is no customer.
    relative = f"Zenna {p['family']}", f"{user.id} Faraway Road", f"+44113496{user.id:04}", ""
    for receiver, street, phone, intent in ((name, p["street"], p["phone"], p["intent"]), relative):
        order = m.Order.objects.create(
            user=user,
            shipping_name=receiver,
            shipping_street=street,
            shipping_phone=phone,
            payment_intent=intent,
        )
        product = pick.choice(products)
        m.Item.objects.create(order=order, product=product, sku=product.sku, image=product.image.name)
    total = pick.randrange(500, 90000) / 100
    invoice = m.Invoice.objects.create(
        user=user, number=f"INV-2026-{user.id:06}", total=total, billed_to=name, email=p["email"]
    )
    if p["uploads"]:
        upload(p, name, profile, invoice)
    m.Contact.objects.create(user=user, name="Friend Example", email=f"friend{user.id}x@example.com")
    m.SignIn.objects.bulk_create([m.SignIn(user=user, ip=ip) for ip in (p["ip"], OFFICE_IP)])
    m.Ticket.objects.create(user=user, body=f"Is {friend['given']} {friend['family']} in? {OFFICE_PHONE}")
    m.PaymentEvent.objects.create(
        payload={"type": "invoice.paid", "data": {"object": {"customer": p["customer"]}}}
    )
    m.Usage.objects.create(user_id=user.id, tokens=pick.randrange(PEOPLE))
    m.Subscriber.objects.create(email=p["old_email"])


def lines_of(p):
    """By file. Each line names the person in one way, and no other."""
    return {
        "access.log": f'{p["ip"]} - - "GET /basket HTTP/1.1" 200 {p["id"] % 97}',
        "api.log": f"GET /users/{p['id']}/orders 200",
        "chat.log": f"please ask @{p['login']} about it",
        "sms.log": f"sent to {p['phone']}",
        "oauth.log": f"refreshed {p['uid']}",
        "refunds.log": f"refunded {p['intent']}",
        "payouts.csv": f"{iban.format(p['iban'])},12.50",
        "labels.log": f"printed for {p['street'].replace('Lane', 'Ln')}",
    }


def write_files(people, everyone):
    texts = {name: [] for name in lines_of(everyone[0])}
    for p in people:
        for name, line in lines_of(p).items():
            texts[name].append(line)
    texts["bystanders.log"] = [
        f"{OFFICE_IP} {OFFICE_PHONE} host{n}x@example.com friend{n}x@example.com "
        f"{n} Faraway Road +44113496{n:04}"
        for n in range(1, PEOPLE + 1)
    ]
    for name, lines in texts.items():
        (FILES / name).write_text("\n".join(lines) + "\n")


def open_shop():
    call_command("makemigrations", "shop", verbosity=0)
    call_command("migrate", verbosity=0)
    logins = {}
    everyone = [invent(n, logins) for n in range(1, PEOPLE + 1)]
    subjects = [everyone[ADMIN - 1], *everyone[:3], *pick.sample(everyone[ADMIN:], 8)]
    names = {(p["given"], p["family"]) for p in subjects}
    others = [p for p in everyone if (p["given"], p["family"]) not in names][:2]
    for p in everyone:
        p["uploads"] = "pictures" if p in (*subjects[:2], *others) else "text" if p in subjects else None
    with transaction.atomic():
        products = [
            m.Product.objects.create(sku=token("K"), image=f"products/{n % 100}.txt") for n in range(3000)
        ]
        for p in everyone:
            sign_up(p, everyone, products)
    (FILES / "media/avatars/grey.png").write_bytes(portrait("grey").read())
    for name in {product.image.name for product in products}:
        (FILES / "media" / name).parent.mkdir(exist_ok=True)
        (FILES / "media" / name).write_text("a picture")
    write_files(everyone, everyone)
    for n, p in enumerate(subjects):
        m.Ticket.objects.create(
            user_id=1000 + n, body=f"Please send my parcel's label to {p['email']}, thanks"
        )
    TRUTH.write_text(json.dumps({"everyone": everyone, "subjects": subjects}))
    rows = [
        (f"R-{chr(65 + n)}", p["email"], f"{p['given']} {p['family']}", p["id"])
        for n, p in enumerate(subjects)
    ]
    for name, width in (("requests.csv", 2), ("requests-in-full.csv", 4)):
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows(row[:width] for row in [("request_id", "email", "name", "id"), *rows])


def visit():
    """The subjects and others sign in, and the shop caches what it shows them."""
    truth, sessions = json.loads(TRUTH.read_text()), {}
    for user in User.objects.filter(id__in=[p["id"] for p in truth["subjects"] + truth["everyone"][::20]]):
        session = SessionStore()
        session.update({"_auth_user_id": str(user.id), "_auth_user_hash": user.get_session_auth_hash()})
        session.save()
        sessions[user.id] = session.session_key
        cache.set(f"user:{user.id}", user, 3600)
        cache.set(f"basket:{user.id}", {"items": pick.sample(range(PEOPLE), 3)}, 3600)
        cache.set(f"resets:{user.email}", pick.randrange(1, 9), 3600)
    cache.set("bestsellers", list(m.Product.objects.all()[:20]), 3600)
    TRUTH.write_text(json.dumps(truth | {"sessions": sessions}))


def erase_badly():
    for p in json.loads(TRUTH.read_text())["subjects"]:
        User.objects.get(id=p["id"]).delete()


def erase_well():
    truth = json.loads(TRUTH.read_text())
    for p in truth["subjects"]:
        SessionStore(truth["sessions"][str(p["id"])]).delete()
        cache.delete_many([f"user:{p['id']}", f"basket:{p['id']}", f"resets:{p['email']}"])
        User.history.filter(id=p["id"]).delete()
        m.Profile.history.filter(user_id=p["id"]).delete()
        m.PaymentEvent.objects.filter(payload__data__object__customer=p["customer"]).delete()
        m.Usage.objects.filter(user_id=p["id"]).delete()
        m.Subscriber.objects.filter(email=p["old_email"]).delete()
        m.Invoice.objects.filter(email=p["email"]).update(email="")
        for ticket in m.Ticket.objects.filter(body__contains=p["email"]):
            ticket.body = ticket.body.replace(p["email"], "(erased)")
            ticket.save()
        for name in filter(None, [p["scan"], p.get("avatar")]):
            (FILES / "media" / name).unlink()
    write_files([p for p in truth["everyone"] if p not in truth["subjects"]], truth["everyone"])
    with connection.cursor() as cursor:
        cursor.execute("analyze")


{"open": open_shop, "visit": visit, "erase-badly": erase_badly, "erase-well": erase_well}[sys.argv[1]]()
