#!/usr/bin/env bash
# Runs the tests under AddressSanitizer and UBSan, with Eigen's assertions on. Needs GCC on Linux.
# Usage: bash tools/sanitize.sh [pattern], where the pattern picks test files by name.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat > "$work/Makevars" <<'MAKEVARS'
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
CXX17FLAGS = -O1 -g1 -fno-omit-frame-pointer -UNDEBUG -D_GLIBCXX_ASSERTIONS -w $(SANITIZE)
LDFLAGS += $(SANITIZE)
MAKEVARS

# R cannot load the sanitized library until the runtime is preloaded, so installing does not try.
Rscript -e 'source("tools/install.R"); work <- commandArgs(TRUE)' \
  -e 'install_dependencies(c("MASS", "testthat (>= 3.1.6)", "withr"), suggested = TRUE)' \
  -e 'Sys.setenv(R_MAKEVARS_USER = file.path(work, "Makevars"))' \
  -e 'install_package(file.path(work, "library"), "--no-test-load")' \
  -e 'writeLines(Sys.getenv("R_LIBS"), file.path(work, "paths"))' "$work"

# The C++ runtime is preloaded too, or ASan cannot intercept exceptions. R frees little at exit, so
# leaks are not reported. Reports go to files, so that those of child processes count as well.
read -r -a compiler <<< "$(R CMD config CXX17)"
asan=$("${compiler[@]}" -print-file-name=libasan.so)
runtime=$("${compiler[@]}" -print-file-name=libstdc++.so)
status=0
R_LIBS=$(cat "$work/paths") LD_PRELOAD="$asan $runtime" \
  ASAN_OPTIONS="detect_leaks=0:log_path=$work/report" \
  UBSAN_OPTIONS="print_stacktrace=1:log_path=$work/report" \
  Rscript tools/test.R --installed "$@" || status=$?

if compgen -G "$work/report*" > /dev/null; then
  cat "$work"/report*
  exit 1
fi
exit "$status"
