name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # The runner comes with MySQL, which MariaDB's packages refuse to replace.
      - run: sudo apt-get purge -y 'mysql-server*' 'mysql-client*' && sudo rm -rf /var/lib/mysql /etc/mysql
      - run: bash .ci/run
