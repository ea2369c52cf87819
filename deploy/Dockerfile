# One image for the Prefect server, its workers and the Dask cluster. Build it from the repository's root.
FROM python:3.11-slim-bookworm

# LightGBM needs OpenMP, and GDAL needs expat. Debian withdraws old versions, so they are not pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 libgomp1 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/gossan
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src ./src
RUN pip install --no-cache-dir --constraint constraints.txt .
COPY deploy/prefect.yaml ./

# Compose may run the image as any user, so whatever it caches goes under /tmp.
ENV HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/tmp/prefect-ui \
    DO_NOT_TRACK=1 \
    GX_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_SERVER_ANALYTICS_ENABLED=false

RUN useradd --uid 1000 --no-create-home gossan
USER 1000
CMD ["gossan", "--help"]
