# The series that a curve runs along: an input that mostly moves by one step, and repeats no value,
# in all the rows or within each level of some factor.

# A step is the usual one if it is within the first share of the median, as months are. A series has
# at least the second share of such steps, which leaves room for weekends and missing rows; inputs
# drawn at random have a tenth. It has more steps in all than the third number.
series_steps <- c(tolerance = 0.11, share = 0.5, least = 10)

# Of an input with many values, the stretch where about so many rows should lie is looked at first.
glanced_rows <- 256

# As stats::median(), whose checks cost several times the work on the rows of a series.
quick_median <- function(x) sum(cpp_sort(x)[(length(x) + 1:2) %/% 2]) / 2

# Are some steps those of a series?
is_even <- function(steps) {
  length(steps) > series_steps[["least"]] && min(steps) > 0 &&
    mean(abs(steps / quick_median(steps) - 1) < series_steps[["tolerance"]]) >=
      series_steps[["share"]]
}

# The steps between the distinct values of an input, or if they are many the lowest few.
lowest_steps <- function(survey, x) {
  if (survey$spacing[[1]]$points < Inf) {
    return(survey$spacing[[1]]$gaps)
  }
  stretch <- survey$extent[[1]] + c(0, survey$spacing[[1]]$span * glanced_rows / survey$rows)
  bins <- cpp_tally(x, 1, t(stretch), support_bins)
  diff(bins[1, bins[3, ] > 0])
}

# The series along a term of a fit, or `NULL`. It has the frame's used `rows` in order; the `time`
# and any `group` of each row of the frame; the `label` that names those; the mean `length` of one
# series; and which terms are `curves` of its input.
find_series <- function(fit, term) {
  survey <- phi_survey(term$basis)
  if (length(term$input_names) != 1 || length(survey$spacing) != 1) {
    return(NULL)
  }
  value <- fit$frame$columns[[term$inputs]]
  if (!is_even(lowest_steps(survey, as_numbers(value, term$inputs)))) {
    return(NULL)
  }
  levels <- c(1, lengths(fit$blueprints$mean$levels))
  keys <- c(list(NULL), as.list(names(levels)[-1]))
  for (k in which(levels * survey$spacing[[1]]$points >= fit$model$n)) {
    series <- order_series(fit, term$inputs, keys[[k]])
    if (!is.null(series)) {
      curves <- vapply(fit$model$terms, function(other) identical(other$inputs, term$inputs), NA)
      return(c(series, list(length = fit$model$n / levels[[k]], curves = curves)))
    }
  }
}

# The `rows`, `time`, `group`, `label` and `timing` of any series along an input within a factor.
order_series <- function(fit, input, key) {
  calendar <- series_calendar(fit$frame$columns[[input]])
  time <- series_time(fit$frame$columns[[input]], input, calendar)
  group <- if (!is.null(key)) id_levels(fit$frame$columns[[key]])
  rows <- if (is.null(key)) order(time) else order(group, time)
  if (!is.null(fit$frame$weights)) rows <- rows[fit$frame$weights[rows] > 0]
  first <- utils::head(rows, support_bins)
  steps <- diff(time[first])
  if (!is.null(key)) steps <- steps[diff(as.integer(group[first])) == 0]
  if (is_even(steps)) {
    label <- series_label(c(input, key), fit$blueprints$mean)
    timing <- series_timing(fit$blueprints$mean, input, key, calendar)
    list(rows = rows, time = time, group = group, label = label, timing = timing)
  }
}

# What a user would write after the tilde of `correlation`, given the keys of a time and any group.
series_label <- function(keys, blueprint) {
  bare <- !keys %in% names(blueprint$variables)
  keys[bare] <- vapply(lapply(keys[bare], as.name), deparse1, "", backtick = TRUE)
  paste(keys, collapse = " | ")
}

# Times as numbers: in the months or the days of any `calendar`, with fractions between its steps.
series_time <- function(value, name, calendar = series_calendar(value)) {
  if (is.null(calendar)) {
    return(as.vector(as_numbers(value, name)))
  }
  at <- calendar_parts(value)
  hours <- at$clock - calendar$clock
  if (calendar$unit == "days") {
    return(at$day + hours)
  }
  at$month + (at[[calendar$unit]] - calendar$day + hours) / month_days
}

month_days <- 365.25 / 12

# Each date's `day` and `month`; its day in that month `from_start` and `from_end`; and the share of
# the day that its `clock` shows.
calendar_parts <- function(value) {
  calendar <- as.POSIXlt(value)
  day <- as.Date(calendar)
  from_start <- calendar$mday
  later <- day - from_start + 32
  seconds <- round(3600 * calendar$hour + 60 * calendar$min + calendar$sec, 6)
  list(
    day = as.double(day), month = 12 * calendar$year + calendar$mon, from_start = from_start,
    from_end = as.double(day - later) + as.POSIXlt(later)$mday,
    clock = if (inherits(value, "Date")) as.double(value) %% 1 else seconds / 86400
  )
}

# The calendar of dates that step by whole months, or of clock times that step by whole days; else
# `NULL`. It has the part that is its `unit`, and the `day` and the `clock` that all share.
series_calendar <- function(value) {
  find <- function(value) {
    shared <- lapply(calendar_parts(value), function(x) unique(x[!is.na(x)]))
    units <- c("from_start", "from_end")
    unit <- c(units[lengths(shared[units]) == 1], if (!inherits(value, "Date")) "days")
    if (length(shared$clock) == 1 && length(unit) > 0) {
      list(unit = unit[[1]], day = shared[[unit[[1]]]], clock = shared$clock)
    }
  }
  # Few rows rule the calendar out, and it is slow to read on many.
  glance <- if (inherits(value, c("Date", "POSIXct"))) find(thin(value, glanced_rows))
  if (!is.null(glance)) find(value)
}

# How new data give their place in a series: the fields of a blueprint that compute the keys `time`
# and `group`, either of which may be `NULL`, and the `calendar` of the training times.
series_timing <- function(fields, time, group, calendar) {
  fields <- fields[c("variables", "needs", "constants", "prototypes", "unstable")]
  c(fields, list(more_keys = c(time, group), time = time, group = group, calendar = calendar))
}
