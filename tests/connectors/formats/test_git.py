import gzip
import hashlib
import json
import lzma
import random
import shutil
import struct
import sys
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor import Request
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.requests.subjects import load_subjects
from afterdelete.connectors import Context, Unit
from afterdelete.connectors.files import Files
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.git import pack as packs

from support import engines
from support.containers import in_sqlite, tarred, zipped
from support.fuzzing import opens
from support.inspecting import as_file, findings_of, in_cell, in_file, tally_of
from support.people import EMAIL, ID, NAME, audit, digests, filler, found, gaps, leaked
from support.repositories import commit, git, new_repository, pack_of_deltas, packed, with_removed_line

NOTHING = (set(), set())
OBJECTS = ".git/objects"


def tally_in(folder, **options):
    """As an audit reads it, in this process."""
    store, batches = Files(Files.options_type(path=folder), Context(folder.parent / "scratch/0")), []
    for item in store.plan():
        batches += store.read(item) if isinstance(item, Unit) else [item] if hasattr(item, "location") else []
    return tally_of(*batches, **options)


def in_folder(folder, **options):
    """The locations of findings in history, and the reasons of the gaps."""
    tally = tally_in(folder, **options)
    return {key.location for key in findings_of(tally) if key.depth == "history"}, {r for _, r in tally.gaps}


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def repository(tmp_path):
    return new_repository(tmp_path / "repository")


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    with_removed_line(folder := tmp_path_factory.mktemp("pack"), EMAIL)
    return packed(folder)


UPKEEP = {
    "loose": [],
    "gc": ["gc --aggressive"],
    "deltas by id": ["-c repack.useDeltaBaseOffset=false repack -adf"],
    "packed and loose": ["-c gc.writeCommitGraph=false repack -a --no-write-bitmap-index"],
    "all tables": [
        "-c pack.writeReverseIndex repack -ad --write-midx -b",
        "commit-graph write --changed-paths",
    ],
    "unreachable": ["reset --hard HEAD~2", "reflog expire --expire=now --all", "gc --cruft"],
}


@pytest.mark.slow
@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
@pytest.mark.parametrize("upkeep", UPKEEP)
def test_a_removed_line_is_found_with_its_commit_and_path_and_a_look_alike_is_not(tmp_path, upkeep, hashing):
    for name, line in (("own", EMAIL), ("other", "jo" + EMAIL)):
        named = with_removed_line(folder := tmp_path / name, line, f"--object-format={hashing}")
        for command in UPKEEP[upkeep]:
            git(folder, *command.split())
        expected = {f"{OBJECTS} › {named} › data/seed.csv"} if name == "own" else set()
        assert in_folder(folder) == (expected, set())


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--bare", "--depth=2", "--filter=blob:limit=6k"])
def test_a_clone_is_read_as_far_as_it_goes_and_is_no_gap(tmp_path, option):
    named = with_removed_line(origin := tmp_path / "origin", EMAIL)
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--no-checkout", option, origin.as_uri(), "clone")
    objects = "objects" if option == "--bare" else OBJECTS
    assert in_folder(tmp_path / "clone") == ({f"{objects} › {named} › data/seed.csv"}, set())


@pytest.mark.slow
def test_history_that_is_kept_outside_the_store_is_named(tmp_path):
    with_removed_line(origin := new_repository(tmp_path / "all") / "origin", EMAIL)
    git(origin, "worktree", "add", "../tree")
    git(origin, "clone", "--shared", ".", "../borrower")
    assert in_folder(origin.with_name("borrower")) == (set(), {"unlisted"})
    assert "outside the store" in min(tally_in(origin.with_name("tree")).limits)
    together = tally_in(origin.parent)
    assert (len(findings_of(together)), together.gaps, together.limits) == (1, {}, set())


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [zipped, lambda files: gzip.compress(tarred(files))], ids=["zip", "tar.gz"])
def test_an_archives_objects_are_read_together_in_any_order(repository, wrap):
    commit(repository, {"a": "a"})
    packed(repository)
    named = commit(repository, {"b/seed.csv": EMAIL})
    commit(repository, {"b/seed.csv": None})
    for files in (sorted(files_of(repository).items()), sorted(files_of(repository).items(), reverse=True)):
        assert in_file(wrap(dict(files))) == ({f"f › {OBJECTS} › {named} › b/seed.csv"}, set())


@pytest.mark.slow
def test_a_bundle_is_read_and_one_that_builds_on_another_is_a_gap(repository):
    named = with_removed_line(repository, EMAIL)
    git(repository, "tag", f"for-{ID}")
    git(repository, "bundle", "create", "../all", "--all")
    git(repository, "branch", "middle", "main~1")
    git(repository, "bundle", "create", "../later", "main~2..middle")
    whole, later = (repository.with_name(name).read_bytes() for name in ("all", "later"))
    assert in_file(whole) == ({f"f › {named} › data/seed.csv", "f › refs"}, set())
    assert in_file(later) == ({"f"}, {"unsupported"})
    assert [len(each) for each in in_cell(whole)] == [2, 0]


