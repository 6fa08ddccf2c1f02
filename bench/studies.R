# The real analyses, studies and simulated workloads that BASISREG_SHARED holds beside the public
# data, each against its peers. `speed` is the fastest peer's time over ours, `error` our held-out
# loss over the best peer's, and `gap` the largest difference of a coefficient, in standard errors.

source("bench/common.R")
shared <- new.env()
for (name in c("analyses.R", "studies.R", "workloads.R")) {
  sys.source(file.path(Sys.getenv("BASISREG_SHARED"), name), shared)
}

#' A table of some comparisons, with their geometric means
#' @param items (named list) The analyses or studies.
#' @param compare (function) Takes one, and gives a named vector.
with_means <- function(items, compare) {
  table <- tabulate_by(items, compare)
  rbind(table, data.frame(case = "geometric mean", as.list(exp(colMeans(log(table[-1]))))))
}

#' The median time of a call, or that of one turn if it is long, and the error of its result
#' @param call (function) Takes no argument.
#' @param error (function) Takes its result.
timed <- function(call, error) {
  result <- NULL
  once <- function() system.time(result <<- suppressWarnings(call()))[["elapsed"]]
  seconds <- once()
  if (seconds < 3) seconds <- stats::median(replicate(3, once()))
  c(seconds = seconds, error = error(result))
}

#' A row for each peer of a workload
#' @param make (function) Takes a seed.
compare_workload <- function(make) {
  work <- make(1)
  ours <- timed(work$ours, work$error)
  peers <- vapply(work$peers, timed, double(2), work$error)
  data.frame(
    peer = colnames(peers), seconds = ours[["seconds"]], target = work$target,
    speed = peers["seconds", ] / ours[["seconds"]], error = ours[["error"]] / peers["error", ]
  )
}

run_parts(with(shared, list(
  smooth = function() with_means(everyday("phi_smooth"), compare_analysis),
  gauss = function() with_means(everyday("phi_gauss"), compare_analysis),
  families = function() with_means(with_families(), compare_analysis),
  groups = function() with_means(with_groups(), compare_study),
  responses = function() with_means(with_responses(), compare_study),
  terms = function() with_means(with_terms(), compare_study),
  many = function() with_means(with_many(), compare_study),
  workloads = function() tabulate_by(workloads, compare_workload)
)))
