name: scoreline

services:
  scoreline:
    build: .
    ports:
      # Set SCORELINE_API_KEYS before publishing on another address.
      - ${SCORELINE_PUBLISH:-127.0.0.1:8000}:8000
    environment:
      # A name without a value is passed on from the shell or from .env.
      - SCORELINE_API_KEYS
      - SCORELINE_CORS_ORIGINS
      - SCORELINE_MAX_BODY_BYTES
      - SCORELINE_DEADLINE_SECONDS
      - SCORELINE_STALL_SECONDS
      - SCORELINE_WORKERS
      - SCORELINE_COMPUTE_SLOTS
      - SCORELINE_MEMORY_BYTES
      - SCORELINE_QUEUE_LENGTH
      - SCORELINE_QUEUE_SECONDS
      - SCORELINE_ACCESS_LOG
      - SCORELINE_DATA_ROOT
      - SCORELINE_DATABASES
      - SCORELINE_SCHEDULER
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); assert c.getresponse().status == 200
      interval: 10s
      timeout: 5s
      start_period: 10s
    # The server reads this limit and stops a job before it is reached. Swap would hide it.
    mem_limit: ${SCORELINE_CONTAINER_MEMORY:-4g}
    memswap_limit: ${SCORELINE_CONTAINER_MEMORY:-4g}
    read_only: true
    volumes:
      # A large source is shuffled through /tmp. A tmpfs would take that from the memory limit.
      - /tmp
      # For source, set SCORELINE_DATA to a folder that user 10001 can read, SCORELINE_DATA_ROOT=/data, and keys.
      - ${SCORELINE_DATA:-./examples}:/data:ro
    # Each waiting client holds a descriptor, and some engines allow only 1,024.
    ulimits:
      nofile: 65536
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    # Long enough for a request that waits 30 s and then computes until its deadline.
    stop_grace_period: 335s
    logging:
      driver: local