@pytest.mark.slow
def test_authors_messages_tags_names_the_index_and_reflogs_are_read(repository):
    first = commit(repository, {f"people/{EMAIL}.txt": ""}, f"--author={NAME} <r@example.com>")
    second = commit(repository, {}, f"--author={NAME} <r@example.com>", message=f"Refund {ID}")
    git(repository, "tag", "-m", f"For {EMAIL}", "v1")
    tag = git(repository, "rev-parse", "v1")[:8]
    places, reasons = in_folder(repository)
    authors = {f"{OBJECTS} › {named} › author" for named in (first, second)}
    assert (len(places & authors), reasons) == (1, set())
    assert places - authors == {
        f"{OBJECTS} › {first} › people/‹email›.txt › name",
        f"{OBJECTS} › {second} › message",
        f"{OBJECTS} › tag {tag} › message",
        ".git/index › people/‹email›.txt › name",
        ".git/logs/HEAD",
        ".git/logs/refs/heads/main",
    }


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
@pytest.mark.parametrize("version", [2, 3, 4])
def test_an_index_gives_whole_paths_though_it_may_store_only_their_ends(tmp_path, version, hashing):
    folder = new_repository(tmp_path, f"--object-format={hashing}")
    for name in (EMAIL[:9], EMAIL):
        (folder / name).touch()
    git(folder, "add", "--intent-to-add" if version == 3 else "--all", ".")
    git(folder, "update-index", f"--index-version={version}")
    index = (folder / ".git/index").read_bytes()
    assert (index[7], in_file(index)) == (version, ({"f › ‹email› › name"}, set()))
    assert in_file(index[:-1])[1] == {"damaged"}


def test_an_index_with_an_unknown_extension_is_a_gap():
    index = b"DIRC" + struct.pack(">II4sI", 2, 0, b"NEWS", 1) + b"?"
    assert in_file(index + hashlib.sha1(index).digest()) == (set(), {"unsupported"})


def test_a_reftable_gives_its_branches_and_its_compressed_reflogs():
    table = lzma.decompress(Path(__file__).with_name("samples").joinpath("reftable.xz").read_bytes())
    assert (ID.encode() in table, EMAIL.encode() in table) == (False, False)
    assert in_file(table) == ({"f › refs", "f › reflog"}, set())
    assert "damaged" in in_file(table[:-1])[1]


def test_a_commits_time_is_no_phone_number_and_its_encoding_is_undone(repository):
    subject = Request(request_id="R1", phone="+12025550123", name="山田示例")
    matcher = Matcher(load_subjects(subject).identifiers, "US")
    commit(repository, {}, "--date=@2025550123 +0000")
    assert in_folder(repository, matcher=matcher) == NOTHING
    text = "山田示例".encode("iso-2022-jp")
    own = git(repository, "-c", "i18n.commitEncoding=ISO-2022-JP", "commit-tree", "HEAD^{tree}", input=text)
    assert in_folder(repository, matcher=matcher) == ({f"{OBJECTS} › commit {own[:8]} › message"}, set())


def test_a_wrong_encoding_hides_no_message(repository):
    text = f"tree {'0' * 40}\nencoding UTF-16\n\nWrite to {EMAIL}".encode()
    git(
        repository,
        "hash-object",
        "-w",
        "--literally",
        "-t",
        "commit",
        "--stdin",
        input=text + b"." * (len(text) % 2),
    )
    assert [len(each) for each in in_folder(repository)] == [1, 0]


def test_what_was_only_staged_is_named_by_its_id_or_its_tree(repository):
    blob = git(repository, "hash-object", "-w", "--stdin", input=EMAIL.encode())
    assert in_folder(repository) == ({f"{OBJECTS} › blob {blob[:8]}"}, set())
    git(repository, "update-index", "--add", "--cacheinfo", f"100644,{blob},a/b.txt")
    tree = git(repository, "write-tree")
    assert in_folder(repository) == (
        {f"{OBJECTS} › tree {tree[:8]} › a/b.txt"},
        set(),
    )


def test_a_version_is_opened_as_any_file_is_and_keeps_gits_advice(repository):
    named = commit(
        repository, {"app.db.gz": gzip.compress(in_sqlite(EMAIL)), "users.csv": "id,name\n7731,x\n"}
    )
    data = packed(repository)
    (key,) = findings_of(tally_of(as_file(data)))
    assert (key.location, key.depth) == (f"f › {named} › app.db.gz › notes › body", "history")
    assert "git filter-repo" in key.advice.remedy
    matcher = Matcher(load_subjects(Request(request_id="R1", id="7731")).identifiers)
    assert in_file(data, matcher=matcher, id_fields=["users.id"])[0] == {f"f › {named} › users.csv › id"}


def test_a_version_that_is_not_understood_is_a_gap(repository):
    commit(repository, {"secret": random.Random(1).randbytes(300)})
    commit(repository, {"secret": None})
    assert in_folder(repository) == (set(), {"opaque"})


