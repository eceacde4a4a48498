"""How to remove a finding from each place in MongoDB."""

from afterdelete.connectors.batches import Advice

DELETE = "Delete the document, or take the person out of it. `afterdelete remedy` writes a script for that."
DEFINITION = Advice(
    "The name or the definition of a collection, a view or an index.",
    "Rename it or define it again without the person, or drop it if it served only them.",
)
FILE = Advice(
    "A GridFS file. Its version is its `_id`.",
    "Delete it through GridFS, with its chunks. If others need it, upload a copy without the person.",
)
ORPHAN = Advice(
    "GridFS chunks whose file has lost its entry, or never got one. Their version is their `files_id`.",
    "Delete the chunks with that `files_id`.",
)
_RESTART = (
    "Restart a member without --replSet, on another port.",
    'db.getSiblingDB("local").dropDatabase()',
    'db.getSiblingDB("config").dropDatabase()',
    "Restart it with --replSet, and run: rs.initiate()",
    "Empty the folders of the other members, and add each again with rs.add().",
)
_DOWNTIME = "The set is down meanwhile, and change streams cannot resume. This is not for a shard."
OPLOG = Advice(
    "An earlier write, which the replica set's log still holds.",
    "No entry can be deleted. Give the store a `grace` of the oplog's window, or start a new oplog.",
    _RESTART,
    _DOWNTIME,
)
IMAGE = Advice(
    "A document as it was before or after a change, kept for change streams or for a retry.",
    "It expires by itself. Give the store a `grace` of the oplog's window, or start a new oplog.",
    _RESTART,
    _DOWNTIME,
)
PROFILE = Advice(
    "A query or a write that the profiler recorded.",
    "Turn the profiler off in this database, and drop its collection.",
    ("db.setProfilingLevel(0)", "db.system.profile.drop()"),
    "All that it has recorded goes. Each member of a replica set has its own.",
)
