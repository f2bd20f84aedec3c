# Huawei's CANN, with HCCL and the service profiler, and Ubuntu's MPICH. The driver comes from the host.
ARG VERSION=9.0.0
ARG CHIP=910b
ARG REGISTRY=docker.io
ARG BASE=${REGISTRY}/ascendai/cann:${VERSION}-${CHIP}-ubuntu22.04-py3.11
FROM ${BASE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        gcc libc6-dev libmpich-dev mpich \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
