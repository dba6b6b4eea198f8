# `make image` cross-compiles the binary first, so no base image is pulled and nothing runs under emulation.
FROM scratch
ARG TARGETARCH
COPY linux-${TARGETARCH}/webhook /webhook
USER 65532:65532
ENTRYPOINT ["/webhook"]
