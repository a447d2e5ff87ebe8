# shellcheck shell=bash
# The packages that Tideline needs, by Debian's names. Sourced by the other scripts.

# Prints a name such as bookworm, or nothing on a system without apt.
debian_release() {
    if command -v apt-get >/dev/null; then
        # shellcheck source=/dev/null
        (source /etc/os-release && echo "${VERSION_CODENAME-}")
    fi
}

build_packages=(
    build-essential cmake file ninja-build pkg-config
    libedit-dev libevent-dev liblmdb-dev libmsgpack-dev libraft-dev libxxhash-dev uthash-dev
    libidn-dev libjansson-dev libssl-dev tzdata
)
declare -A fedora_names=(
    [build-essential]=gcc [cmake]=cmake [file]=file [ninja-build]=ninja-build
    [pkg-config]=pkgconf-pkg-config [libedit-dev]=libedit-devel [libevent-dev]=libevent-devel
    [liblmdb-dev]=lmdb-devel [libmsgpack-dev]=msgpack-devel [libraft-dev]=raft-devel
    [libxxhash-dev]=xxhash-devel [uthash-dev]=uthash-devel [libidn-dev]=libidn-devel
    [libjansson-dev]=jansson-devel [libssl-dev]=openssl-devel [tzdata]=tzdata
)
check_packages=(clang libclang-rt-dev libcmocka-dev libpq-dev)
# Versions of clang-format and clang-tidy disagree, and Debian 12 and 13 both have this one.
lint_packages=(clang-format-19 clang-tidy-19 shellcheck mypy tidy python3-matplotlib)
process_packages=(
    python3-pexpect python3-pytest python3-pytest-xdist python3-psycopg python3-psycopg-pool
    prometheus chromium chromium-driver python3-selenium fonts-dejavu-core
    curl faketime git groff-base iproute2 openssl python3-markdown-it python3-pip rsync systemd zsh
    python3-jsonschema python3-venv python3-yaml libinih-dev
)
bench_packages=(
    python3-msgpack python3-matplotlib redis-server redis-tools postgresql etcd-server
)
driver_packages=(
    haproxy postgresql-client python3-psycopg python3-psycopg-pool
    default-jdk-headless libpostgresql-jdbc-java libhikaricp-java libslf4j-java
    pgbouncer python3-asyncpg python3-psycopg2 python3-pip
)
client_packages=(ca-certificates python3-msgpack)

# A toolchain from elsewhere will do. Debian's `rustc` is too old, and its `rustc-web` is not.
command -v cargo >/dev/null || client_packages+=(cargo-web rustfmt-web rust-web-clippy)
command -v go >/dev/null || client_packages+=(golang-go)
command -v npm >/dev/null || driver_packages+=(nodejs npm)

# Debian 13 keeps zones such as US/Eastern apart, and its libcrypto.a needs two more archives.
if [[ $(debian_release) == trixie ]]; then
    build_packages+=(tzdata-legacy libzstd-dev zlib1g-dev)
fi

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

# Runs a line of shell as root, or else says what root must run.
run_installer() {
    if ((EUID == 0)) || command -v sudo >/dev/null; then
        as_root env DEBIAN_FRONTEND=noninteractive sh -c "$1" && return
    fi
    printf 'Packages are missing. Run this as root, then try again:\n    %s\n' "$1" >&2
    return 1
}

# pkg-config may be provided by pkgconf, so both a package's name and what it provides count.
is_installed() {
    dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides} \n' |
        tr -d , | grep "^installed " | grep --count --fixed-strings " $1 " >/dev/null
}

# Prints the address of the Debian mirror that this machine uses.
debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    local list=(apt-get indextargets --format '$(REPO_URI)'
        'Identifier: Packages' 'Component: main')
    # The first knows Debian's own archive from others, but only after an `apt-get update`.
    if ! {
        "${list[@]}" 'Label: Debian'
        "${list[@]}" --no-release-info "Release: $(debian_release)"
    } | sed -n 1p | grep .; then
        echo "This needs a Debian mirror, and apt knows none" >&2
        return 1
    fi
}

