"""Stores written by the real agent frameworks, offline."""

import json
import os
import sqlite3
import zlib
from contextlib import closing, contextmanager
from unittest import mock

from langchain_community.chat_message_histories import SQLChatMessageHistory
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.sqlite import SqliteStore


def sql_store(path):
    return {"kind": "sql", "url": f"sqlite:///{path}"}


def connected(path, **options):
    return closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False, **options))


def sql_histories(url, table="message_store"):
    """An application's `get_session_history`."""
    return lambda session_id: SQLChatMessageHistory(session_id, connection=url, table_name=table)


def postgres_histories(connection, table):
    from langchain_postgres import PostgresChatMessageHistory

    PostgresChatMessageHistory.create_tables(connection, table)
    return lambda session_id: PostgresChatMessageHistory(table, session_id, sync_connection=connection)


@contextmanager
def sqlite_checkpointer(path):
    with connected(path) as connection:
        yield SqliteSaver(connection)


@contextmanager
def postgres_checkpointer(url):
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(url) as checkpointer:
        checkpointer.setup()
        yield checkpointer


class Chat:
    """A LangGraph agent that only acknowledges."""

    def __init__(self, checkpointer):
        graph = StateGraph(MessagesState).add_node("reply", lambda state: {"messages": [AIMessage("Noted.")]})
        self.graph = graph.add_edge(START, "reply").compile(checkpointer=checkpointer)

    def say(self, thread, text):
        self.graph.invoke({"messages": [("user", text)]}, self._config(thread))

    def messages(self, thread):
        return self.graph.get_state(self._config(thread)).values.get("messages", [])

    def remove_messages(self, thread):
        removals = [RemoveMessage(message.id) for message in self.messages(thread)]
        self.graph.update_state(self._config(thread), {"messages": removals})

    @staticmethod
    def _config(thread):
        return {"configurable": {"thread_id": thread}}


class _WithoutExtensions(sqlite3.Connection):
    """Not every Python can load sqlite-vec, which only a search by similarity needs."""

    def enable_load_extension(self, _):
        pass

    load_extension = enable_load_extension


@contextmanager
def sqlite_item_store(path):
    with connected(path, factory=_WithoutExtensions) as connection:
        store = SqliteStore(connection, index={"dims": 8, "embed": DeterministicFakeEmbedding(size=8)})
        store.setup()
        yield store


@contextmanager
def postgres_item_store(url):
    from langgraph.store.postgres import PostgresStore

    with PostgresStore.from_conn_string(url) as store:
        store.setup()
        yield store


class _Model:
    """Stands for mem0's language model, which extracts `facts`, and for its embedder."""

    facts = ()

    def generate_response(self, **_):
        return json.dumps({"memory": [{"text": fact} for fact in self.facts]})

    def embed(self, text, *_, **__):
        return [float(byte) for byte in zlib.crc32(text.encode()).to_bytes(4)]

    def embed_batch(self, texts, *_, **__):
        return list(map(self.embed, texts))


class Mem0:
    """mem0 on Chroma or Qdrant in `folder`. `stores` is the config of its two stores."""

    def __init__(self, folder, kind="chroma"):
        # mem0 reads both when it is imported.
        with mock.patch.dict(os.environ, MEM0_TELEMETRY="False", MEM0_DIR=str(folder / "mem0-home")):
            from mem0.memory import main
        assert not main.MEM0_TELEMETRY
        self.history, self._model = folder / "history.db", _Model()
        vectors = {"collection_name": "memories", "path": str(folder / kind)}
        if kind == "qdrant":
            vectors |= {"embedding_model_dims": 4, "on_disk": True}
        config = {
            "vector_store": {"provider": kind, "config": vectors},
            "history_db_path": str(self.history),
        }
        with (
            mock.patch.object(main.LlmFactory, "create", return_value=self._model),
            mock.patch.object(main.EmbedderFactory, "create", return_value=self._model),
        ):
            self.memory = main.Memory.from_config(config)
        self.stores = {
            "vectors": {"kind": kind, "path": vectors["path"]},
            "history": sql_store(self.history),
        }

    def tell(self, user_id, message, *facts):
        self._model.facts = facts
        return [added["id"] for added in self.memory.add(message, user_id=user_id)["results"]]
