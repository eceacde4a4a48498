import sys

from afterdelete.auditor.github import comment, gate

{"gate": gate.run, "comment": comment.post}[sys.argv[1]]()
