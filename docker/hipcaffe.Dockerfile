# hipCaffe on a ROCm of its own time. It needs the hcc compiler, which ROCm 3.5 dropped.
ARG BASE_IMAGE=rocm/dev-ubuntu-16.04:2.4
FROM ${BASE_IMAGE}
SHELL ["/bin/bash", "-o", "pipefail", "-c"]

ARG ROCM_APT_SOURCE="http://repo.radeon.com/rocm/apt/2.4 xenial main"
ARG ROCM_KEY_URL=https://repo.radeon.com/rocm/rocm.gpg.key
# The key file is issued again whenever its expiry moves, so the pin is its fingerprint.
ARG ROCM_KEY_FINGERPRINT=CA8BB4727A47B4D09B4EE8969386B48A1A693C5C
ARG DEBIAN_FRONTEND=noninteractive

# AMD's images point at a repository that has moved on, with a key that has expired: both go before any update.
# These releases are frozen, so their versions need no pins.
# hadolint ignore=DL3008
RUN rm -f /etc/apt/sources.list.d/rocm.list \
    && apt-get update \
    && apt-get install -y --no-install-recommends \
        apt-transport-https bc build-essential ca-certificates cmake curl g++-multilib git gnupg libunwind-dev \
        pkg-config rpm unzip wget \
        libatlas-base-dev libboost-all-dev libelf-dev libfftw3-dev libgflags-dev libgoogle-glog-dev \
        libhdf5-serial-dev libleveldb-dev liblmdb-dev libopencv-dev libprotobuf-dev libsnappy-dev protobuf-compiler \
        python-numpy python-opencv python-pip python-protobuf python-scipy python-skimage python-yaml python3-dev \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*

# hadolint ignore=DL3008
RUN keys="$(mktemp -d)" \
    && curl -fsSL "${ROCM_KEY_URL}" | gpg --homedir "${keys}" --import \
    && gpg --homedir "${keys}" --export "${ROCM_KEY_FINGERPRINT}" > /usr/share/keyrings/rocm.gpg \
    && if [ ! -s /usr/share/keyrings/rocm.gpg ]; then \
        echo "${ROCM_KEY_URL} does not hold the key ${ROCM_KEY_FINGERPRINT}" >&2; exit 1; \
    fi \
    && echo "deb [arch=amd64 signed-by=/usr/share/keyrings/rocm.gpg] ${ROCM_APT_SOURCE}" \
        > /etc/apt/sources.list.d/rocm.list \
    && apt-get update \
    && apt-get install -y --no-install-recommends rocm-dev rocm-libs miopen-hip miopengemm \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* "${keys}"

# With no GPU in sight, as in any build, the hipcc of that time guesses NVIDIA.
ENV PATH=/opt/rocm/bin:${PATH} HIP_PLATFORM=hcc CAFFE_ROOT=/opt/caffe

ARG REPOSITORY=https://github.com/ROCm/hipCaffe.git
# A branch, tag or commit.
ARG COMMIT=hip
WORKDIR ${CAFFE_ROOT}
RUN git clone --no-checkout "${REPOSITORY}" . && git checkout "${COMMIT}" --

# Comma-separated, such as gfx900,gfx906. It has no default, since a build cannot see the GPU.
ARG GPU_TARGETS
# Settings for Makefile.config, such as "OPENCV_VERSION=3;BLAS=open".
ARG MAKEFILE_CONFIG=""
# Each setting takes the place of the example's line, commented or not, so the conditions below that line see it.
# hadolint ignore=SC3060
RUN : "${GPU_TARGETS:?name the GPUs to build for, such as gfx900}" \
    && cp Makefile.config.example Makefile.config \
    && IFS=';' read -ra settings <<< "${MAKEFILE_CONFIG}" \
    && for setting in "${settings[@]}"; do \
        IFS='= ' read -r name value <<< "${setting/:=/=}"; \
        NAME="${name}" VALUE="${value}" perl -0pi -e \
            's/^(?:# ?)?\Q$ENV{NAME}\E *[:?]?=(?:.*\\\n)*.*/$ENV{NAME} := $ENV{VALUE}/mg or $_ .= "$ENV{NAME} := $ENV{VALUE}\n"' \
            Makefile.config || exit; \
    done \
    && echo "HIP_ARCH := --amdgpu-target=${GPU_TARGETS//,/ --amdgpu-target=}" >> Makefile.config

RUN HCC_AMDGPU_TARGET="${GPU_TARGETS}" make -j"$(nproc)" && chmod -R a+rX .

RUN rocm="$(dpkg-query -W -f '${Version}' rocm-dev)" \
    && miopen="$(dpkg-query -W -f '${Version}' miopen-hip)" \
    && caffe="$(sed -n 's/^DYNAMIC_VERSION_\(MAJOR\|MINOR\|REVISION\)\s*:=\s*//p' Makefile | paste -sd .)" \
    && commit="$(git rev-parse HEAD)" \
    && printf '%s\n' "rocm_version=${rocm}" "miopen_version=${miopen}" "caffe_version=${caffe}" \
        "source_commit=${commit}" "gpu_targets=${GPU_TARGETS}" > /etc/rocm-accept-provenance

CMD ["bash"]
