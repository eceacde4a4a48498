"""Deletes and redacts Milvus's entities, each only if it is still as it was read."""

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from afterdelete.connectors.document_cells import is_unchanged, redacted

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def literal(key: int | str) -> str:
    """For a filter. The client's own `ids=` does not escape what it is given."""
    return f'"{key.translate(_ESCAPES)}"' if isinstance(key, str) else f"{key:d}"


def split(place: str) -> tuple[str, str]:
    database, _, collection = place.rpartition("/")
    return database or "default", collection


class Entity:
    """It may not exist. Then it has no `fields`."""

    def __init__(self, client: Any, collection: str, key: str) -> None:
        self.schema = {field["name"]: field for field in client.describe_collection(collection)["fields"]}
        (self.key,) = (name for name, field in self.schema.items() if field.get("is_primary"))
        is_text = self.schema[self.key]["type"].name == "VARCHAR"
        self.filter = f"{self.key} == {literal(key if is_text else int(key))}"
        found = client.query(collection, self.filter, ["*"], consistency_level="Strong")
        self.fields: dict[str, Any] = found[0] if found else {}

    def is_as_read(self, expected: dict[str, bytes]) -> bool:
        # A time is spelled otherwise in Lite's files than in an answer.
        times = {name for name, field in self.schema.items() if field["type"].name == "TIMESTAMPTZ"}
        if is_unchanged(self.fields, {name: cell for name, cell in expected.items() if name not in times}):
            return bool(self.fields)
        if self.fields:
            print(f"Left alone, since it has changed or was redacted already: {self.filter}")
        return False


class Store:
    def __init__(self, folder: str | None, url: str | None) -> None:
        if folder and not os.path.isdir(os.path.join(folder, "collections")):
            sys.exit(f"There is no store at {folder!r}.")
        self.folder, self.url, self.clients = folder, url, dict[str, Any]()

    def client(self, place: str) -> Any:
        from pymilvus import MilvusClient

        if place not in self.clients:
            url, (database, collection) = urlsplit(self.url or self.start_lite()), split(place)
            token = os.environ.get("MILVUS_TOKEN", "")
            self.clients[place] = MilvusClient(f"{url.scheme}://{url.netloc}/", db_name=database, token=token)
            if self.folder:
                self.clients[place].load_collection(collection)
        return self.clients[place]

    def start_lite(self) -> str:
        from milvus_lite.server_manager import server_manager_instance

        url: str | None = server_manager_instance.start_and_get_uri(str(self.folder))
        return url or sys.exit("The folder could not be opened. Stop what uses it.")

    def delete(self, place: str, key: str, expected: dict[str, bytes]) -> None:
        client, collection = self.client(place), split(place)[1]
        if (entity := Entity(client, collection, key)).is_as_read(expected):
            client.delete(collection, filter=entity.filter)

    def redact(self, place: str, key: str, expected: dict[str, bytes], new: dict[str, bytes | None]) -> None:
        client, collection = self.client(place), split(place)[1]
        if not (entity := Entity(client, collection, key)).is_as_read(expected):
            return
        changed = redacted(entity.fields, new)
        for name in changed.keys() & entity.schema.keys():
            if changed[name] is None and not entity.schema[name].get("nullable"):
                changed[name] = type(entity.fields[name])()
        row = {
            name: v for name, v in entity.fields.items() if name == entity.key or name not in entity.schema
        }
        partition = self.partition_of(client, collection, entity)
        done = client.upsert(collection, row | changed, partition_name=partition, partial_update=True)
        # Where Milvus makes the keys, the redacted row may get a new one.
        if list(done.get("ids", ())) not in ([], [entity.fields[entity.key]]):
            client.delete(collection, filter=entity.filter)

    @staticmethod
    def partition_of(client: Any, collection: str, entity: Entity) -> str:
        """An upsert that names none would move the row to the default one."""
        if any(field.get("is_partition_key") for field in entity.schema.values()):
            return ""
        for name in client.list_partitions(collection):
            if client.query(collection, entity.filter, [entity.key], partition_names=[name]):
                return str(name)
        return ""

    def purge(self, place: str) -> None:
        """Lite compacts only when it sees fit, so each of its files is written again with the live rows."""
        from milvus_lite import MilvusLite
        from milvus_lite.server_manager import server_manager_instance

        while self.clients:
            self.clients.popitem()[1].close()
        server_manager_instance.release_all()
        database, name = split(place)
        with MilvusLite(str(self.folder)) as lite:
            if lite.list_snapshots(name, database_name=database):
                sys.exit(
                    f"Drop the snapshots of {place!r} first, which share its files. Then run this again."
                )
            collection = lite.get_collection(name, database_name=database)
            collection.flush()
            folder, key = Path(collection.data_dir), collection.pk_field
        with MilvusLite(str(self.folder)):  # For its lock.
            keep_live_rows(folder, key)


def keep_live_rows(folder: Path, key: str) -> None:
    """The deletes go last, so that no row comes back if this is interrupted."""
    import pyarrow
    from milvus_lite.storage.manifest import Manifest
    from pyarrow import compute, parquet

    manifest = Manifest.load(str(folder))
    rows, deletes = (
        {folder / "partitions" / own / name: (own, name) for own, names in listed.items() for name in names}
        for listed in (manifest.get_all_data_files(), manifest.get_all_delta_files())
    )
    if not (writes := [parquet.read_table(file, columns=[key, "_seq"]) for file in (*rows, *deletes)]):
        return
    newest = pyarrow.concat_tables(writes).group_by(key).aggregate([("_seq", "max")])["_seq_max"]
    gone = list(deletes)
    for file, (partition, name) in rows.items():
        table = parquet.read_table(file)
        if len(live := table.filter(compute.is_in(table["_seq"], newest))) == len(table):
            continue
        for index in file.parent.with_name("indexes").glob(f"{file.stem}.*"):  # Lite builds them again.
            index.unlink()
        if len(live):
            with open(new := file.with_suffix(".new"), "wb") as opened:
                parquet.write_table(live, opened)
                opened.flush()
                os.fsync(opened.fileno())
            new.replace(file)
        else:
            manifest.remove_data_files(partition, [name])
            gone.append(file)
    for partition, name in deletes.values():
        manifest.remove_delta_files(partition, [name])
    for _ in range(2):  # The second replaces the spare manifest, which Lite may fall back on.
        manifest.save()
    for file in gone:
        file.unlink()