@pytest.mark.slow
def test_the_ids_of_a_large_repository_are_no_gap_unless_something_was_added(repository):
    commit(repository, {f"{number}.txt": line for number, line in enumerate(filler(600))})
    packed(repository)
    assert in_folder(repository) == NOTHING
    (table,) = repository.glob(".git/objects/pack/*.idx")
    assert in_file(table.read_bytes() + zlib.compress(EMAIL.encode()))[1] == {"damaged"}


@pytest.mark.slow
def test_the_sweep_finds_all_200_people_in_chains_of_deltas(repository, monkeypatch):
    for start in range(0, 200, 5):
        lines = [*filler(50), *(person["email"] for person in engines.PEOPLE[start : start + 10])]
        commit(repository, {"seed.csv": "\n".join(lines)})
    requests = [Request(request_id=f"R{n}", email=own["email"]) for n, own in enumerate(engines.PEOPLE)]
    monkeypatch.setattr(packs, "_CACHED_BYTES", 0)
    tally = tally_of(as_file(packed(repository)), matcher=Matcher(load_subjects(requests).identifiers))
    failed = {key.request for key, matches in findings_of(tally).items() if matches.failing}
    assert (len(failed), tally.gaps) == (200, {})


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data + bytes(range(99))])
def test_a_damaged_loose_object_is_a_gap_and_is_searched(repository, damage):
    own = git(repository, "hash-object", "-w", "--stdin", input="\n".join([EMAIL, *filler()]).encode())
    data = (path := repository / OBJECTS / own[:2] / own[2:]).read_bytes()
    path.unlink()
    path.write_bytes(damage(data))
    assert [len(each) for each in in_folder(repository)] == [1, 1]


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 8))
def test_a_cut_or_flipped_pack_is_a_gap(pack, where, bit):
    at = max(int(where * len(pack)), 34 if bit == 8 else 8)
    data = pack[:at] + (b"" if bit == 8 else bytes([pack[at] ^ 1 << bit]) + pack[at + 1 :])
    assert "damaged" in in_file(data)[1]
    opens(data)


@pytest.mark.parametrize("limit", ["VALUE_BYTES", "RATIO_COUNTS_FROM"])
def test_deltas_that_unfold_too_far_are_a_gap(monkeypatch, limit):
    assert in_file(pack_of_deltas([2] * 4)) == NOTHING
    monkeypatch.setattr(limits, limit, 1 << 17)
    assert in_file(pack_of_deltas([2] * 17))[1] == {"limit"}


def test_trees_that_unfold_to_a_billion_files_are_each_read_once(repository):
    own, kind = git(repository, "hash-object", "-w", "--stdin", input=EMAIL.encode()), "100644 blob"
    for _ in range(9):
        listing = "".join(f"{kind} {own}\t{number}\n" for number in range(10))
        own, kind = git(repository, "mktree", input=listing.encode()), "040000 tree"
    assert [len(each) for each in in_folder(repository)] == [1, 0]


def test_without_the_library_a_pack_is_a_gap_that_names_the_extra(pack, monkeypatch):
    for module in ("dulwich.pack", "dulwich.objects"):
        monkeypatch.setitem(sys.modules, module, None)
    assert in_file(pack)[1] == {"missing_extra"}


@pytest.mark.slow
def test_an_audit_changes_nothing_runs_nothing_and_its_advice_works(repository, tmp_path):
    with_removed_line(repository, EMAIL)
    git(repository, "reset", "--hard", "HEAD~2")
    untouched = shutil.copytree(repository, tmp_path / "untouched")
    for key in ("core.fsmonitor", "filter.own.smudge", "filter.own.clean", "diff.own.textconv"):
        git(repository, "config", key, f"touch {tmp_path}/ran")
    (repository / ".gitattributes").write_text("* filter=own diff=own")
    before = digests(repository)

    report = audit({"kind": "files", "path": str(repository)})

    (finding,) = report.findings
    assert (finding.depth, gaps(report), leaked(json.dumps(finding.model_dump(mode="json")))) == (
        "history",
        set(),
        [],
    )
    assert report.stores[0].depths == ["live", "history"]
    assert (digests(repository), (tmp_path / "ran").exists()) == (before, False)
    for command in finding.remedy.partition("run: ")[2].partition(". ")[0].split(" && "):
        git(untouched, *command.split()[1:])
    assert audit({"kind": "files", "path": str(untouched)}).verdict == "pass"


@pytest.mark.slow
def test_in_a_bucket_a_pack_names_its_commits_and_a_loose_object_its_id(repository, bucket):
    named = with_removed_line(repository, EMAIL)
    packed(repository)
    blob = git(repository, "hash-object", "-w", "--stdin", input=EMAIL.encode())
    for name, data in files_of(repository).items():
        bucket.put(name, data)
    report = audit(bucket.store())
    assert {place.partition(" › ")[2] for place in found(report)} == {
        f"{named} › data/seed.csv",
        f"blob {blob[:8]}",
    }
    assert ({finding.depth for finding in report.findings}, gaps(report)) == ({"history"}, set())
