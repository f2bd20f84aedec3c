# Debian trixie's Open MPI and MPICH, which reach AMD GPUs through its ROCm-aware UCX.
ARG REGISTRY=docker.io
ARG BASE=${REGISTRY}/library/debian:trixie
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        gcc libamdhip64-dev libc6-dev libmpich-dev libopenmpi-dev mpich openmpi-bin ucx-utils \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
# On another base, the cases would prove nothing.
RUN ls /usr/lib/*/ucx/libuct_rocm.so.0
