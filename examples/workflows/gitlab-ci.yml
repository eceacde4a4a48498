# Set AFTERDELETE_SOURCE to the git URL that you have afterdelete from, with @COMMIT at its end.
.afterdelete:
  image: python:3.12
  before_script:
    - python -m venv /opt/afterdelete
    - /opt/afterdelete/bin/pip install "afterdelete[formats,images,stores] @ git+$AFTERDELETE_SOURCE"
  artifacts:
    when: always
    paths: [afterdelete-report/]
    reports:
      junit: afterdelete-report/report.junit.xml

erasure-drill:
  extends: .afterdelete
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - make install migrate
    - /opt/afterdelete/bin/afterdelete drill --plant "python scripts/plant.py" --erase "python scripts/erase.py" --settle 30s

# Needs AFTERDELETE_KEY and the stores' credentials as protected, masked variables.
erasure-audit:
  extends: .afterdelete
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - /opt/afterdelete/bin/afterdelete scan --register --skip-pending --state s3://my-audit-bucket/state
