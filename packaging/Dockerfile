# Applies a tree to an image, with neither Salt nor Python in it. From the root of the repository:
#   docker build -f packaging/Dockerfile --build-arg TREE=examples/demo .
FROM rust:1-bookworm AS build
COPY . /src
RUN cargo install --locked --profile dist --path /src --root /out

FROM debian:bookworm-slim
ARG TREE=examples/demo
COPY --from=build /out/bin/saltern /usr/local/bin/saltern
RUN ln -s saltern /usr/local/bin/salt-call \
    && mkdir -p /etc/salt \
    && printf 'file_client: local\njob_cache: False\n' > /etc/salt/minion
RUN --mount=source=${TREE},target=/srv saltern apply --state-output terse
