# One image for every pipeline step, `ugl submit`, MLflow, the Feast server and Ray's nodes.
# Build it with `make image`.
ARG BASE=python:3.14-slim

# Read apart, so that no other change to pyproject.toml installs the dependencies again.
FROM ${BASE} AS requirements
COPY pyproject.toml /
RUN python3 -c 'import tomllib; project = tomllib.load(open("/pyproject.toml", "rb"))["project"]; \
extras = project["optional-dependencies"]; \
print(*project["dependencies"], *extras["services"], *extras["ray"], sep="\n")' > /requirements.txt

FROM ${BASE} AS build
# cpu or cuda. CUDA's libraries come with torch's wheels, and the driver with the node.
ARG TORCH=cpu
# For a mirror, or a folder of wheels on a web server.
ARG PIP_INDEX_URL
ARG PIP_FIND_LINKS
ARG PIP_NO_INDEX
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /build
COPY --from=requirements /requirements.txt ./
COPY requirements.lock infra/install-torch.sh ./
RUN python3 -m venv /opt/ugl \
    && sh install-torch.sh /opt/ugl/bin/python "${TORCH}" \
    && /opt/ugl/bin/pip install --quiet --constraint requirements.lock --requirement requirements.txt

# ugl is a layer of its own, so a change of code rebuilds and pushes only that.
FROM build AS package
COPY . .
RUN /opt/ugl/bin/pip install --quiet --no-deps --no-index --no-build-isolation --prefix /package .

FROM ${BASE}
# LightGBM needs OpenMP.
RUN dpkg -s libgomp1 >/dev/null 2>&1 \
    || (apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*)
COPY --from=build /opt/ugl /opt/ugl
COPY --from=package /package /opt/ugl
# Only /tmp is written. USER names a UID that /etc/passwd does not know.
ENV PATH=/opt/ugl/bin:$PATH \
    HOME=/tmp \
    USER=ugl \
    MALLOC_MMAP_THRESHOLD_=33554432 \
    MALLOC_TRIM_THRESHOLD_=268435456 \
    UGL_HOME=/tmp/ugl \
    NUMBA_CACHE_DIR=/tmp/numba \
    PYTHONUNBUFFERED=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    GIT_PYTHON_REFRESH=quiet
USER 65532:65532
WORKDIR /tmp
CMD ["ugl", "--help"]
