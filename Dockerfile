# The builder needs more than 9 GB of memory. The runtime image needs the builder's glibc or a
# later one.
ARG BUILDER_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILDER_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --workspace --locked \
 && mkdir /binaries \
 && find "${CARGO_TARGET_DIR:-target}/release" -maxdepth 1 -type f -name 'machineguard*' -perm -u+x -exec cp {} /binaries \;

FROM ${RUNTIME_IMAGE}
# Slim images have no trust roots.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /binaries/ /usr/local/bin/
COPY LICENSE /licenses/LICENSE
# Numeric, so that the kubelet can verify runAsNonRoot. Any other UID works too.
USER 65532:65532
ENTRYPOINT ["machineguard"]
