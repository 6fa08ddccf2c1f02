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

# The `rows`, `time`, `group` and `label` of a series along an input within a factor, if it is one.
order_series <- function(fit, input, key) {
  time <- series_time(fit$frame$columns[[input]], input)
  group <- if (!is.null(key)) id_levels(fit$frame$columns[[key]])
  rows <- if (is.null(key)) order(time) else order(group, time)
  if (!is.null(fit$frame$weights)) rows <- rows[fit$frame$weights[rows] > 0]
  first <- utils::head(rows, support_bins)
  steps <- diff(time[first])
  if (!is.null(key)) steps <- steps[diff(as.integer(group[first])) == 0]
  if (is_even(steps)) {
    label <- series_label(c(input, key), fit$blueprints$mean)
    list(rows = rows, time = time, group = group, label = label)
  }
}

# What a user would write after the tilde of `correlation`, given the keys of a time and any group.
series_label <- function(keys, blueprint) {
  bare <- !keys %in% names(blueprint$variables)
  keys[bare] <- vapply(lapply(keys[bare], as.name), deparse1, "", backtick = TRUE)
  paste(keys, collapse = " | ")
}

# Times as numbers. Dates that step by whole months count in those, as do clock times by whole days.
series_time <- function(value, name) {
  # Few rows rule the calendar out, and it is slow to read on many.
  glance <- if (inherits(value, c("Date", "POSIXct"))) calendar_time(thin(value, glanced_rows))
  (if (!is.null(glance)) calendar_time(value)) %||% as.vector(as_numbers(value, name))
}

# The months of some dates or times that step by those, else the days of such times; or `NULL`.
calendar_time <- function(value) {
  is_constant <- function(x) length(unique(x[!is.na(x)])) == 1
  calendar <- as.POSIXlt(value)
  dates <- inherits(value, "Date")
  clock <- if (dates) unclass(value) %% 1 else format(calendar, "%H:%M:%OS6")
  days <- as.Date(calendar)
  if (!is_constant(clock)) {
    NULL
  } else if (is_constant(calendar$mday) || is_constant(as.POSIXlt(days + 1)$mday)) {
    12 * calendar$year + calendar$mon
  } else if (!dates) {
    as.double(days)
  }
}
