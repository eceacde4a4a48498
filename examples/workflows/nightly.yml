# Every night, looks for everyone in the register and runs the config's rules.
# AWS is reached by OIDC, so no AWS key is stored.
name: Nightly erasure audit

on:
  schedule:
    # GitHub drops scheduled runs under load, and most often on the hour.
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  audit:
    runs-on: ubuntu-24.04
    environment: audit
    timeout-minutes: 60
    permissions:
      contents: read
      id-token: write # For OIDC.
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@8df5847569e6427dd6c4fb1cf565c83acfa8afa7 # v6.0.0
        with:
          role-to-assume: ${{ vars.AUDIT_ROLE }}
          aws-region: eu-west-1
      # Write the repository that you have afterdelete from, and a commit of it.
      - id: audit
        uses: your-org/afterdelete@0000000000000000000000000000000000000000
        with:
          mode: register
          state: s3://my-audit-bucket/state
          skip-pending: true
          # Within the hour for which the role's credentials last.
          max-time: 40m
        env:
          AFTERDELETE_KEY: ${{ secrets.AFTERDELETE_KEY }}
          AFTERDELETE_SIGNING_KEY: ${{ secrets.AFTERDELETE_SIGNING_KEY }}
          AFTERDELETE_WEBHOOK: ${{ secrets.AFTERDELETE_WEBHOOK }}
          DATABASE_URL: ${{ secrets.AUDIT_DATABASE_URL }}
      # Leave this step out if the config has no [[rules]].
      - id: rules
        if: ${{ !cancelled() }}
        uses: your-org/afterdelete@0000000000000000000000000000000000000000
        with:
          mode: check
          name: afterdelete-rules
          out: afterdelete-rules
          state: s3://my-audit-bucket/state
          max-time: 10m
        env:
          AFTERDELETE_SIGNING_KEY: ${{ secrets.AFTERDELETE_SIGNING_KEY }}
          DATABASE_URL: ${{ secrets.AUDIT_DATABASE_URL }}
      - name: Keep the evidence for longer than an artifact lasts
        if: always()
        env:
          SCAN: ${{ steps.audit.outputs.report-folder }}
          CHECK: ${{ steps.rules.outputs.report-folder }}
        run: |
          place="s3://my-audit-bucket/reports/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          [ -z "$SCAN" ] || aws s3 cp --quiet --recursive "$SCAN" "$place/"
          [ -z "$CHECK" ] || aws s3 cp --quiet --recursive "$CHECK" "$place-rules/"
