# Lets other machines in. The folder GRISTMILL_TLS has tls.crt, tls.key and ca.crt for the name GRISTMILL_HOST.
#   docker compose --file deploy/compose.yaml --file deploy/compose.tls.yaml up --detach
services:
  server:
    command:
      - serve
      - --listen=0.0.0.0:7447
      - --advertise=localhost:7447
      - --allow-folder=/files
      - --callback-url=https://${GRISTMILL_HOST:?Set it to the name in the certificate}:7447
      - --tls-cert=/tls/tls.crt
      - --tls-key=/tls/tls.key
    # For the commands that run in the container.
    environment:
      GRISTMILL_SERVER: https://localhost:7447
      GRISTMILL_CA: /tls/ca.crt
      GRISTMILL_TLS_NAME: ${GRISTMILL_HOST}
    ports: !override ["7447:7447"]
    volumes: ["${GRISTMILL_TLS:?Set it to the folder with the certificate}:/tls:ro"]
