"""What a message asks to have forgotten."""

from dataclasses import dataclass, field
from typing import Literal, get_args

Target = Literal[
    "last_conversation",
    "this_conversation",
    "last_message",
    "today",
    "yesterday",
    "topic",
    "history",
    "everything",
    "unclear",
]


@dataclass(frozen=True)
class Intent:
    target: Target
    #: For a topic, such as "my employer".
    about: str = field(default="", repr=False)
    #: If not, the plan asks first.
    certain: bool = True

    def __post_init__(self) -> None:
        if self.target not in get_args(Target) or (self.target == "topic") != bool(self.about.strip()):
            raise ValueError(f"A target is one of {', '.join(get_args(Target))}. Only a topic has `about`.")


#: Degrees of doubt, which add up. What is `FAINT` is asked about only if the rest of the message supports it.
SURE, LIKELY, FAINT = range(3)


@dataclass(frozen=True)
class Reading:
    """Of one clause."""

    target: Target
    doubt: int
    about: str = field(default="", repr=False)
    #: It says "please" or "can you", so a question mark makes it no question.
    is_request: bool = False
    #: "Can you" without "please" may only ask what is possible.
    may_ask_ability: bool = False
