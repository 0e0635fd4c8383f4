# One image with nazar, abacus and viewctl. From the top of the checkout:
#   docker build -f deploy/Dockerfile -t view-counter:0.1.0 .

# This image has all that librdkafka's build needs: a C compiler, make, pkg-config, and OpenSSL's and zlib's headers.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package nazar --package abacus --package viewctl \
 && install --strip -D --target-directory=/out target/release/nazar target/release/abacus target/release/viewctl

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates libssl3 zlib1g \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE-MIT LICENSE-APACHE /usr/share/doc/view-counter/
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 9101 9102
CMD ["viewctl", "--help"]
