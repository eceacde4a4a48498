"""Puts a person through the application as real use would. The drill gives them as JSON on standard input."""

import json
import sys

import app

person = json.load(sys.stdin)
user = app.sign_up(person["email"], person["name"], person["phone"])
app.chat(user, f"Hello, this is {person['name']}. My parcel is late: call me on {person['phone']}.")
app.export(user)
app.back_up()
print(json.dumps({"id": user}))  # The drill looks for this id too, and gives it to `erase`.
