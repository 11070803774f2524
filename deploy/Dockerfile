# From the repository's root: docker build -f deploy/Dockerfile -t triagem .
FROM python:3.14 AS build
# "[neural,gensim]" makes an image that can train networks and word vectors too.
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY schemas schemas
COPY worker worker
COPY trainer trainer
COPY triagem triagem
COPY deploy/install-gensim ./
RUN python3 -m venv /opt/triagem
RUN case "${EXTRAS}" in *gensim*) CONSTRAINTS=constraints.txt ./install-gensim /opt/triagem/bin/python ;; esac
RUN /opt/triagem/bin/pip install --quiet --no-cache-dir --constraint constraints.txt ".${EXTRAS}"
# The demo trains and runs a real worker, which leaves their compiled code behind.
RUN TRIAGEM_PRECOMPILED=/opt/compiled NUMBA_CACHE_DIR=/opt/compiled /opt/triagem/bin/triagem demo
RUN mkdir /bundles

FROM python:3.14-slim
COPY --from=build /opt/triagem /opt/triagem
COPY --from=build /opt/compiled /opt/compiled
# A new named volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /bundles /bundles
# Only /tmp has to be writable.
ENV PATH=/opt/triagem/bin:$PATH \
    HOME=/tmp \
    TRIAGEM_PRECOMPILED=/opt/compiled \
    TRIAGEM_BUNDLES=/bundles \
    TRIAGEM_HTTP_HOST=0.0.0.0
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["triagem"]
CMD ["run"]
