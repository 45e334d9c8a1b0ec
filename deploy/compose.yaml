# The server with PostgreSQL. docs/deploy.md says how to make the two secrets.
name: recbole-poi

services:
  server:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command:
      - serve
      - --store=postgresql://poi@db/poi
      - --create
      - --host=0.0.0.0
      - --workers=${WORKERS:-1}
    environment:
      RECBOLE_POI_TOKEN: ${RECBOLE_POI_TOKEN:?Put a long random one in deploy/.env}
      PGPASSWORD: ${POSTGRES_PASSWORD:?Put a long random one in deploy/.env}
    ports:
      # On this machine only, since the server speaks plain HTTP, and Docker's ports get past most firewalls.
      - 127.0.0.1:${PORT:-8000}:8000
    networks: [default, database]
    volumes:
      - files:/data # an import's rejected rows, which forgetting must reach
    depends_on:
      db:
        condition: service_healthy
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    logging:
      driver: local # which rotates

  db:
    image: postgres:17
    # By default the log quotes a failed statement and its rows, which are people's places.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: poi
      POSTGRES_DB: poi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put a long random one in deploy/.env}
    networks: [database]
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By TCP, because at the first start a passing server answers on the socket before the database is made.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=poi]
      interval: 5s
      start_period: 2m
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    logging:
      driver: local

networks:
  database:
    internal: true

volumes:
  database:
  files:
