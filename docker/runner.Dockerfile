# A CI runner for GPU machines: the toolkit on top of AMD's PyTorch image. Build it from the root of a checkout:
#   docker build -f docker/runner.Dockerfile -t rocm-accept-runner .
# `--native` tests the ROCm of this image. Given the engine's socket instead, the toolkit starts its own containers
# beside this one, and then a small base will do: --build-arg BASE_IMAGE=python:3.12-slim
ARG BASE_IMAGE=rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0
FROM ${BASE_IMAGE}

# dmesg reads the kernel log, without which no GPU run is accepted. Actions check out with git; --hosts uses ssh.
# The base is overridable, so no version can be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends git openssh-client util-linux \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /src/
COPY ansible /src/ansible
COPY docker /src/docker
COPY expected /src/expected
COPY validators /src/validators
COPY rocm_accept /src/rocm_accept

# Into the image's own Python, which is the one that has PyTorch. EXTRAS=[cpu] adds a PyTorch to a base without one.
ARG EXTRAS=
RUN PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir "/src${EXTRAS}" && rm -rf /src

# No entry point: CI systems run their own shell in the image.
WORKDIR /workspace
CMD ["rocm-accept", "doctor"]
