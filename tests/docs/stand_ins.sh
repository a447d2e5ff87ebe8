# shellcheck shell=bash
# The manual's commands that cannot run as they stand inside scripts/test: why not, and what is
# checked in their place. tests/e2e/terminal.py sources this, and sets the variables.

# These would change the machine. Installs go to the test's folder, and its user owns the files.
sudo() { DESTDIR=$HOST_ROOT "$@"; }
ldconfig() { /sbin/ldconfig -n "$@" "$HOST_ROOT/usr/local/lib"; }
chown() { [[ $1 == root:tideline ]] && command chown "$(id -u):$(id -g)" "${@:2}"; }
runuser() { [[ "$1 $2 $3" == "-u tideline --" ]] && "${@:4}"; }

# scripts/test has installed these packages.
apt-get() { [[ $1 == install ]] && dpkg-query --show "${@:2}"; }

# tests/packaging makes and unpacks the package. This checks where cpack puts it, and its name.
apt() {
    local config=${2%/*}/CPackConfig.cmake name=${2##*/}
    [[ $1 == install ]] && grep -F "CPACK_PACKAGE_NAME \"${name%%_*}\"" "$config" &&
        grep -F "CPACK_PACKAGE_DIRECTORY \"$(realpath "${2%/*}")\"" "$config"
}

# No systemd runs. Its programs check the flags, and the unit's command runs as a job.
systemctl() {
    command systemctl "$@" --help >/dev/null
    [[ "$1 $2" == "enable --now" ]]
    eval "$(sed -n "s|^ExecStart=/usr/bin/||; T; s| /etc| $HOST_ROOT/etc|p" \
        "$CHECKOUT/packaging/$3.service")"
}
journalctl() {
    command journalctl "$@" --help >/dev/null && [[ -f $CHECKOUT/packaging/$2.service ]]
}

# There is no container engine. The entry point runs here with the variables and the volumes given,
# and a node only checks its settings, since it would listen beyond loopback.
docker() {
    local verb=$1 variables=() volumes=() volume inside outside
    shift
    if [[ $verb == build ]]; then
        [[ $1 == --tag ]] && grep -x 'ENTRYPOINT \["tideline"\]' "$3/Dockerfile"
        return
    fi
    [[ $verb == run ]]
    while [[ $1 != tideline ]]; do
        case $1 in
        --rm | -it | --detach) ;;
        --publish) grep -x "EXPOSE ${2#*:}" "$CHECKOUT/Dockerfile" && shift ;;
        --volume) volumes+=("$2") && shift ;;
        --env) variables+=("$2") && shift ;;
        *) return 1 ;;
        esac
        shift
    done
    for volume in "${volumes[@]}"; do
        IFS=: read -r outside inside _ <<<"$volume"
        variables=("${variables[@]/=$inside/=$outside}")
    done
    (($# > 1)) || set -- tideline serve --check
    env TIDELINE_CONFIG="$CHECKOUT/packaging/tideline.conf" "${variables[@]}" "$@"
}

# ClickHouse is installed as a Python module, without its program.
clickhouse() {
    [[ "$1 $2" == "local --query" ]] && PYTHONPATH=$CHECKOUT/build/chdb /usr/bin/python3 -c \
        'import chdb, sys; print(chdb.query(sys.argv[1], "TabSeparated"), end="")' "$3"
}

# Other tests are using the checkout's builds, so the presets, options and targets are looked up.
cmake() {
    if [[ $1 == --preset ]]; then
        command cmake --list-presets | grep -F "\"$2\""
        for word in "$@"; do
            [[ $word != -D* ]] || grep "^option($(cut -d= -f1 <<<"${word#-D}") " CMakeLists.txt
        done
    elif [[ $1 == --build && $PWD == "$CHECKOUT" ]]; then
        [[ $2 != --preset ]] || command cmake --list-presets=build | grep -F "\"$3\""
        [[ ${*: -2:1} != --target ]] || ninja -C "$BUILD" -t query "${*: -1}"
    else
        command cmake "$@"
    fi
}

# scripts/test runs these tests. Here they are only listed, and there must be some.
ctest() { command ctest "$@" --show-only | grep 'Total Tests: [1-9]'; }
/usr/bin/python3() {
    if [[ "$1 $2" == "-m pytest" ]]; then
        command /usr/bin/python3 "$@" --collect-only --quiet -p no:cacheprovider
    elif [[ $1 == bench/* ]]; then
        accepts "$@"
    elif [[ $1 == tests/e2e/picture.py ]]; then
        # It stages a scene for 45 s. This one is short, and leaves the page's picture alone.
        [[ -f $3 ]] && PYTHONPATH=tests/e2e command /usr/bin/python3 -c \
            'import picture, sys; picture.STAGE_S = 1; picture.main(*sys.argv[1:])' \
            "$2" "$SCRATCH/picture.png"
    else
        command /usr/bin/python3 "$@"
    fi
}

# These take minutes, and tests/library runs each with its size cut down.
scripts/bench() { accepts bench/table.py "$@"; }
bench/history.py() { [[ -x bench/history.py ]] && accepts bench/history.py "$@"; }
examples/replica/demo.py() { [[ -x ${FUNCNAME[0]} ]] && accepts "${FUNCNAME[0]}" "$@"; }
accepts() {
    local usage word
    usage=$(command /usr/bin/python3 "$@" --help)
    for word in "$@"; do
        [[ $word != --* ]] || grep -w -e "$word" <<<"$usage"
    done
}

# So do these, and scripts/test has a short run of each.
scripts/fuzz() {
    (($1 > 0))
    for target in "${@:2}"; do
        [[ -f tests/fuzz/fuzz_$target.c ]]
    done
}
scripts/jepsen() {
    [[ -x $SCRATCH/jepsen ]] || (cd jepsen && go build -buildvcs=false -o "$SCRATCH/jepsen" .)
    # It misses the programs to test only once it has accepted every other flag.
    { "$SCRATCH/jepsen" "$@" 2>&1 || true; } | grep "give --tideline"
    [[ ! $* =~ --faults\ ([^ ]*).*--sabotage\ (.*)\ --workloads\ (.*) ]] ||
        grep -x " *sabotage ${BASH_REMATCH[1]} ${BASH_REMATCH[2]} ${BASH_REMATCH[3]}" scripts/test
}

# One seed, in the tests' own build.
scripts/simulate() { [[ -x ${FUNCNAME[0]} ]] && build/simulation/tests/simulation/simulate "$@"; }
build/simulation/tests/simulation/simulate() {
    (($2 > 0)) && "$BUILD/tests/simulation/simulate" "$1" 1
}
