# Prefect on PostgreSQL, a worker and a Dask cluster, for one project. See docs/deployment.md.
name: gossan

x-image: &image
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true

x-project: &project
  <<: *image
  user: ${GOSSAN_USER:-1000:1000}
  volumes:
    - type: bind
      source: ${GOSSAN_PROJECT:?Set it to the folder that holds gossan.yaml}
      target: /project

x-client: &client
  <<: *project
  env_file:
    - path: secrets.env # webhooks and AWS keys
      required: false
  environment:
    GOSSAN_FILE: /project/gossan.yaml
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: &login admin:${PREFECT_PASSWORD:?Set it to a password for the Prefect UI and API}
    PREFECT_UI_URL: ${PREFECT_UI_URL:-http://127.0.0.1:4200}
  depends_on:
    setup:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_DB: prefect
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?Set it to a password for the database}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 20

  prefect:
    <<: *image
    command: [prefect, server, start]
    environment:
      PREFECT_SERVER_API_HOST: 0.0.0.0
      PREFECT_SERVER_API_AUTH_STRING: *login
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: postgres
      PREFECT_SERVER_DATABASE_PORT: 5432
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: *password
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 60

  setup:
    <<: *client
    restart: "no"
    command:
      - sh
      - -ec
      - |
        for pool in cpu gpu; do
          prefect work-pool inspect $$pool > /dev/null || prefect --no-prompt work-pool create $$pool --type process
        done
        prefect --no-prompt deploy --all
    depends_on:
      prefect:
        condition: service_healthy

  schedules:
    <<: *client
    command: >-
      gossan serve /project/gossan.yaml --scheduler tcp://dask-scheduler:8786
      --pool cpu --training-pool ${GOSSAN_TRAINING_POOL:-cpu}

  worker:
    <<: *client
    command: [prefect, worker, start, --pool, cpu, --limit, "1", --install-policy, never]

  gpu-worker:
    <<: *client
    profiles: [gpu]
    command: [prefect, worker, start, --pool, gpu, --limit, "1", --install-policy, never]
    gpus: all

  # Dask runs whatever it is sent and has no password, so its ports are never published.
  dask-scheduler:
    <<: *project
    command: [dask, scheduler, --no-dashboard]

  dask-worker:
    <<: *project
    command: [dask, worker, "tcp://dask-scheduler:8786", --no-dashboard]
    scale: ${DASK_WORKERS:-2}
    depends_on: [dask-scheduler]

volumes:
  database:
