"""What the GitHub Action runs. Its interface is action.yml."""
