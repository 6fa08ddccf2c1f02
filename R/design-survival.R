# A response from survival::Surv(). Its blueprint has the keys of any `strata`. The times of events
# are numbered in order, stratum by stratum, and each molded row is at risk from its `first_time` to
# its `last_time`.

is_cox <- function(noise) identical(noise[["family"]], "cox")

# The terms of survival's formulas that are no covariates, with what stands for each here.
survival_terms <- c(
  cluster = "phi_random(id)", frailty = "phi_random(id)", frailty.gamma = "phi_random(id)",
  frailty.gaussian = "phi_random(id)", pspline = "phi_smooth(x)", ridge = "phi_linear(x)",
  tt = "rows split by survSplit()"
)

# The blueprint of a Cox model, whose plain terms lack its strata.
with_strata <- function(blueprint, value) {
  if (!isTRUE(attr(value, "type") %in% c("right", "counting"))) {
    fail(
      "type", "Cox regression needs {.code Surv(time, event)} or {.code Surv(start, stop, event)}.",
      i = "There must be one kind of event, and censoring only on the right."
    )
  }
  for (expr in as.list(attr(blueprint$plain, "variables"))[-1]) {
    if (rlang::is_call(expr, names(survival_terms))) {
      fail(
        "formula", "{.code {variable_key(expr)}} is written as for survival.",
        i = "Here, use {survival_terms[[rlang::call_name(expr)]]}."
      )
    }
  }
  crossed <- crossed_variables(blueprint$plain)
  places <- which(vapply(crossed, rlang::is_call, NA, "strata"))
  blueprint$strata <- vapply(crossed[places], variable_key, "")
  # Their labels are padded to the width of the longest.
  blueprint$unstable <- setdiff(blueprint$unstable, blueprint$strata)
  offsets <- blueprint$offsets
  replace(without_plain_terms(blueprint, places), "offsets", list(offsets))
}

# Refuse a row whose period Surv() has made missing, since it does not end after it starts.
check_periods <- function(variable, scope) {
  value <- variable$value
  if (!identical(attr(value, "type"), "counting") || !rlang::is_call(variable$expr, "Surv")) {
    return(invisible())
  }
  start <- eval(match.call(survival::Surv, variable$expr)$time, scope)
  for (row in which(is.na(unclass(value)[, 1]) & !is.na(start))) {
    fail(
      "value", "Row {row} starts at {start[[row]]}, and stops at {unclass(value)[row, 2]}.",
      i = "Each period must stop after it starts."
    )
  }
}

# The stratum of each row of a frame, as text.
stratum_labels <- function(blueprint, frame) {
  parts <- lapply(unname(frame$columns[blueprint$strata]), function(value) {
    gsub(" +(,|$)", "\\1", levels(value))[value]
  })
  if (length(parts) == 0) character(frame$n) else do.call(paste, c(parts, sep = ", "))
}

# Times that differ by less than this share of their size are tied, as in survival.
time_tolerance <- sqrt(.Machine$double.eps)

# For each row of a frame, its `first_time` and `last_time`; and for each time of an event, its
# `time` and its `stratum` among the `strata`.
event_times <- function(blueprint, frame) {
  value <- check_finite(unclass(frame$columns[[blueprint$response]]), blueprint$response)
  periods <- value[, -ncol(value), drop = FALSE]
  times <- cpp_sort(c(periods), distinct = TRUE)
  times <- times[c(TRUE, diff(times) > time_tolerance * mean(abs(times)))]
  labels <- stratum_labels(blueprint, frame)
  strata <- unique(labels)
  span <- length(times) + 1
  base <- (match(labels, strata) - 1) * span
  # Sorted values are found far more quickly.
  rank_in <- function(x, table) {
    sorted <- order(x, method = "radix")
    replace(sorted, sorted, findInterval(x[sorted], table))
  }
  stop <- base + rank_in(periods[, ncol(periods)], times)
  start <- base + if (ncol(periods) > 1) rank_in(periods[, 1], times) else 0
  events <- cpp_sort(stop[value[, ncol(value)] > 0 & (frame$weights %||% 1) > 0], distinct = TRUE)
  if (length(events) == 0) fail("value", "{.var {blueprint$response}} has no events.")
  list(
    first_time = rank_in(start, events) + 1L, last_time = rank_in(stop, events),
    time = times[events %% span], stratum = events %/% span + 1, strata = strata
  )
}

# Terms whose widths and other settings are held, as chosen for a Poisson model of the events whose
# exposures are the cumulative hazards with no terms (Whitehead, Applied Statistics 29, 1980).
settle_on_exposures <- function(terms, rows, control) {
  open <- vapply(terms, function(term) has_open_shape(term) || !is.null(term$choice), NA)
  if (!any(open)) {
    return(terms)
  }
  offset <- rep_len(rows$offset %||% 0, rows$n)
  expected <- c(expand_rows(rows, rows$noise, cbind(offset))$weights) / (rows$weights %||% 1)
  rows[c("offset", "intercept")] <- list(log(expected), TRUE)
  rows["x"] <- list(if (!is.null(rows$x)) cbind(1, rows$x))
  noise <- replace(rows$noise, "family", "poisson")
  noise[c("native", "level")] <- NULL
  rows <- linked_rows(slice_rows(rows, which(expected > least_weight)), noise)
  terms <- settle_on_sample(terms, rows, rows$n, control)
  state <- search_link(memory_source(rows, terms, control), terms, control)
  replace(terms, open, lapply(state$terms[open], hold_shape))
}
