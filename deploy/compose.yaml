# A server with its state in PostgreSQL, on this machine's port 7447:
#   docker compose --file deploy/compose.yaml up --detach
# docs/guides/team-server.md says how to sign in, and how to let other machines in.
name: gristmill

services:
  server:
    image: ${GRISTMILL_IMAGE:-gristmill:0.1.0}
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [serve, --listen=0.0.0.0:7447, --advertise=localhost:7447, --allow-folder=/files, --plaintext]
    environment:
      GRISTMILL_STATE: postgres:///gristmill?host=/run/postgresql&user=gristmill
      # It makes its first token and the state's key, and keeps them here.
      XDG_DATA_HOME: /data
    ports: ["127.0.0.1:7447:7447"]
    volumes: ["keys:/data", "files:/files", "socket:/run/postgresql", /tmp]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      state: {condition: service_healthy}

  # It has no network, so it needs no password: only the server can reach its socket.
  state:
    image: postgres:17
    network_mode: none
    environment: {POSTGRES_USER: gristmill, POSTGRES_HOST_AUTH_METHOD: trust}
    volumes: ["state:/var/lib/postgresql/data", "socket:/var/run/postgresql"]
    # By TCP, since the server that first fills the database listens on the socket alone.
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1, --username=gristmill], interval: 2s, retries: 60}
    restart: unless-stopped

volumes: {files: {}, keys: {}, socket: {}, state: {}}
