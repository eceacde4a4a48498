"""A quick embedder, and short ways to fill and search a memory."""

import sqlite3
import subprocess
import zlib
from contextlib import closing

import numpy as np
from langchain_core.messages import AIMessage, HumanMessage

from afterdelete.auditor import Request, scan
from afterdelete.memory import Memory
from afterdelete.memory.words import terms_of


def by_words(texts):
    """Texts are as close as they have words in common."""
    vectors = np.zeros((len(texts), 64))
    for vector, text in zip(vectors, texts, strict=True):
        for term in terms_of(text):
            vector += np.random.default_rng(zlib.crc32(term.encode())).normal(size=64)
    return vectors


def opened(folder, **options):
    return Memory(folder, **{"embedder": by_words, **options})


def tell(user, conversation, text, reply="Noted.", **options):
    """A message, its reply and a memory of it. Returns the message and the memory."""
    history = user.history(conversation)
    message = history.add(HumanMessage(text))
    history.add(AIMessage(reply))
    return message, user.remember(text, derived_from=[message], **options)


def said(user, conversation):
    return [message.text for message in user.history(conversation).messages]


def recalled(user, query, **options):
    return [found.record.text for found in user.recall(query, **options)]


def states(user):
    return {record.text: record.state for record in user.memories(limit=10_000)}


def forget(user, **target):
    return user.forget(user.plan(**target), audit=False)


def scanned(folder, texts):
    """A scan that knows nothing of the memory. Each text is a request, named after its position."""
    return scan(config_of(folder), [Request(request_id=f"r{n}", text=text) for n, text in enumerate(texts)])


def config_of(folder, **keys):
    return {
        "stores": {"sql": {"kind": "sql", "url": f"sqlite:///{folder}/memory.db", "depth": "remnant", **keys}}
    }


def sql(folder, statement, *values):
    with closing(sqlite3.connect(folder / "memory.db", isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


def in_files(folder, wanted):
    """Another process reads them: closing a file here would take this one's locks on it away."""
    wanted = wanted if isinstance(wanted, bytes) else wanted.encode()
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file.name for file in files if wanted in subprocess.check_output(["cat", file])]
