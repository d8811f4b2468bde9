# Copy to .github/workflows/. It needs a self-hosted runner labelled amd-gpu that has Docker, and the image from
# docker/runner.Dockerfile in a registry that the runner can reach: put its name in the variable ROCM_ACCEPT_RUNNER.
name: Accept the GPUs

# No pull_request: the job has the GPUs, and in one variant the engine, of a real machine.
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      driver:
        description: Reject the machine unless it runs this driver, such as 30.30.4
        required: false

permissions:
  contents: read

jobs:
  accept:
    name: Accept (${{ matrix.name }})
    runs-on: [self-hosted, amd-gpu]
    timeout-minutes: 180
    strategy:
      fail-fast: false
      max-parallel: 1
      # Keep the variant that you need.
      matrix:
        include:
          - name: native
            flags: --native
            engine: ""
          - name: host-engine
            flags: ""
            engine: --volume /var/run/docker.sock:/var/run/docker.sock
    container:
      image: ${{ vars.ROCM_ACCEPT_RUNNER }}
      # SYSLOG and /dev/kmsg let the toolkit read the kernel log. The volume keeps the data sets between jobs.
      options: >-
        --device /dev/kfd --device /dev/dri --device /dev/kmsg --cap-add SYSLOG --shm-size 8g
        --volume rocm-accept-cache:/cache ${{ matrix.engine }}
      env:
        XDG_CACHE_HOME: /cache
    steps:
      # For the site's rocm-accept.yaml, waivers and pass marks.
      - uses: actions/checkout@v4

      - name: Set up and verify
        env:
          DRIVER: ${{ inputs.driver }}
          FLAGS: ${{ matrix.flags }}
        run: rocm-accept setup verify --require-accepted --out run ${FLAGS:+"$FLAGS"} ${DRIVER:+--driver "$DRIVER"}

      - name: Publish the summary
        if: ${{ !cancelled() && hashFiles('run/report.md') != '' }}
        run: cat run/report.md >> "$GITHUB_STEP_SUMMARY"

      - name: Publish the JUnit results
        if: ${{ !cancelled() && hashFiles('run/junit.xml') != '' }}
        uses: mikepenz/action-junit-report@v5
        with:
          report_paths: run/junit.xml
          annotate_only: true

      - name: Keep the report and the evidence
        if: ${{ always() }}
        uses: actions/upload-artifact@v4
        with:
          name: rocm-accept-${{ matrix.name }}
          path: run
