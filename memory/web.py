"""A FastAPI router with which users see, correct and delete their memories."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query
from pydantic import BaseModel, ConfigDict

from afterdelete.memory.errors import Forgotten, Refused
from afterdelete.memory.planning import Plan
from afterdelete.memory.records import Record
from afterdelete.memory.schema import LARGEST_ID
from afterdelete.memory.user import User

_LONGEST_TEXT = 20_000
_Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]


class _Patch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    #: Not constrained here, since FastAPI's error would quote it.
    text: str | None = None
    confirmed: bool = False
    pinned: bool | None = None


class _Deleted(BaseModel):
    """No report: its findings may point at other users' records."""

    ids: list[int]
    passed: bool
    needs_review: bool
    has_remnants: bool
    audited: bool


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except KeyError:  # Also for someone else's, so that an id tells nothing.
        raise HTTPException(404, "There is no such memory.") from None
    except Refused as error:
        raise HTTPException(422, str(error)) from None
    except Forgotten as error:
        raise HTTPException(409, str(error)) from None


def router(authenticate: Callable[..., Any], *, compact: bool = False, audit: bool = True) -> APIRouter:
    """`authenticate` is the application's dependency. It returns `memory.user(...)` for the caller."""
    if not callable(authenticate):
        raise TypeError(
            "The router needs the application's authentication: a dependency that returns a User."
        )

    def caller(user: Annotated[Any, Depends(authenticate)]) -> User:
        if not isinstance(user, User):
            raise HTTPException(401, "Not authenticated.")
        return user

    def deleted(user: User, plan: Plan) -> _Deleted:
        receipt = user.forget(plan, compact=compact, audit=audit)
        ids = [record.id for record in plan.records]
        return _Deleted(
            ids=ids,
            passed=receipt.passed,
            needs_review=receipt.needs_review,
            has_remnants=receipt.has_remnants,
            audited=bool(receipt.report),
        )

    routes = APIRouter(prefix="/memories", tags=["memories"])

    @routes.get("")
    def list_memories(
        user: Annotated[User, Depends(caller)],
        after: Annotated[int, Query(ge=0, le=LARGEST_ID)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> list[Record]:
        with _answering():
            return user.memories(after=after, limit=limit)

    @routes.get("/{id}")
    def get_memory(user: Annotated[User, Depends(caller)], id: _Id) -> Record:
        with _answering():
            return user.memory(id)

    @routes.patch("/{id}")
    def change_memory(user: Annotated[User, Depends(caller)], id: _Id, patch: _Patch) -> Record:
        if patch.text is not None and not (patch.text.strip() and len(patch.text) <= _LONGEST_TEXT):
            raise HTTPException(422, f"A text has 1 to {_LONGEST_TEXT:,} characters.")
        with _answering():
            return user.update(id, text=patch.text, confirmed=patch.confirmed, pinned=patch.pinned)

    @routes.delete("/{id}")
    def forget_memory(user: Annotated[User, Depends(caller)], id: _Id) -> _Deleted:
        with _answering():
            return deleted(user, user.plan(memory=id))

    @routes.delete("")
    def forget_everything(user: Annotated[User, Depends(caller)], everything: bool = False) -> _Deleted:
        if not everything:  # A client that lost the id from its URL must not erase the person.
            raise HTTPException(400, "Name a memory, or add ?everything=true.")
        with _answering():
            return deleted(user, user.plan(everything=True))

    return routes