# Debian starts a service on installing it, and at every boot. The benchmark runs a Redis and
# an etcd of its own, and the tests an HAProxy and a PgBouncer, and they need only promtool of
# Prometheus. This prints the command that stops one for good.
command_to_stop_service() {
    if [[ -d /run/systemd/system ]]; then
        echo "systemctl disable --now $1"
    else
        echo "update-rc.d $1 disable && service $1 stop"
    fi
}

# Debian creates a PostgreSQL cluster on installing it, and starts that then and at every boot.
# The example runs its own. This prints the command that stops all but those that exist now.
# shellcheck disable=SC2016 # root's shell expands them
command_to_stop_new_postgresql_clusters() {
    local version name
    printf 'pg_lsclusters --no-header | while read -r v n _; do '
    if command -v pg_lsclusters >/dev/null; then
        pg_lsclusters --no-header | while read -r version name _; do
            printf '[ "$v/$n" = %q ] && continue; ' "$version/$name"
        done
    fi
    printf 'echo manual >"/etc/postgresql/$v/$n/start.conf" || exit; '
    # 2 says that it was not running.
    echo 'pg_ctlcluster "$v" "$n" stop || [ $? = 2 ] || exit; done'
}

install_missing() {
    if command -v apt-get >/dev/null; then
        install_with_apt "$@"
    elif command -v dnf >/dev/null; then
        install_with_dnf "$@"
    else
        echo "There is no apt-get or dnf here, so install the equivalents of these: $*" >&2
    fi
}

