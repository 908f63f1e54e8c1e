# docs/install.md says how to build and run this image.

FROM rust:1.95-slim-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source --root /installed

FROM debian:bookworm-slim
# The authorities are for TLS to a SQL store.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin junctionmq \
    && install --directory --owner junctionmq --group junctionmq --mode 700 /var/lib/junctionmq
COPY --from=build /installed/bin/junctionmq /usr/local/bin/junctionmq

# As variables, these also reach the commands of `docker exec` and the health check.
ENV JUNCTIONMQ_DATA=/var/lib/junctionmq JUNCTIONMQ_BIND=0.0.0.0
USER 10001:10001
VOLUME /var/lib/junctionmq
EXPOSE 5672 8081 8161 9876 10909 10911 15672 61613 61616
HEALTHCHECK CMD ["junctionmq", "status"]
ENTRYPOINT ["junctionmq"]
CMD ["serve"]
