# docker compose -f deploy/compose.yaml up --detach --wait
name: evolvd

services:
  evolvd:
    image: evolvd
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: gpu
    ports:
      # Published ports pass the host's firewall, so other machines are let in only on request.
      - "${EVOLVD_PUBLISH:-127.0.0.1:8080}:8080"
    environment:
      # The engine refuses to start without a GPU to reserve, and the daemon without one that works.
      EVOLVD_DEVICES: cuda,cpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
    volumes:
      - data:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  data:
