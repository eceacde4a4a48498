# Drills the deletion routine on every pull request, against stores that live only as long as the job.
name: Erasure drill

on:
  pull_request:

permissions: {}

jobs:
  drill:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      pull-requests: write # For the comment.
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Install the application, and start its test stores
        run: |
          docker compose up --detach --wait
          make install migrate
      # Write the repository that you have afterdelete from, and a commit of it.
      - uses: your-org/afterdelete@0000000000000000000000000000000000000000
        with:
          mode: drill
          plant: python scripts/plant.py
          erase: python scripts/erase.py
          settle: 30s
          comment: true
