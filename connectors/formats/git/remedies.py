"""How to remove a person from each part of a git repository."""

from afterdelete.connectors.batches import Advice

_PRUNE = "git stash clear && git reflog expire --expire=now --all && git gc --prune=now"
_COPIES = "If this is a bundle, an archive or a copy in a bucket, replace it with a new one."
_LOSS = "Clearing stashes and reflogs also drops all other work that only they hold."


def _rewritten(what: str, option: str) -> Advice:
    return Advice(
        what,
        f"A new commit does not remove it. Rewrite the history with git filter-repo {option}, and then "
        f"run: {_PRUNE}. Force-push, and have every other clone made anew. {_COPIES}",
        warning=f"All later commits get new ids, and signatures are lost. {_LOSS}",
    )


FILE = _rewritten(
    "A version of a file in git's history. The commit is the first that has it.",
    "--replace-text LIST (or --invert-paths --path PATH, to drop the whole file)",
)
PATH = _rewritten(
    "A file's name in git's history. The commit is the first that has it.",
    "--path-rename OLD:NEW (or --invert-paths --path PATH, to drop the file)",
)
SIGNER = _rewritten(
    "Who made a git commit or tag. Only one is named for each spelling of the person.", "--mailmap FILE"
)
MESSAGE = _rewritten("The message of a git commit or tag.", "--replace-message LIST")
UNCOMMITTED = Advice(
    "A git object for which no commit was found: it was only staged, its commit is gone, or it was read "
    "apart from its repository.",
    "git log --all --find-object=ID shows whether a commit has it. If so, rewrite the history with git "
    f"filter-repo. If it is staged, unstage it. Then run: {_PRUNE}. {_COPIES}",
    warning=_LOSS,
)
INDEX = Advice(
    "A file's name in git's index.",
    f"Rename or remove the file with git mv or git rm, and commit that. {_COPIES}",
)
REFLOG = Advice(
    "Git's log of where a branch has been, with who moved it and the commits' subjects.",
    f"Run: git reflog expire --expire=now --all. {_COPIES}",
    warning=_LOSS,
)
REF = Advice(
    "The name of a git branch or tag.",
    f"Rename or delete it, and run: git pack-refs --all. {_COPIES}",
)
