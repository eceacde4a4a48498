"""What scheduled scans keep between runs: the register of people, and the history of verdicts."""
