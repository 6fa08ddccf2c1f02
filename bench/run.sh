#!/usr/bin/env bash
# Installs the package and its peers, and runs the studies: all of them, or those named.
# Usage: bash bench/run.sh [analyses] [speed] [scale] [accuracy] [calibration] [inference] [smooth]
#   [families] [groups] [mixed] [responses] [terms] [totals] [fields] [many] [networks]
#   [fine] [defaults] [studies]
#
# Run it with nothing else running. `analyses`, `groups`, `speed` and `studies` run once under each
# BLAS that Debian's alternatives know of, or else under R's own. `studies`, and parts of `accuracy`
# and `fine`, need the public data and definitions that BASISREG_SHARED names.
set -euo pipefail
cd "$(dirname "$0")/.."

R_LIBS=$(Rscript -e 'source("tools/install.R")' \
  -e 'peers <- c("MASS", "callr", "fields", "GpGp", "glmnet", "lme4", "mgcv", "nnet", "scam")' \
  -e 'peers <- c(peers, "carData", "data.table", "future", "gamlss.data", "ordinal", "susieR")' \
  -e 'install_dependencies(c(peers, "AER", "gamair", "glmmTMB", "mlmRev", "modeldata", "spData"))' \
  -e 'install_package()' -e 'cat("\n", Sys.getenv("R_LIBS"), sep = "")' | tail -n 1)
export R_LIBS

studies=("$@")
((${#studies[@]} > 0)) ||
  studies=(
    analyses speed scale accuracy calibration inference smooth families groups mixed responses
    terms totals fields many networks fine defaults studies
  )
for study in "${studies[@]}"; do
  builds=(/usr/lib/*/{blas,openblas-pthread}/libblas.so.3)
  ran=0
  for blas in "${builds[@]}"; do
    [[ $study =~ ^(analyses|groups|speed|studies)$ && -e $blas ]] || continue
    lapack=$(dirname "$blas")/liblapack.so.3
    [[ -e $lapack ]] || lapack=$(dirname "$blas")/../lapack/liblapack.so.3
    LD_PRELOAD="$blas $lapack" Rscript "bench/$study.R"
    ran=1
  done
  ((ran)) || Rscript "bench/$study.R"
done
