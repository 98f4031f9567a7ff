# The builder needs about 9 GB of memory. The runtime image needs the builder's glibc or a
# later one.
ARG BUILDER_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BUILDER_IMAGE} AS builder

# A release replaces this stage with a folder of binaries: `--build-context build=FOLDER`.
FROM builder AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package machineguard --package machineguard-reconciler \
 && mkdir /binaries \
 && cd "${CARGO_TARGET_DIR:-target}/release" \
 && cp machineguard machineguard-reconciler /binaries

# No RUN from here on, so that any host can make the image of any architecture.
FROM ${RUNTIME_IMAGE}
# Slim images have no trust roots.
COPY --from=builder /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /binaries/ /usr/local/bin/
COPY LICENSE /licenses/LICENSE
# Numeric, so that the kubelet can verify runAsNonRoot. Any other UID works too.
USER 65532:65532
ENTRYPOINT ["machineguard"]
