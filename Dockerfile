# The last stage is the default. For a worker that can render pages, build with: --target browser

FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE celeryconfig.py ./
COPY crawler crawler
COPY tasks tasks
# To install more extras, build with: --build-arg EXTRAS=postgres,server,parquet,s3,text
ARG EXTRAS=postgres,server
RUN python -m venv /opt/crawlery && /opt/crawlery/bin/pip install --no-cache-dir -c constraints.txt ".[$EXTRAS]"

FROM build AS build-browser
RUN /opt/crawlery/bin/pip install --no-cache-dir -c constraints.txt ".[browser]"

FROM python:3.11-slim-bookworm AS base
RUN useradd --create-home --uid 10001 crawlery && install -d -o crawlery /spiders
ENV PATH=/opt/crawlery/bin:$PATH CRAWLERY_STATE=/home/crawlery/state
# Workers load spiders from the folder that they start in.
WORKDIR /spiders
# The exec form starts no shell, so SIGTERM reaches the command, which lets the pages in progress finish.
CMD ["crawlery", "worker"]

FROM base AS browser
RUN apt-get update && apt-get install -y --no-install-recommends chromium fonts-liberation \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build-browser /opt/crawlery /opt/crawlery
USER crawlery

FROM base AS plain
COPY --from=build /opt/crawlery /opt/crawlery
USER crawlery
