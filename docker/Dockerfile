# From the repository's root:
#   docker build --file docker/Dockerfile --tag erode .
#   docker build --file docker/Dockerfile --tag erode:cuda --build-arg CUDA=1 .
# The CUDA libraries come from conda-forge like the rest, and the host gives the driver.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
ARG CUDA=0
COPY . /source
RUN --mount=type=cache,target=/var/cache/build \
    ERODE_CACHE=/var/cache/build ERODE_CUDA=${CUDA} /source/scripts/install /opt/erode

FROM ${BASE}
COPY --from=build /opt/erode /opt/erode
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/cache/erode erode
ENV PATH=/opt/erode/bin:${PATH} \
    TZDIR=/opt/erode/share/zoneinfo \
    XDG_CACHE_HOME=/var/cache/erode \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
WORKDIR /var/cache/erode
EXPOSE 7443 9400 9401
CMD ["erode", "--help"]
