name: afterdelete
description: Checks that deleted people are gone from vector stores, databases and backups.
branding:
  icon: user-x
  color: gray-dark

# GitHub prints inputs in the log, so none of them takes a person or a key.
inputs:
  mode:
    description: "drill, scan, register or check."
    default: scan
  config:
    description: "The config's path."
    default: afterdelete.toml
  only:
    description: "Only these stores, separated by commas."
  out:
    description: "The reports' folder."
    default: afterdelete-report
  baseline:
    description: "An earlier report.json. Only findings beyond it fail the job."
  requests:
    description: "For scan: the requests file's path."
  snapshot:
    description: "For scan: the path of a snapshot from before the deletion. Needs AFTERDELETE_KEY in env."
  state:
    description: "For register, and for the trend of check: a folder, or s3://bucket/prefix."
  skip-pending:
    description: "For register: leave out requests that are neither erased nor due."
    default: "false"
  strict:
    description: "For scan, register and check: also fail on what is to review, retained, expiring or tolerated."
    default: "false"
  max-time:
    description: "For scan, register and check: stop after 90s, 10m or 2h."
  cache:
    description: "For scan and register: a file that remembers which versions of objects were read. Needs AFTERDELETE_KEY in env."
  plant:
    description: "For drill: the command that stores a person."
  erase:
    description: "For drill: the command that erases a person."
  settle:
    description: "For drill: how long to wait for work in the background."
  timeout:
    description: "For drill: how long a command may take."
  depth:
    description: "For drill: history or remnant, to fail on what an engine leaves in its own files."
  name:
    description: "Names the artifact, the SARIF category and the comment. Give each use in a workflow its own."
    default: afterdelete
  upload:
    description: "Upload the reports as an artifact."
    default: "true"
  sarif:
    description: "Upload alerts to code scanning. Needs security-events: write, and actions: read."
    default: "false"
  comment:
    description: "Keep one comment on the pull request. Needs pull-requests: write."
    default: "false"
  token:
    description: "For the comment and the SARIF upload."
    default: ${{ github.token }}
  python:
    description: "A Python that has afterdelete already, perhaps with your own connectors. Nothing is installed then."

outputs:
  verdict:
    description: "pass, fail or incomplete."
    value: ${{ steps.gate.outputs.verdict || 'incomplete' }}
  exit-code:
    description: "0 pass, 1 data found, 2 wrong input, 3 incomplete. With a baseline, known findings do not count."
    value: ${{ steps.gate.outputs.exit-code || '3' }}
  layers:
    description: "The verdict of each layer, as a JSON object."
    value: ${{ steps.gate.outputs.layers || '{}' }}
  verdict-vector:
    description: "The vector layer's verdict, if there is one."
    value: ${{ steps.gate.outputs.verdict-vector }}
  verdict-database:
    description: "The database layer's verdict, if there is one."
    value: ${{ steps.gate.outputs.verdict-database }}
  verdict-backup:
    description: "The backup layer's verdict, if there is one."
    value: ${{ steps.gate.outputs.verdict-backup }}
  verdict-files:
    description: "The files layer's verdict, if there is one."
    value: ${{ steps.gate.outputs.verdict-files }}
  findings:
    description: "The number of failing findings."
    value: ${{ steps.gate.outputs.findings }}
  new-findings:
    description: "Those of them that the baseline does not have."
    value: ${{ steps.gate.outputs.new-findings }}
  to-review:
    description: "The number of findings to review."
    value: ${{ steps.gate.outputs.to-review }}
  gaps:
    description: "The number of gaps that are not accepted."
    value: ${{ steps.gate.outputs.gaps }}
  bystander-losses:
    description: "In a drill, the number of the bystander's losses."
    value: ${{ steps.gate.outputs.bystander-losses }}
  came-back:
    description: "In a register run, the number of people who came back after a pass."
    value: ${{ steps.gate.outputs.came-back }}
  report-folder:
    description: "The reports' folder. Empty if this run wrote none."
    value: ${{ steps.gate.outputs.report-folder }}

