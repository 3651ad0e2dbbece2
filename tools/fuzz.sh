#!/usr/bin/env bash
# Usage: tools/fuzz.sh SECONDS
# Fuzzes the CSV reader under the address and undefined-behaviour sanitizers. CXX chooses a clang,
# and ARCH the instruction level, as for -march=.
set -euo pipefail
folder=build/fuzz
mkdir -p "$folder/corpus"
packages=$(python -c "import sysconfig; print(sysconfig.get_path('platlib'))")
binary=$folder/csv-${ARCH:=native}
"${CXX:-clang++}" -std=c++20 -O1 -g -march="$ARCH" -ffp-contract=off -D_GLIBCXX_ASSERTIONS \
  -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  -Icpp -isystem "$packages/cmeel.prefix/include/eigen3" \
  cpp/tests/fuzz_csv.cc cpp/csv/*.cpp cpp/base/*.cpp -o "$binary"

# The first four bytes are settings: two fields, read as numbers and then as dates.
printf '\4\40\0\0%s' "$(printf '1.5,"a ""b""\n"\r\n-2e-3,12345678.901234567\n%.0s' {1..9})" \
  >"$folder/corpus/numbers"
printf '\4\40\3\1%s\n' '2020-04-03T09:30:15.25+01:00,"April 3, 2020 9:30 PM"' >"$folder/corpus/dates"
"$binary" -max_total_time="$1" -max_len=6000 -len_control=0 -timeout=5 -artifact_prefix="$folder/" "$folder/corpus"
