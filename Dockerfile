FROM python:3.13-slim

# Mounted repositories belong to other users, and git refuses those unless they are declared safe.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory '*' \
    && useradd --create-home --uid 10001 confer \
    && install -d -o confer -g confer /data

COPY requirements.txt /src/
RUN pip install --no-cache-dir -r /src/requirements.txt
COPY . /src
RUN pip install --no-cache-dir "/src[otel]" -c /src/requirements.txt

USER 10001
WORKDIR /data
ENV CONFER_HOME=/data
VOLUME /data
EXPOSE 8765
HEALTHCHECK --start-period=20s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/health', timeout=5)"]
ENTRYPOINT ["confer"]
CMD ["serve", "--http", "--host", "0.0.0.0"]
