# shellcheck shell=bash
# The Debian packages that Tideline needs. Sourced by the other scripts.

build_packages=(
    build-essential cmake ninja-build pkg-config
    libedit-dev libevent-dev liblmdb-dev libmsgpack-dev libraft-dev libxxhash-dev uthash-dev
)
test_packages=(
    clang clang-format clang-tidy libclang-rt-dev libcmocka-dev shellcheck flake8 mypy
    python3-msgpack python3-pexpect python3-pytest redis-server redis-tools
)

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo here. Run this as root, then try again: $*" >&2
        return 1
    fi
}

# pkg-config may be provided by pkgconf, so both a package's name and what it provides count.
is_installed() {
    dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides} \n' |
        tr -d , | grep "^installed " | grep --count --fixed-strings " $1 " >/dev/null
}

# Debian starts Redis on installing it, and at every boot. The benchmark runs one of its own.
stop_redis_service() {
    if [[ -d /run/systemd/system ]]; then
        as_root systemctl disable --now redis-server
    else
        as_root update-rc.d redis-server disable
        as_root service redis-server stop
    fi
}

install_missing() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here, so install the equivalents of these yourself: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    if ((${#missing[@]} == 0)); then
        return
    fi
    echo "Installing ${missing[*]}"
    as_root apt-get update --quiet
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install --quiet --yes --no-install-recommends "${missing[@]}"
    if [[ " ${missing[*]} " == *" redis-server "* ]]; then
        stop_redis_service
    fi
}

install_for_build() {
    install_missing "${build_packages[@]}"
}

install_for_tests() {
    install_missing "${build_packages[@]}" "${test_packages[@]}"
}

install_for_jepsen() {
    install_missing "${build_packages[@]}" faketime
    if ! command -v go >/dev/null; then
        install_missing golang-go ca-certificates
    fi
}
