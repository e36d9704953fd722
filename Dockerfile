# Any Debian image with Python 3.11 or later and its venv module.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
RUN python3 -m venv /opt/scoreline \
    && /opt/scoreline/bin/pip install --no-cache-dir --constraint constraints.txt ".[cluster,delta,sql]"

FROM ${BASE}
# Plots draw their text with the system's fonts.
RUN apt-get update \
    && apt-get install -y --no-install-recommends fontconfig fonts-dejavu-core fonts-noto-cjk fonts-freefont-ttf \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /tmp scoreline
COPY --from=build /opt/scoreline /opt/scoreline
ENV PATH=/opt/scoreline/bin:$PATH \
    SCORELINE_DRAIN_SECONDS=2
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
CMD ["scoreline", "serve", "--host", "0.0.0.0"]
