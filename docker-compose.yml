# echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
# docker compose up --detach
# docker compose run --rm service keys create backend
name: priora

x-priora: &priora
  build: .
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes:
    - data:/data
    - ./deploy/priora.toml:/etc/priora.toml:ro
  environment:
    PRIORA_CONFIG: /etc/priora.toml
    PRIORA_DATABASE_URL: postgresql://priora@database/priora
    # Apart from the URL, so that the password may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: priora
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it initialises, the server answers on its socket and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, priora]
      interval: 2s
      retries: 30

  migrate:
    <<: *priora
    command: [migrate]
    healthcheck: {disable: true}
    depends_on:
      database: {condition: service_healthy}

  service:
    <<: *priora
    command: [serve]
    restart: unless-stopped
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      migrate: {condition: service_completed_successfully}

  trainer:
    <<: *priora
    command: [schedule]
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, priora, schedule, --check]
      interval: 60s
      start_period: 30s
    depends_on:
      migrate: {condition: service_completed_successfully}

  # docker compose --profile cluster up --detach --scale dask-worker=4
  # Dask runs whatever it is sent, so it has no published port, no password of the database, and no model files.
  dask-scheduler: &dask
    <<: *priora
    profiles: [cluster]
    entrypoint: [dask]
    command: [scheduler, --port, "8786", --no-dashboard]
    restart: unless-stopped
    volumes: ["dask:/data"]
    environment: {DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED: "False"}
    healthcheck: {disable: true}

  dask-worker:
    <<: *dask
    # Its partitions go on the volume, since /tmp is memory. Divide the host's cores and memory among the workers.
    command: [worker, "tcp://dask-scheduler:8786", --local-directory, /data/dask, --no-dashboard,
              --nthreads, "2", --memory-limit, 4GB]
    depends_on: [dask-scheduler]

volumes:
  data:
  database:
  dask:
