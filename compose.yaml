# Put provider keys in .env, then:
#   docker compose up --build --detach
#   docker compose exec confer confer token create NAME
services:
  confer:
    build: .
    env_file: .env
    environment:
      CONFER_HOME: /data
      CONFER_STORE: redis://redis:6379
    ports:
      - 127.0.0.1:8765:8765 # tokens travel in headers, so publish it only through a TLS proxy
    volumes:
      - confer:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    init: true
    stop_grace_period: 130s # longer than CONFER_DRAIN_SECONDS
    restart: unless-stopped
    depends_on:
      redis:
        condition: service_healthy

  redis:
    image: redis:8-alpine
    command: redis-server --appendonly yes --appendfsync everysec --maxmemory-policy noeviction
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

volumes:
  confer:
  redis:
