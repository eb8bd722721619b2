FROM python:3.14-slim-trixie

# bubblewrap confines organizers' own scorers. Debian removes a package's old versions, so it cannot be pinned.
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap libseccomp2 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home tallyboard \
 && install -d -o tallyboard -m 700 /data

COPY docker/requirements.txt /tmp/requirements.txt
RUN pip install --no-cache-dir --no-deps --requirement /tmp/requirements.txt
COPY . /tmp/source
RUN pip install --no-cache-dir --no-deps /tmp/source && pip check && rm -r /tmp/source

ENV TALLYBOARD_HOME=/data TALLYBOARD_LOG_FORMAT=json TALLYBOARD_LOG_LEVEL=info
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["tallyboard"]
CMD ["serve", "--host", "0.0.0.0"]
