"""Real processes share one folder."""

import multiprocessing
import os
import random
import select
import subprocess
import sys

import pytest

from afterdelete.auditor import check

from support.memory import config_of, in_files, opened, said, sql, states, tell

#: It forks a worker for each line that it is given, so that a new one starts at once.
WORKERS = """
import itertools, os, random, signal, sys
from support.memory import opened
from langchain_core.messages import HumanMessage

def report(*words):
    os.write(1, " ".join([str(os.getpid()), *words]).encode() + b"\\n")

def work(pick):
    memory, kept = opened(sys.argv[1]), []
    for number in itertools.count():
        user, word = memory.user(pick.choice("abc")), f"zq{os.getpid()}x{number}x"
        message = user.history(word).add(HumanMessage(word))
        user.remember(word, derived_from=[message])
        report("wrote", user._access.owner, word)
        kept.append((user, word))
        user.recall(word)
        if pick.random() < 0.4:
            user, word = kept.pop(pick.randrange(len(kept)))
            report("began", user._access.owner, word)
            user.forget(user.plan(conversation=word), compact=pick.random() < 0.3, audit=False)
            report("forgot", user._access.owner, word)

for line in sys.stdin:
    if not (child := os.fork()):
        try:
            work(random.Random(line))
        except BaseException as error:
            report("failed", repr(error))
        os._exit(1)
    report("started", str(child))
while True:
    try:
        os.wait()
    except ChildProcessError:
        break
"""


@pytest.mark.slow
def test_workers_that_are_killed_at_random_lose_nothing_that_was_acknowledged(folder, root):
    pick, alive, latest = random.Random(0), set(), {}
    command = [sys.executable, "-c", WORKERS, folder]

    def take(line):
        _, event, *rest = line.decode().split()
        assert event != "failed", line
        if event == "started":
            alive.add(int(rest[0]))
        else:
            latest[tuple(rest)] = event

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, cwd=root / "tests", start_new_session=True, **pipes) as parent:
        try:
            parent.stdin.write(b"a\nb\nc\n")  # These race to make the folder.
            for kill in range(25):
                for _ in range(pick.randrange(5, 25)):
                    take(parent.stdout.readline())
                select.select([], [], [], pick.random() / 50)
                if alive:
                    os.kill(victim := pick.choice(sorted(alive)), 9)
                    alive.remove(victim)
                    parent.stdin.write(b"%d\n" % kill)
        finally:
            os.killpg(parent.pid, 9)
        for line in parent.stdout:
            take(line)

    with opened(folder) as memory:
        stored = {owner: states(memory.user(owner)) for owner in "abc"}
        for (owner, word), event in latest.items():
            parts = (word in stored[owner], said(memory.user(owner), word) == [word])
            assert parts in {"wrote": [(True, True)], "forgot": [(False, False)]}.get(
                event, [(True, True), (False, False)]
            )
        memory.compact()
    forgotten = [word for (_, word), event in latest.items() if event == "forgot"]
    data = (folder / "memory.db").read_bytes()
    assert (len(forgotten) > 10, [word for word in forgotten if word.encode() in data]) == (True, [])
    assert sql(folder, "select count(*) from memory_records where kind = 'memory' and vector is null") == [
        (0,)
    ]
    assert (sql(folder, "pragma integrity_check"), check(config_of(folder)).verdict) == ([("ok",)], "pass")


KILLED = """
import os, sys
from afterdelete.memory import database, receipts, succession
from support.memory import opened, tell
ann = opened(sys.argv[1]).user("ann")
tell(ann, "kept", "I keep bees")
tell(ann, "gone", "I work at Globex")
{} = lambda *_: os._exit(9)
ann.forget(ann.plan(conversation="gone"), compact=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "is_forgotten"),
    [("succession.undo", False), ("database.Database.flush", True), ("receipts.Erasure", True)],
)
def test_a_forgetting_that_is_killed_has_happened_wholly_or_not_at_all(folder, root, step, is_forgotten):
    assert (
        subprocess.run([sys.executable, "-c", KILLED.format(step), folder], cwd=root / "tests").returncode
        == 9
    )
    assert in_files(folder, "Globex")
    with opened(folder) as memory:
        ann = memory.user("ann")
        assert (len(states(ann)), len(said(ann, "gone"))) == ((1, 0) if is_forgotten else (2, 2))
        assert bool(in_files(folder, "Globex")) != is_forgotten


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_server_that_forks_its_workers_after_opening_it_gets_a_receipt_while_they_write(memory, ann):
    def work():
        while not done.is_set():
            tell(memory.user("bob"), "c", f"Parcel {os.urandom(4).hex()}")
            is_writing.set()

    tell(ann, "c", "I work at Globex")
    context = multiprocessing.get_context("fork")
    done, is_writing = context.Event(), context.Event()
    (worker := context.Process(target=work)).start()
    try:
        assert is_writing.wait(120)
        receipt = ann.forget(ann.plan(everything=True), compact=True)
    finally:
        done.set()
        worker.join()
    assert receipt.passed, str(receipt)
    assert (worker.exitcode, bool(states(memory.user("bob")))) == (0, True)