runs:
  using: composite
  steps:
    - id: python
      if: inputs.python == ''
      uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
      with:
        python-version: "3.12"
        # The job's own Python stays the one that `plant` and `erase` get.
        update-environment: false

    - id: install
      name: Install afterdelete
      if: inputs.python == ''
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home=$(mktemp -d "$RUNNER_TEMP/afterdelete-XXXXXX")
        # From a copy, since building writes beside the source.
        mkdir "$home/source"
        cp -R "$GITHUB_ACTION_PATH"/{auditor,connectors,memory,reports,pyproject.toml,setup.py,README.md} "$home/source"
        # Outside GitHub's own runners, this Python finds its library only when told where it is.
        libraries="$(dirname "$PYTHON")/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        LD_LIBRARY_PATH=$libraries "$PYTHON" -I -m venv "$home/venv"
        printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$libraries" "$home/venv/bin/python" > "$home/python"
        chmod +x "$home/python"
        "$home/python" -I -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$home/source[formats,images,stores]"
        echo "python=$home/python" >> "$GITHUB_OUTPUT"

    - id: gate
      name: Audit
      shell: bash
      env:
        AFTERDELETE_PYTHON: ${{ inputs.python || steps.install.outputs.python }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_REQUESTS: ${{ inputs.requests }}
        INPUT_SNAPSHOT: ${{ inputs.snapshot }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_STATE: ${{ inputs.state }}
        INPUT_SKIP_PENDING: ${{ inputs.skip-pending }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_MAX_TIME: ${{ inputs.max-time }}
        INPUT_PLANT: ${{ inputs.plant }}
        INPUT_ERASE: ${{ inputs.erase }}
        INPUT_SETTLE: ${{ inputs.settle }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_DEPTH: ${{ inputs.depth }}
        INPUT_UPLOAD: ${{ inputs.upload }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_COMMENT: ${{ inputs.comment }}
      # With -I, no module of the checked-out repository can stand in for one of ours.
      run: exec "$AFTERDELETE_PYTHON" -I -m afterdelete.auditor.github gate

    - id: evidence
      name: Upload the evidence
      if: always() && inputs.upload == 'true' && steps.gate.outputs.report-folder != ''
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ inputs.name }}
        # Only what an audit writes. The folder may hold other things, even the requests.
        path: |
          ${{ steps.gate.outputs.report-folder }}/report.*
          ${{ steps.gate.outputs.report-folder }}/tracker.csv
          ${{ steps.gate.outputs.report-folder }}/requests/*.html
        include-hidden-files: true
        if-no-files-found: error
        overwrite: true

    - id: alerts
      name: Upload the alerts
      if: always() && inputs.sarif == 'true' && steps.gate.outputs.sarif-file != ''
      uses: github/codeql-action/upload-sarif@c10b8064de6f491fea524254123dbe5e09572f13 # v4.35.1
      with:
        sarif_file: ${{ steps.gate.outputs.sarif-file }}
        category: ${{ inputs.name }}
        token: ${{ inputs.token }}

    - id: comment
      name: Comment on the pull request
      if: always() && inputs.comment == 'true' && steps.gate.outputs.summary != ''
      shell: bash
      env:
        AFTERDELETE_PYTHON: ${{ inputs.python || steps.install.outputs.python }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_SUMMARY: ${{ steps.gate.outputs.summary }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: exec "$AFTERDELETE_PYTHON" -I -m afterdelete.auditor.github comment

    - id: result
      name: Result
      if: always()
      shell: bash
      env:
        CODE: ${{ steps.gate.outputs.exit-code }}
      run: |
        if [ -z "$CODE" ]; then
          echo "::error title=afterdelete::The audit could not start or was cut off, so it is incomplete."
          echo "## afterdelete: incomplete. The audit could not start or was cut off." >> "$GITHUB_STEP_SUMMARY"
        fi
        exit "${CODE:-3}"
