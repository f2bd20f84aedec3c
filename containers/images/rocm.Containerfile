# AMD's ROCm and RCCL, with Ubuntu's Open MPI and UCX on top of them.
ARG VERSION=6.4.3
ARG UBUNTU=24.04
ARG REGISTRY=docker.io
ARG BASE=${REGISTRY}/rocm/dev-ubuntu-${UBUNTU}:${VERSION}
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        gcc libc6-dev libopenmpi-dev openmpi-bin rccl ucx-utils \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
# Ubuntu's UCX brings an older runtime, which must not be the one that loads.
ENV ROCM_PATH=/opt/rocm
ENV LD_LIBRARY_PATH=/opt/rocm/lib
