# In the project's folder: docker build -f deploy/Dockerfile -t recbole-poi .
# .ci/image.py reads these instructions and follows them without a container engine.
FROM python:3.11-slim

# Code that was compiled for the builder's own processor would be compiled again at every start on any other.
ENV NUMBA_CPU_NAME=generic

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY deploy/install.sh deploy/requirements.txt /src/deploy/
COPY properties /src/properties/
COPY recbole_poi /src/recbole_poi/
RUN sh /src/deploy/install.sh /opt/recbole-poi && install -d -o 65534 -g 65534 -m 700 /data

ENV PATH=/opt/recbole-poi/bin:$PATH
# nobody
USER 65534:65534
VOLUME /data
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --start-period=5m --timeout=10s CMD ["python", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/health')"]

# It refuses to start on this host without RECBOLE_POI_TOKEN.
ENTRYPOINT ["recbole-poi"]
CMD ["serve", "--store=/data/store.db", "--create", "--host=0.0.0.0", "--port=8000"]
