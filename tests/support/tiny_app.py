"""An application that keeps each person in a SQLite row. As a script: tiny_app.py DATABASE plant|erase"""

import json
import sqlite3
import sys
from contextlib import closing


class App:
    def __init__(self, path):
        self.path, self.planted, self.erased = path, [], []
        self.store = {"kind": "sql", "url": f"sqlite:///{path}"}
        self.sql("create table if not exists users(id integer primary key autoincrement, email, name, phone)")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            return db.execute(statement, values).fetchall()

    def plant(self, person):
        self.planted.append(person)
        values = (person[key] for key in ("email", "name", "phone"))
        return {"id": self.sql("insert into users values (null, ?, ?, ?) returning id", *values)[0][0]}

    def erase(self, person):
        self.erased.append(person)
        self.sql("delete from users where id = ?", person["id"])


if __name__ == "__main__":
    print("starting")
    print(json.dumps(getattr(App(sys.argv[1]), sys.argv[2])(json.load(sys.stdin)), indent=1))
    print("done")
