import csv
import io
import json
import zipfile
from itertools import chain, zip_longest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.load import dumps
from langchain_core.messages import AIMessageChunk
from openai.types.chat import ChatCompletionChunk

from afterdelete.auditor.matching.masker import Masker
from afterdelete.connectors import Location, Table

from support.inspecting import MATCHER, as_file, findings_of, tally_of
from support.people import CHINESE_NAME, EMAIL, ID, NAME

SAID = f'Well, "I" will\nwrite to {NAME} ({CHINESE_NAME}) at {EMAIL} about {ID} today.'
OTHER = "Someone else's reply, which {says} nothing of them at all and goes on for quite a while."
KINDS = {"name", "email", "id"}
HALVES = [["Write", " to ", EMAIL[:4], EMAIL[4:9]], [EMAIL[9:15], EMAIL[15:], " or", " not"]]


def cut(text, size=4):
    return [text[at : at + size] for at in range(0, len(text), size)]


def mixed(*lists):
    return [item for item in chain.from_iterable(zip_longest(*lists)) if item is not None]


def outcomes(*batches, **options):
    findings = findings_of(tally_of(*batches, **options)).items()
    return {(key.kind, "fail" if matches.failing else "review") for key, matches in findings}


def failing(text, **options):
    return {kind for kind, status in outcomes(as_file(text.encode()), **options) if status == "fail"}


