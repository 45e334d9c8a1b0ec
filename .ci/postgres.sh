# shellcheck shell=bash
# Source this to get a throwaway PostgreSQL on loopback, with its URL in RECBOLE_POI_TEST_STORAGE.
# It sets the shell's EXIT trap; a caller that needs its own must call stop_postgres from it.

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    postgres_apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
    [ "$(id -u)" = 0 ] || postgres_apt=(sudo "${postgres_apt[@]}")
    "${postgres_apt[@]}" update
    "${postgres_apt[@]}" install -y --no-install-recommends postgresql
fi
postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
postgres_home=$(mktemp -d /tmp/recbole-poi-postgres.XXXXXX)

as_postgres() (
    cd "$postgres_home" || exit
    # The server refuses to run as root.
    if [ "$(id -u)" = 0 ]; then runuser -u postgres -- "$postgres_bin/$1" "${@:2}"; else "$postgres_bin/$1" "${@:2}"; fi
)

stop_postgres() {
    as_postgres pg_ctl -D data -m immediate -s stop || true
    rm -rf "$postgres_home"
}
trap stop_postgres EXIT

python3 -c 'import secrets; print(secrets.token_hex(16))' >"$postgres_home/password"
postgres_port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
[ "$(id -u)" != 0 ] || chown -R postgres "$postgres_home"
as_postgres initdb -D data -U tuner --pwfile=password --auth=scram-sha-256 -E UTF8 --no-locale --no-sync >/dev/null
as_postgres pg_ctl -D data -l log -s -w start \
    -o "-c listen_addresses=127.0.0.1 -c port=$postgres_port -c unix_socket_directories= -c fsync=off"
RECBOLE_POI_TEST_STORAGE="postgresql://tuner:$(cat "$postgres_home/password")@127.0.0.1:$postgres_port/postgres"
export RECBOLE_POI_TEST_STORAGE
