"""A small support agent, with users in SQLite, chats in LangGraph, memories in Chroma and backups in S3."""

import gzip
import hashlib
import json
import os
import sqlite3
import time
from pathlib import Path

import boto3
import chromadb
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

DATA = Path(__file__).parent / "data"
BUCKET, BACKUP = "agent-backups", "nightly/app.sql.gz"

DATA.mkdir(exist_ok=True)
db = sqlite3.connect(DATA / "app.db", isolation_level=None)
db.executescript("""
    create table if not exists users(id integer primary key autoincrement, email, name, phone, deleted_at);
    create table if not exists tickets(
        id integer primary key, user_id references users, subject, created_at default current_timestamp);
""")
checkpoints = SqliteSaver(sqlite3.connect(DATA / "checkpoints.db", check_same_thread=False))
chroma = chromadb.PersistentClient(str(DATA / "chroma"), chromadb.Settings(anonymized_telemetry=False))
memories = chroma.get_or_create_collection("memories", embedding_function=None)
s3 = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
s3.create_bucket(Bucket=BUCKET)
s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})


def sign_up(email: str, name: str, phone: str) -> int:
    insert = "insert into users(email, name, phone) values (?, ?, ?) returning id"
    return int(db.execute(insert, [email, name, phone]).fetchall()[0][0])


def thread_of(user: int) -> str:
    return f"support-{user}"


def export_of(user: int) -> str:
    return f"exports/{user}.json"


def chat(user: int, message: str) -> None:
    def agent(state: MessagesState) -> MessagesState:
        """It follows a script, so that the example needs no model."""
        text = str(state["messages"][-1].content)
        ticket = db.execute("insert into tickets(user_id, subject) values (?, ?)", [user, text]).lastrowid
        digest = hashlib.sha256(text.encode())
        embedding = [byte / 255 for byte in digest.digest()]
        memories.add(
            ids=[digest.hexdigest()[:12]],
            documents=[text],
            embeddings=[embedding],
            metadatas=[{"user_id": user, "ticket_id": ticket, "created_at": time.time()}],
        )
        return {"messages": [AIMessage("Thank you. I have opened a ticket.")]}

    graph = StateGraph(MessagesState).add_node(agent).add_edge(START, "agent").compile(checkpoints)
    graph.invoke({"messages": [("user", message)]}, {"configurable": {"thread_id": thread_of(user)}})


def export(user: int) -> None:
    profile = db.execute("select email, name, phone from users where id = ?", [user]).fetchone()
    s3.put_object(Bucket=BUCKET, Key=export_of(user), Body=json.dumps(profile))


def back_up() -> None:
    s3.put_object(Bucket=BUCKET, Key=BACKUP, Body=gzip.compress("\n".join(db.iterdump()).encode()))
