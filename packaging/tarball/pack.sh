#!/usr/bin/env bash
# pack.sh BUILD PROGRAM NAME writes BUILD/NAME.tar.gz: an installation without the C library, with
# the standalone PROGRAM, and the terms of each Debian package that its link map names.
set -euo pipefail
build=$1 program=$2 name=$3

stage=$(mktemp --directory)
trap 'rm -rf "$stage"' EXIT
cmake --install "$build" --component Unspecified --prefix "$stage/$name" >/dev/null
strip -o "$stage/$name/bin/tideline" "$program"

terms=$stage/$name/share/doc/tideline/libraries
mkdir "$terms"
# The map's first part has a line ARCHIVE(MEMBER) for each object that was taken. Tideline's own
# archives have relative paths, and libraft's terms are installed already.
sed -n '\|/libraft\.a(|d; s|^\(/[^(]*\.a\)(.*|\1|p' "$program.map" | sort -u | xargs realpath |
    xargs dpkg-query --search | cut -d: -f1 | sort -u | while read -r package; do
    cp "/usr/share/doc/$package/copyright" "$terms/$package.copyright"
    dpkg-query --show --showformat='${source:Package} ${source:Version}\n' "$package"
done >"$terms/sources.txt"
# Those files leave out the licences that every Debian has, and other systems lack.
mkdir "$terms/common-licenses"
grep --no-filename --only-matching '/usr/share/common-licenses/[[:alnum:].-]*[[:alnum:]]' \
    "$terms"/*.copyright | sort -u | xargs cp --target-directory "$terms/common-licenses"

tar --create --gzip --file "$build/$name.tar.gz" --owner 0 --group 0 --mode go=u-w \
    --directory "$stage" "$name"
