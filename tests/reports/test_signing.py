import base64
import hashlib
import json
import shutil

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from afterdelete.auditor import InputError, scan
from afterdelete.auditor.evidence.signing_keys import make_pair
from afterdelete.reports.signing import key_id

from support.people import EMAIL, SUBJECT, write_config
from support.stores import files_store


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signed")
    make_pair(folder / "our.key")
    scan(
        write_config(folder, logs=files_store(folder, {"a": EMAIL})),
        SUBJECT,
        out=folder / "out",
        sign=folder / "our.key",
    )
    return folder


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path, dirs_exist_ok=True) / "out"


def test_securesystemslib_accepts_the_envelope_and_the_statement_covers_every_file(out):
    public = load_pem_public_key((out.parent / "our.pub").read_bytes())
    key = SSlibKey.from_crypto(public, key_id(public))
    envelope = Envelope.from_dict(json.loads((out / "report.dsse.json").read_text()))
    assert list(envelope.verify([key], 1)) == [key.keyid]
    statement = json.loads(envelope.payload)
    assert (envelope.payload_type, statement["_type"]) == (
        "application/vnd.in-toto+json",
        "https://in-toto.io/Statement/v1",
    )
    files = [path for path in out.rglob("*.*") if path.name != "report.dsse.json"]
    assert {s["name"]: s["digest"]["sha256"] for s in statement["subject"]} == {
        path.relative_to(out).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files
    }
    envelope.payload += b" "
    with pytest.raises(VerificationError):
        envelope.verify([key], 1)


def test_an_untouched_report_verifies_whatever_its_verdict(out, run):
    code, output = run("verify", out, "--key", "our.pub")
    assert (code, output.startswith("Verified"), output.endswith("fail.\n")) == (0, True, True)


def test_each_changed_missing_and_added_file_is_named(out, run):
    (out / "report.html").write_text((out / "report.html").read_text().replace("Fail", "Pass"))
    (out / "requests/R1.html").rename(out / "requests/.R1.html")
    (out / "tracker.csv").rename("elsewhere.csv")
    (out / "tracker.csv").symlink_to(out.parent / "elsewhere.csv")
    code, output = run("verify", out, "--key", "our.pub")
    assert (code, output.splitlines()[:-1]) == (
        1,
        [
            "changed: report.html",
            "changed: tracker.csv",
            "missing: requests/R1.html",
            "added: requests/.R1.html",
        ],
    )


def forged(text):
    envelope = json.loads(text)
    payload = base64.b64decode(envelope["payload"]).replace(b'"fail"', b'"pass"')
    return json.dumps(envelope | {"payload": base64.b64encode(payload).decode()})


@pytest.mark.parametrize(
    "edit",
    [
        forged,
        lambda text: text[:99],
        lambda text: "[]",
        lambda text: json.dumps(json.loads(text) | {"signatures": []}),
    ],
)
def test_an_edited_envelope_fails(out, run, edit):
    (out / "report.dsse.json").write_text(edit((out / "report.dsse.json").read_text()))
    code, output = run("verify", out, "--key", "our.pub")
    assert (code, "report.dsse.json" in output) == (1, True)


def test_another_key_fails_and_one_from_inside_the_folder_is_refused(out, run):
    assert run("keygen", "--out", "their.key")[0] == 0
    shutil.copy("our.pub", out)
    assert [
        run("verify", out, "--key", key)[0] for key in ("their.pub", "out/our.pub", "our.key", "typo")
    ] == [1, 2, 2, 2]


def test_keygen_keeps_the_private_key_private_and_overwrites_none(run, tmp_path):
    assert run("keygen")[0] == 0
    key = tmp_path / "afterdelete.key"
    before = key.read_text()
    assert (key.stat().st_mode & 0o777, run("keygen")[0], key.read_text()) == (0o600, 2, before)


def test_a_later_run_replaces_the_signature_or_removes_it(out, run, monkeypatch):
    again = ["scan", "--email", "bo@example.org", "--out", out]
    monkeypatch.setenv("AFTERDELETE_SIGNING_KEY", (out.parent / "our.key").read_text())
    assert (run(*again)[0], run("verify", out, "--key", "our.pub")[0]) == (0, 0)
    monkeypatch.setenv("AFTERDELETE_SIGNING_KEY", "invented-not-a-key")
    code, output = run(*again)
    assert (code, "invented" in output) == (2, False)
    monkeypatch.delenv("AFTERDELETE_SIGNING_KEY")
    run(*again)
    assert "not signed" in run("verify", out, "--key", "our.pub")[1]


def test_signing_into_a_folder_with_other_files_is_refused_before_the_scan(out):
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        scan(out.parent / "afterdelete.toml", SUBJECT, out=out, sign=out.parent / "our.key")


def test_rendering_again_does_not_break_a_signature(out, run):
    assert [
        run("report", out)[0],
        run("report", out, "--out", "copy")[0],
        run("verify", out, "--key", "our.pub")[0],
    ] == [2, 0, 0]
    assert [
        run("report", out, "--out", out / "copy")[0],
        run("verify", out / "requests/R1.html", "--key", "our.pub")[0],
    ] == [2, 0]
