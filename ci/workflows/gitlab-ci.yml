# The nightly on a GitLab runner with a shell executor, and with `rankle` from a tarball on its PATH.
# Copy it to .gitlab-ci.yml in the repository that holds your rankle.toml and rankle-expectations.toml, and add a pipeline schedule.
nightly:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  tags: [rankle]
  resource_group: rankle-nightly
  timeout: 10h
  variables:
    # Further words for `rankle nightly`, such as "--matrix matrix.txt --require rocm".
    NIGHTLY_OPTIONS: ""
  script:
    - |
      # The nights are outside the checkout, which each job cleans.
      nights=$HOME/rankle-nights/$CI_PROJECT_PATH_SLUG
      # If this night fails to start, the previous one must not be taken for it.
      rm -f "$nights/latest"
      status=0
      rankle nightly --out "$nights" --keep 14 $NIGHTLY_OPTIONS || status=$?
      if [ -e "$nights/latest" ]; then cp -R "$nights/latest/." night; fi
      exit $status
  artifacts:
    when: always
    paths: [night/]
    reports:
      junit: night/junit.xml