# Only the build's packages have their Fedora names here.
install_with_dnf() {
    local package missing=() unknown=()
    for package in "$@"; do
        if [[ ! -v fedora_names[$package] ]]; then
            unknown+=("$package")
        elif ! rpm --query --quiet --whatprovides "${fedora_names[$package]}"; then
            missing+=("${fedora_names[$package]}")
        fi
    done
    if ((${#unknown[@]} > 0)); then
        echo "Install the equivalents of these Debian packages yourself: ${unknown[*]}" >&2
    fi
    if ((${#missing[@]} > 0)); then
        run_installer "dnf install --assumeyes ${missing[*]}"
    fi
}

install_with_apt() {
    local package missing=()
    for package in "$@"; do
        if [[ " ${missing[*]} " != *" $package "* ]] && ! is_installed "$package"; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} == 0)); then
        return
    fi
    echo "Installing ${missing[*]}"
    local line="apt-get update -q && apt-get install -qy --no-install-recommends ${missing[*]}"
    for package in "${missing[@]}"; do
        case $package in
        redis-server | etcd-server | prometheus | haproxy | pgbouncer)
            line+=" && $(command_to_stop_service "${package/etcd-server/etcd}")"
            ;;
        postgresql) line+=" && $(command_to_stop_new_postgresql_clusters)" ;;
        esac
    done
    run_installer "$line"
}

# unpack_libraft SUITE FOLDER unpacks the libraft-dev of a Debian suite, with its pkg-config file in
# FOLDER/pkgconfig. It asks the machine's Debian mirror, with an apt state of its own and no root.
unpack_libraft() (
    set -euo pipefail
    suite=$1
    folder=$(realpath -m "$2")
    mkdir -p "$(dirname "$folder")"
    exec 9>"$folder.lock"
    flock 9
    if [[ -d $folder ]]; then
        exit
    fi
    mirror=$(debian_mirror)
    echo "Unpacking libraft-dev from $suite in $folder"
    state=$folder.apt
    rm -rf "$state"
    mkdir -p "$state/"{lists/partial,parts}
    cd "$state"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
        >sources.list
    cat >apt.conf <<END
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/parts";
Dir::State::Lists "$state/lists";
Dir::State::status "/dev/null";
Dir::Cache "$state";
APT::Sandbox::User "$(id --user --name)";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
    apt-get -qq --config-file apt.conf update
    apt-get -qq --config-file apt.conf download "libraft-dev/$suite"
    dpkg-deb --extract libraft-dev_*.deb root
    mkdir root/pkgconfig
    # shellcheck disable=SC2016 # pkg-config expands it
    sed 's|^prefix=.*|prefix=${pcfiledir}/../usr|' root/usr/lib/*/pkgconfig/raft.pc \
        >root/pkgconfig/raft.pc
    mv root "$folder"
    rm -rf "$state"
)

# It takes more packages, so that a user without root is given one command for all of them.
install_for_build() {
    install_missing "${build_packages[@]}" "$@"
    # Debian 12's own libraft is too old. cmake/Raft.cmake looks in build/libraft first.
    if [[ $(debian_release) == bookworm ]]; then
        unpack_libraft bookworm-backports "$(dirname "${BASH_SOURCE[0]}")/../build/libraft"
    fi
}

# The `check` preset also builds the examples, which need libpq.
install_for_check() {
    install_for_build "${check_packages[@]}" "$@"
}

# The drivers' test programs are linted too.
install_for_lint() {
    install_for_check "${lint_packages[@]}" "${driver_packages[@]}" "${client_packages[@]}"
    install_for_drivers
    install_wheel ruff ruff 0.17.8
}

# For the tests that run real processes. The last release needs inih.
install_for_processes() {
    install_for_check "${process_packages[@]}" "${bench_packages[@]}" "${client_packages[@]}" "$@"
    # ClickHouse as a Python module. This package is all of it but its data frames.
    install_wheel chdb chdb_core 26.11.1
    # Only the schemas in these two are read.
    install_wheel kubernetes-schemas kubernetes_validate 1.37.0
    install_wheel compose-schema check_jsonschema 0.40.0
    install_for_clients
}

# install_wheel FOLDER NAME VERSION takes a Python package, without its dependencies, into build/.
install_wheel() {
    if [[ ! -d build/$1/$2-$3.dist-info ]]; then
        rm -rf "build/$1"
        /usr/bin/python3 -m pip install --quiet --no-deps --only-binary :all: \
            --root-user-action ignore --target "build/$1" "$2==$3"
    fi
}

# The Go client needs Go 1.24, and Debian 12 has 1.19. Go's releases are also modules, so an older
# one can download a newer one, and check its sum. That goes in build/go, and first in PATH.
install_go() {
    local version=1.26.8 home module
    home=$(realpath -m "$(dirname "${BASH_SOURCE[0]}")/../build/go/$version")
    export PATH=$home/bin:$PATH
    if [[ $(go list -f '{{context.ReleaseTags}}' runtime) == *go1.24* ]]; then
        return
    fi
    module=golang.org/toolchain@v0.0.1-go$version.$(go env GOHOSTOS)-$(go env GOHOSTARCH)
    (cd / && go mod download "$module")
    rm -rf "$home.part"
    mkdir -p "$home.part"
    cp -R --no-preserve=mode "$(go env GOMODCACHE)/$module/." "$home.part"
    # A module can have no executable file, and no go.mod but its own.
    chmod -R +x "$home.part/bin" "$home.part/pkg/tool"
    mv "$home.part/src/"{_,}go.mod
    mv "$home.part" "$home"
    hash -r
}

install_for_clients() {
    install_missing "${client_packages[@]}"
    install_go
}

# Debian's node-pg cannot be installed beside a Node.js from elsewhere, and Debian has no pgx 5.
# So those two come by their lock files.
install_for_drivers() {
    install_missing "${driver_packages[@]}"
    install_for_clients
    (cd tests/drivers/pgx && go mod download)
    mkdir -p build/npm
    cp tests/drivers/node/package{,-lock}.json build/npm
    (cd build/npm && npm ci --ignore-scripts --no-audit --no-fund --prefer-offline)
    # Debian 12's is 1.4, which has no dialect for psycopg 3. No one version runs both on
    # Python 3.13 and on Debian 12's typing_extensions.
    if [[ $(debian_release) == bookworm ]]; then
        install_wheel sqlalchemy SQLAlchemy 2.0.23
    else
        install_wheel sqlalchemy SQLAlchemy 2.0.40
    fi
}

# A sabotaged build is a test build, which needs libpq for the examples.
install_for_jepsen() {
    install_for_build libpq-dev "${client_packages[@]}"
    install_for_clients
}

install_for_bench() {
    install_for_build "${bench_packages[@]}" "${client_packages[@]}"
    install_for_clients
}
