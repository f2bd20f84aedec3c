# Debian's Open MPI and MPICH, for the suites that need no device.
ARG REGISTRY=docker.io
ARG BASE=${REGISTRY}/library/debian:trixie
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        gcc libc6-dev libmpich-dev libopenmpi-dev mpich openmpi-bin ucx-utils \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
