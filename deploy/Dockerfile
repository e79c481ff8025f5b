# From the repository's root:
#   docker build -f deploy/Dockerfile -t evolvd .
#   docker build -f deploy/Dockerfile -t evolvd:cpu --target cpu .
# The steps are scripts, so that tests/packaging/clean-root can run them without an engine.
ARG CUDA=13.0.2
ARG DEBIAN=12
ARG UBUNTU=24.04

FROM debian:${DEBIAN}-slim AS build-cpu
WORKDIR /src
COPY deploy/packages deploy/
RUN deploy/packages build mpi pack
COPY . .
RUN deploy/release --cpu-only /dist

FROM nvidia/cuda:${CUDA}-devel-ubuntu${UBUNTU} AS build-gpu
WORKDIR /src
COPY deploy/packages deploy/
RUN deploy/packages build mpi pack
COPY . .
# A list such as "80;90" builds sooner.
ARG CUDAARCHS=all
RUN deploy/release /dist

FROM debian:${DEBIAN}-slim AS cpu
RUN --mount=from=build-cpu,source=/dist,target=/mnt/dist \
    --mount=source=deploy/docker,target=/mnt/docker \
    /mnt/docker/install /mnt/dist
USER 10001:10001
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=6s --start-period=60s CMD ["evolvd-health"]
ENTRYPOINT ["evolvd-entrypoint"]
CMD ["serve"]

# The CUDA runtime is linked statically, so the smallest of NVIDIA's images lacks only cuBLAS.
FROM nvidia/cuda:${CUDA}-base-ubuntu${UBUNTU} AS gpu
RUN --mount=from=build-gpu,source=/dist,target=/mnt/dist \
    --mount=source=deploy/docker,target=/mnt/docker \
    /mnt/docker/install /mnt/dist --with-cublas
# Naming cuda makes a container that was given no GPU fail, rather than train on its CPU.
ENV EVOLVD_DEVICES=cuda,cpu
USER 10001:10001
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=6s --start-period=60s CMD ["evolvd-health"]
ENTRYPOINT ["evolvd-entrypoint"]
CMD ["serve"]