def openai(pieces, reply, delta=lambda piece: {"content": piece}, index=0):
    head = {"id": f"chatcmpl-{reply}", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    choices = [
        *({"delta": delta(p), "finish_reason": None} for p in pieces),
        {"delta": {}, "finish_reason": "stop"},
    ]
    return [head | {"choices": [{"index": index} | choice]} for choice in choices]


def anthropic(pieces, reply):
    return [
        {"type": "message_start", "message": {"id": f"msg_{reply}", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *mixed(
            [
                {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": p}}
                for p in pieces
            ],
            [{"type": "ping"}] * 9,
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_stop"},
    ]


def ollama(pieces, _):
    return [
        {"model": "m", "created_at": f"2026-03-01T12:00:{n:02}Z", "response": piece, "done": not piece}
        for n, piece in enumerate([*pieces, ""])
    ]


#: These name their reply in every piece.
LABELLED = {
    "openai": openai,
    "tool call": lambda pieces, reply: openai(
        pieces, reply, lambda piece: {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
    ),
    "second choice": lambda pieces, reply: openai(pieces, "same", index=ord(reply)),
    "responses": lambda pieces, reply: [
        {"type": "response.output_text.delta", "sequence_number": n, "item_id": reply, "delta": piece}
        for n, piece in enumerate(pieces)
    ],
    "langchain": lambda pieces, reply: [AIMessageChunk(p, id=f"run-{reply}").model_dump() for p in pieces],
    "langchain dumps": lambda pieces, reply: [
        json.loads(dumps(AIMessageChunk(p, id=f"run-{reply}"))) for p in pieces
    ],
    "own": lambda pieces, reply: [
        {"id": f"e{reply}{n}", "index": n, "delta": piece, "messageId": reply}
        for n, piece in enumerate(pieces)
    ],
}
SERVICES = LABELLED | {"anthropic": anthropic, "ollama": ollama}


def as_events(events):
    return "".join(f"id: {n}\nevent: e\ndata: {json.dumps(event)}\n\n" for n, event in enumerate(events))


def as_csv(events):
    csv.writer(text := io.StringIO()).writerows(enumerate(map(json.dumps, events)))
    return text.getvalue()


LAYOUTS = {
    "events": as_events,
    "lines": lambda events: "\n".join(json.dumps(e, ensure_ascii=False, separators=",:") for e in events),
    "array": lambda events: json.dumps({"chunks": events}),
    "indented": lambda events: json.dumps(events, indent=2, sort_keys=True),
    "logged": lambda events: "".join(f"12:00:01 [info] got {event}\n12:00:01 (other)\n" for event in events),
    "in a string": lambda events: json.dumps({"body": as_events(events)}),
    "csv": as_csv,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("service", SERVICES)
def test_a_streamed_reply_is_joined_but_not_to_the_next(service, layout):
    stream, write = SERVICES[service], LAYOUTS[layout]
    for size in (1, 4):
        assert failing(write(stream(cut(SAID, size), "a"))) == KINDS
    assert failing(write(stream(cut(f"to jo{EMAIL} {ID}7"), "a"))) == set()
    assert outcomes(as_file(write(stream(HALVES[0], "a") + stream(HALVES[1], "b")).encode())) == set()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("service", LABELLED)
def test_interleaved_replies_are_told_apart(service, layout):
    stream = SERVICES[service]
    assert failing(LAYOUTS[layout](mixed(stream(cut(SAID), "a"), stream(cut(OTHER, 9), "b")))) == KINDS


@pytest.mark.parametrize(
    "write",
    [
        lambda pieces: repr([AIMessageChunk(piece, id="run-1") for piece in pieces]),
        lambda pieces: "\n".join(str(AIMessageChunk(piece, id="run-1")) for piece in pieces),
        lambda pieces: "\n".join(repr(ChatCompletionChunk(**chunk)) for chunk in openai(pieces, "a")),
        lambda pieces: "".join(f"data: {piece}\n\n" for piece in pieces if "\n" not in piece),
        lambda pieces: "".join(f"0:{json.dumps(piece)}\n" for piece in pieces),
        lambda pieces: "".join(json.dumps({"type": "token", "content": piece}) + "\n" for piece in pieces),
        lambda pieces: json.dumps(
            [{"reply_id": 7, "seq": n, "text": piece} for n, piece in enumerate(pieces)]
        ),
        lambda pieces: "".join(
            f"Response(\n  candidates=[\n    Part(\n      text={json.dumps(piece)}\n    ),\n  ]\n)\n"
            for piece in pieces
        ),
        lambda pieces: as_events({"content": piece} for piece in pieces),
        lambda pieces: f"00:00.000 --> 00:09.000\n<c>{'</c><00:01.000><c>'.join(pieces)}</c>\n",
        lambda pieces: json.dumps(pieces, indent=1),
        json.dumps,
        repr,
    ],
)
def test_printed_objects_and_bare_pieces_are_joined(write):
    assert failing(write(cut(SAID))) == KINDS


def test_records_that_are_no_pieces_are_not_joined():
    parts = [EMAIL[:5], EMAIL[5:15], EMAIL[15:]]
    for records in (
        parts,
        [{"role": "user", "content": part} for part in parts],
        [{"text": p} for p in parts],
    ):
        assert outcomes(as_file(json.dumps(records).encode())) == set()
    lists = "\n".join(json.dumps([{"delta": piece} for piece in half]) for half in HALVES)
    assert outcomes(as_file(lists.encode())) == set()


def test_another_record_between_two_pieces_does_not_part_them():
    events = anthropic(cut(SAID), "a")
    assert failing(as_events(mixed(events, [{"level": "info", "text": "tick"}] * 99))) == KINDS


def test_pieces_with_an_id_each_ask_for_review():
    events = [openai([piece], n)[0] for n, piece in enumerate(cut(f"to {EMAIL}."))]
    assert outcomes(as_file(as_events(events).encode())) == {("email", "review")}


def rows_of(name, columns, rows, size=999):
    return [
        Table.from_rows(Location(name), columns.split(), rows[n : n + size])
        for n in range(0, len(rows), size)
    ]


@pytest.mark.parametrize("size", [1, 7, 999])
@pytest.mark.parametrize(
    ("name", "columns", "cells"),
    [
        ("message_chunks", "message_id seq content", list),
        ("events", "run_id id delta", list),
        ("log", "reply_id n text", list),
        ("events", "request_id id payload", lambda pieces: list(map(json.dumps, anthropic(pieces, "a")))),
    ],
)
def test_one_piece_in_each_row_is_joined_across_batches(name, columns, cells, size):
    def rows(reply, pieces):
        return [(reply, n, cell) for n, cell in enumerate(cells(pieces))]

    both = mixed(rows(1, cut(f"Write to {NAME} at {EMAIL} today")), rows(2, cut(OTHER)))
    findings = findings_of(tally_of(*rows_of(name, columns, both, size)))
    assert {(key.kind, matches.failing) for key, matches in findings.items()} == {("name", 1), ("email", 1)}
    assert outcomes(*rows_of(name, columns, rows(1, HALVES[0]) + rows(2, HALVES[1]), size)) == set()


def test_rows_are_joined_in_the_order_of_their_sequence_numbers():
    rows = [(1, n, piece) for n, piece in enumerate(cut(SAID))]
    assert outcomes(*rows_of("chunks", "message_id seq text", rows[::-1])) == {
        (kind, "fail") for kind in KINDS
    }


def test_bare_tokens_are_joined_among_other_rows():
    rows = list(enumerate([*[OTHER] * 50, *cut(f" Mail {EMAIL} now"), OTHER]))
    assert outcomes(*rows_of("notes", "id body", rows)) == {("email", "fail")}


def test_two_rows_of_an_ordinary_table_accuse_nobody():
    rows = [(1, 1, EMAIL[:15]), (1, 2, EMAIL[15:])]
    assert outcomes(*rows_of("users", "team_id id login", rows)) == set()
    assert outcomes(*rows_of("messages", "thread_id seq body", rows)) == {("email", "review")}


def clock(seconds):
    return f"00:{int(seconds) // 60:02}:{seconds % 60:06.3f}"


def aws(word, start, speaker):
    item = {"start_time": str(start), "end_time": str(start + 0.4), "speaker_label": f"spk_{speaker}"}
    spoken = item | {
        "alternatives": [{"confidence": "0.9", "content": word.rstrip(".")}],
        "type": "pronunciation",
    }
    return [spoken, *[{"alternatives": [{"content": "."}], "type": "punctuation"}] * word.endswith(".")]


def whisper(words):
    timed = [
        {"word": " " * w[0].isalnum() + w, "start": t, "end": t + 0.4, "speaker": s} for w, t, s in words
    ]
    segments = [
        {"id": 1, "start": own[0]["start"], "end": own[-1]["end"], "words": own} for own in cut(timed, 3)
    ]
    return json.dumps({"segments": segments}, indent=2)


TRANSCRIPTS = {
    "whisper": whisper,
    "deepgram": lambda words: json.dumps(
        {
            "words": [
                {"word": w.lower().strip("."), "start": t, "end": t + 0.4, "speaker": s, "punctuated_word": w}
                for w, t, s in words
            ]
        }
    ),
    "aws": lambda words: json.dumps({"results": {"items": [item for word in words for item in aws(*word)]}}),
    "milliseconds": lambda words: "\n".join(
        json.dumps({"text": w, "start": int(t * 1000), "end": int(t * 1000) + 400, "speaker": "AB"[s]})
        for w, t, s in words
    ),
    "webvtt": lambda words: (
        "WEBVTT\n\n"
        + "".join(f"{clock(t)} --> {clock(t + 0.4)} align:start\n<v S{s}><c>{w}</c>\n\n" for w, t, s in words)
    ),
}


@pytest.mark.parametrize("service", TRANSCRIPTS)
def test_timed_words_are_joined_while_one_speaker_goes_on(service):
    def kinds(text, pause=0, speaker=0):
        words = [(w, 20 + n / 2 + pause * (n > 2), speaker * (n > 2)) for n, w in enumerate(text.split())]
        return {kind for kind, _ in outcomes(as_file(TRANSCRIPTS[service](words).encode()))}

    assert kinds(f"This is {NAME} on 020 7946 0123 or renee .dexample @example .org") == {
        "name",
        "phone",
        "email",
    }
    assert kinds("I met Renée. D'Example left") == set()
    for change in ({"pause": 60}, {"pause": -15}, {"speaker": 1}):
        assert kinds(f"This is {NAME} here", **change) == set()


def test_timed_words_are_joined_in_rows_and_in_srt():
    words = [(7, word, n / 2, n / 2 + 0.4) for n, word in enumerate(f"This is {NAME} here".split())]
    assert outcomes(*rows_of("t", "call_id word start end", words)) == {("name", "fail")}
    cues = (f"1\r\n{clock(a)} --> {clock(b)}\r\n{word}\r\n\r\n".replace(".", ",") for _, word, a, b in words)
    assert failing("".join(cues)) == {"name"}


@pytest.mark.parametrize(
    "cue",
    [
        '<p xml:id="c" begin="00:{0}" end="00:{1}">so<br/><span>{2}</span></p>\n',
        "Dialogue: 0,0:{0},0:{1},Default,,0,0,0,,so\\N{{\\i1}}{2}\n",
    ],
)
def test_the_cues_of_other_subtitles_are_joined_unless_a_pause_parts_them(cue):
    def written(later):
        second = (
            cue.replace("so<", "<").replace("so\\", "\\").format(f"{later}.00", f"{later}.40", "D'Example")
        )
        return "\n" + cue.format("00:01.00", "00:01.40", "Renée") + second

    assert (failing(written("00:02")), failing(written("01:02"))) == ({"name"}, set())


def test_words_that_a_tagger_picked_out_are_not_joined():
    tagged = [{"word": "Renée", "start": 0, "end": 5}, {"word": "D'Example", "start": 9, "end": 18}]
    assert outcomes(as_file(json.dumps(tagged).encode())) == set()


def docker(text, stream, is_part):
    return (
        json.dumps({"log": text + "\n" * (not is_part), "stream": stream, "time": "2026-03-01T12:00:00Z"})
        + "\n"
    )


def cri(text, stream, is_part):
    return f"2026-03-01T12:00:00.123456789Z {stream} {'FP'[is_part]} {text}\n"


def shipped(text, stream, is_part):
    return json.dumps({"stream": stream, "logtag": "FP"[is_part], "message": text}) + "\n"


@pytest.mark.parametrize("driver", [docker, cri, shipped])
@settings(max_examples=15)
@given(st.integers(1, len(EMAIL) - 1), st.integers(0, 2), st.integers(5000, 70_000))
def test_a_cut_line_is_joined_within_its_stream_at_any_window_size(driver, at, between, window):
    first, rest = f"{'step ok; ' * 1820}{EMAIL[:at]}", f"{EMAIL[at:]} done"
    others = driver("x " * 8192, "stderr", True) * between + driver("warning", "stderr", False) * bool(
        between
    )
    log = (
        driver("started", "stdout", False) * 99
        + driver(first, "stdout", True)
        + others
        + driver(rest, "stdout", False)
    )
    findings = findings_of(tally_of(as_file(log.encode()), window_bytes=window))
    assert [(matches.failing, matches.lines) for matches in findings.values()] == [(1, {100})]
    assert failing(driver(first, "stdout", False) + driver(rest, "stdout", False)) == set()
    assert failing(driver(first, "stdout", True) + driver(rest, "stderr", False)) == set()


@settings(max_examples=15)
@given(
    st.sampled_from(list(SERVICES)),
    st.sampled_from(list(LAYOUTS)),
    st.integers(1, 6),
    st.integers(3000, 40_000),
)
def test_a_reply_is_found_alike_at_any_window_size(service, layout, size, window):
    data = LAYOUTS[layout]([e for reply in "abc" for e in SERVICES[service](cut(SAID, size), reply)]).encode()
    assert findings_of(tally_of(as_file(data), window_bytes=window)) == findings_of(tally_of(as_file(data)))


@pytest.mark.parametrize("driver", [docker, cri])
def test_a_cut_line_is_joined_in_a_cell_and_in_an_archive(driver):
    first, rest = driver(f"to {EMAIL[:9]}", "stdout", True), driver(EMAIL[9:], "stdout", False)
    assert outcomes(*rows_of("t", "id c", [(1, "x"), (2, first + rest)])) == {("email", "fail")}
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        for number, text in enumerate([*"abcd", first + rest]):
            members.writestr(str(number), text)
    assert outcomes(as_file(archive.getvalue())) == {("email", "fail")}


def test_a_cut_line_is_joined_over_the_rows_of_one_container():
    first, rest = docker(f"to {EMAIL[:9]}", "stdout", True), docker(EMAIL[9:], "stdout", False)
    for other, expected in ((1, {("email", "fail")}), (2, set())):
        assert outcomes(*rows_of("t", "container_id c", [(1, first), (other, rest)])) == expected


SCRAPS = [
    *(LAYOUTS[layout](anthropic(cut(EMAIL), "a")) for layout in ("lines", "csv", "in a string")),
    *(write([(word, 1.5, 0) for word in NAME.split()]) for write in TRANSCRIPTS.values()),
    *(docker("a", "stdout", True), cri("a", "stdout", True), json.dumps(cut(SAID)), "data: a\n\n" * 3),
    *(str(list(EMAIL.encode())), f"0000: {EMAIL.encode().hex(' ')}", "=?utf-8?B?UmVuw6k=?= =?utf-16?Q?=D8?="),
    *("Ã©Ã ðŸ˜€", "a+b+c=d.org@e", "SRS0=a=b=c=d@e", "\x1b$B!!\x1b(B", "\x1e\x1f"),
]


@given(st.lists(st.tuples(st.sampled_from(SCRAPS), st.integers(0, 60), st.integers(1, 900)), max_size=8))
def test_broken_records_raise_nothing_and_matches_stay_inside_them(scraps):
    data = b"".join(text.encode()[start : start + size] for text, start, size in scraps)
    assert all(0 <= hit.start < hit.end <= len(data) for hit in MATCHER.search(data))


def test_all_pieces_are_masked():
    masked = Masker(MATCHER).prose(json.dumps([{"delta": piece} for piece in cut(f"Mail to {EMAIL}.")]))
    assert masked == '[{"delta": "Mail"}, {"delta": " to "}, {"delta": "‹email›."}]'
