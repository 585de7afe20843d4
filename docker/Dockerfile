# From the top of the tree: docker build -f docker/Dockerfile -t kfanin .

FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/setup scripts/packages.txt scripts/
RUN scripts/setup
COPY . .
RUN scripts/package

# Writes the nine companies' topics for compose/compose.yaml.
FROM debian:12-slim AS seed
WORKDIR /src
ENV KFANIN_CACHE=/opt/cache
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates python3-venv
COPY scripts/python scripts/
COPY tests/requirements.txt tests/
RUN scripts/python --version
COPY tests/harness tests/harness
COPY docker/compose/seed.py .
USER 65532
ENTRYPOINT ["scripts/python", "-u", "seed.py"]

FROM debian:12-slim
COPY --from=build /src/build-deb/*.deb /tmp/
# Docker and OpenShift put an unknown UID in group 0, which may therefore write the ledger.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates /tmp/*.deb \
    && apt-get clean \
    && rm -r /tmp/*.deb /var/lib/apt/lists/* \
    && install -d -m 770 /var/lib/kfanin
WORKDIR /var/lib/kfanin
USER 65532
EXPOSE 19092
ENTRYPOINT ["kfanin"]
CMD ["serve", "-c", "/etc/kfanin/routes.yaml"]
