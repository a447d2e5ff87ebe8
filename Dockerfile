# Builds the Debian package, and installs it in an image of its own. See docs/installing.md.
FROM debian:bookworm-slim AS build
WORKDIR /source
COPY scripts/packages.sh scripts/
RUN bash -ec 'source scripts/packages.sh; install_for_build'
COPY . .
RUN cmake --preset release && cmake --build --preset release --target package

FROM debian:bookworm-slim
COPY --from=build /source/build/release/tideline_*.deb /tmp/
# The user is made first, so that its id is the same in every image.
RUN useradd --uid 6880 --user-group --home-dir /var/lib/tideline --shell /usr/sbin/nologin tideline \
    && install -d -o tideline -g tideline -m 0700 /var/lib/tideline \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates /tmp/tideline_*.deb \
    && rm -rf /tmp/tideline_*.deb /var/lib/apt/lists/*
USER 6880:6880
ENV TIDELINE_CONFIG=/etc/tideline/tideline.conf
VOLUME /var/lib/tideline
EXPOSE 6880
ENTRYPOINT ["tideline"]
CMD ["serve"]
