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
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      # The runner comes with MySQL, which MariaDB's packages refuse to replace.
      - run: sudo apt-get purge -y 'mysql-server*' 'mysql-client*' && sudo rm -rf /var/lib/mysql /etc/mysql
      # For the servers that Ubuntu lacks, and actionlint.
      - run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/mamba" --override-channels --channel conda-forge micromamba
      - run: PATH="$PATH:$RUNNER_TEMP/mamba/bin" bash .ci/run

  action:
    name: The Action on the example
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      AWS_ENDPOINT_URL: http://127.0.0.1:5000
      AWS_ACCESS_KEY_ID: example-key
      AWS_SECRET_ACCESS_KEY: example-secret
      AWS_DEFAULT_REGION: us-east-1
      AWS_EC2_METADATA_DISABLED: "true"
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Install the example, and serve S3
        run: |
          make install
          .venv/bin/moto_server -H 127.0.0.1 -p 5000 > "$RUNNER_TEMP/moto.log" 2>&1 &
          curl --silent --fail --retry 30 --retry-delay 1 --retry-connrefused "$AWS_ENDPOINT_URL/moto-api/" > /dev/null
      - name: The correct routine passes
        uses: ./ # zizmor: ignore[self-repository] actionlint does not know the other spelling.
        with:
          mode: drill
          name: correct
          config: examples/agent_app/afterdelete.toml
          plant: .venv/bin/python examples/agent_app/plant.py
          erase: .venv/bin/python examples/agent_app/erase.py
      - id: faulty
        name: A routine that forgets the vector store
        continue-on-error: true
        uses: ./ # zizmor: ignore[self-repository] actionlint does not know the other spelling.
        with:
          mode: drill
          name: faulty
          config: examples/agent_app/afterdelete.toml
          plant: .venv/bin/python examples/agent_app/plant.py
          erase: .venv/bin/python examples/agent_app/erase_badly.py forgotten-layer
      - name: It has failed, in that layer
        env:
          RESULT: ${{ steps.faulty.outcome }} ${{ steps.faulty.outputs.verdict-vector }}
        run: test "$RESULT" = "failure fail"
