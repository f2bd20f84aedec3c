# NVIDIA's CUDA and NCCL, with Ubuntu's Open MPI, which has no CUDA support. The driver comes from the host.
ARG VERSION=12.9.1
ARG UBUNTU=24.04
ARG REGISTRY=docker.io
ARG BASE=${REGISTRY}/nvidia/cuda:${VERSION}-devel-ubuntu${UBUNTU}
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        gcc libc6-dev libopenmpi-dev openmpi-bin \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
