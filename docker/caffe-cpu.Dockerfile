# Debian's Caffe, laid out as a built hipCaffe tree so that the same commands run in both images.
# Debian 11 is the last release that has Caffe.
ARG BASE_IMAGE=debian:bullseye
FROM ${BASE_IMAGE}

# One line for sources.list, in place of the base image's own sources: a mirror, or an archive of old releases.
ARG APT_SOURCE=""
ARG DEBIAN_FRONTEND=noninteractive
ENV CAFFE_ROOT=/opt/caffe

# The release is frozen, so its versions need no pins. Slim images drop /usr/share/doc, where the examples are.
# hadolint ignore=DL3008
RUN if [ -n "${APT_SOURCE}" ]; then \
        rm -f /etc/apt/sources.list.d/* && echo "${APT_SOURCE}" > /etc/apt/sources.list; \
    fi \
    && apt-get -o Acquire::Check-Valid-Until=false update \
    && apt-get -o 'Dpkg::Options::=--path-include=/usr/share/doc/caffe-doc/*' install -y --no-install-recommends \
        caffe caffe-doc libopenblas0-pthread python3 \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*

WORKDIR ${CAFFE_ROOT}
RUN cp -rL /usr/share/doc/caffe-doc/examples /usr/share/doc/caffe-doc/models /usr/share/doc/caffe-doc/data . \
    && find . -name '*.prototxt.gz' -exec gunzip {} + \
    && mkdir -p build/tools build/examples/mnist build/examples/cifar10 build/examples/cpp_classification \
    && ln -s /usr/bin/caffe /usr/bin/compute_image_mean build/tools/ \
    && ln -s /usr/bin/convert_mnist_data build/examples/mnist/convert_mnist_data.bin \
    && ln -s /usr/bin/convert_cifar_data build/examples/cifar10/convert_cifar_data.bin \
    && ln -s /usr/bin/classification build/examples/cpp_classification/classification.bin \
    && version="$(dpkg-query -W -f '${Version}' caffe)" \
    && blas="$(dpkg-query -W -f '${Version}' libopenblas0-pthread)" \
    && printf 'caffe_version=%s\nopenblas_version=%s\n' "${version}" "${blas}" > /etc/rocm-accept-provenance

CMD ["bash"]
