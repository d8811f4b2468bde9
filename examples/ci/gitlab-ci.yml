# Copy to .gitlab-ci.yml. Put the name of the image from docker/runner.Dockerfile in the variable ROCM_ACCEPT_RUNNER.
# It needs a runner tagged amd-gpu, with this in its config.toml:
#
#   [runners.docker]
#     devices = ["/dev/kfd", "/dev/dri", "/dev/kmsg"]
#     cap_add = ["SYSLOG"]
#     shm_size = 8589934592
#     # The socket is for accept-host-engine alone.
#     volumes = ["/cache", "/var/run/docker.sock:/var/run/docker.sock"]

.accept:
  image: $ROCM_ACCEPT_RUNNER
  tags: [amd-gpu]
  timeout: 3h
  # One job at a time has the GPUs.
  resource_group: amd-gpu
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  variables:
    XDG_CACHE_HOME: /cache
  # Set DRIVER, such as 30.30.4, to reject a machine that runs any other.
  script:
    - rocm-accept setup verify --require-accepted --out run ${FLAGS:+"$FLAGS"} ${DRIVER:+--driver "$DRIVER"}
  after_script:
    - if [ -f run/report.md ]; then cat run/report.md; fi
  artifacts:
    when: always
    paths: [run/]
    reports:
      junit: run/junit.xml

# Keep the variant that you need.
accept-native:
  extends: .accept
  variables:
    FLAGS: --native

accept-host-engine:
  extends: .accept
