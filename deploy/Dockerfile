# From the repository's root:
#   docker build --file deploy/Dockerfile --tag gristmill:0.1.0 .
# Or with a Linux binary that is already built, which pulls no image:
#   deploy/image-root target/release/gristmill target/image
#   docker build --file deploy/Dockerfile --build-arg ROOT=prebuilt --tag gristmill:0.1.0 target/image
ARG ROOT=compiled

FROM rust:1.95-bookworm AS compiled
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package gristmill && deploy/image-root target/release/gristmill /image

FROM scratch AS prebuilt
COPY . /image

FROM ${ROOT} AS root

FROM scratch
COPY --from=root /image /
USER 65532:65532
EXPOSE 7447
ENTRYPOINT ["/usr/bin/gristmill"]
