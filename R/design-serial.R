# Serially correlated noise. A frame then has the columns "(time)" and, if there is one, "(group)".
# Molded rows with positive weights get `serial`: for each row the `previous` one in its group and
# the `lag` from it, in median spacings, which for a first row are itself and `Inf`; whether all
# lags are `whole`; if they are all 1, the number of `links`; and `rho`. weigh() then whitens them.

# The `columns` that `correlation` names, and their `timing`: see series_timing().
read_correlation <- function(correlation, data, n) {
  if (!inherits(correlation, "formula") || length(correlation) != 2) {
    fail(
      "argument",
      "{.arg correlation} must be a one-sided formula or FALSE, not {describe(correlation)}.",
      i = "Write {.code correlation = ~ time} or {.code correlation = ~ time | group}."
    )
  }
  time <- correlation[[2]]
  group <- if (rlang::is_call(time, "|")) group_call(joined_parts(time[[3]], c(":", "/")))
  if (!is.null(group)) time <- time[[2]]
  if (rlang::is_call(time, c("+", ":", "*")) && length(all.vars(time)) > 1) {
    fail(
      "argument", "{.arg correlation} takes one time, not {.code {variable_key(time)}}.",
      i = "Put arithmetic inside {.fn I}, and a group after {.code |}."
    )
  }
  scope <- formula_scope(correlation, data)
  exprs <- Filter(Negate(is.null), list(time = if (!identical(time, 1)) time, group = group))
  found <- lapply(exprs, function(expr) list(expr = expr, value = evaluate_variable(expr, scope)))
  keys <- lapply(exprs, variable_key)
  value <- final_storage(found$time$value)
  calendar <- series_calendar(value)
  columns <- list()
  columns[["(group)"]] <- found$group$value
  columns[["(time)"]] <- if (!is.null(value)) {
    series_time(value, keys$time, calendar)
  } else if (is.null(group)) {
    as.double(seq_len(n))
  } else {
    stats::ave(double(length(columns[[1]])), columns[[1]], FUN = seq_along)
  }
  check_lengths(columns, n)
  frozen <- freeze_variables(stats::setNames(found, unlist(keys)), scope)
  fields <- frozen$fields
  for (name in names(Filter(is_table, frozen$columns))) {
    code <- variable_code(fields$variables)
    used <- used_parts(frozen$columns[name], code, environment(correlation), names(frozen$columns))
    fields <- with_prototype(fields, name, used[[name]])
  }
  list(columns = columns, timing = series_timing(fields, keys$time, keys$group, calendar))
}

# Lags within this share of a whole number are whole. Times such as 1990 + 1 / 12 are rounded.
lag_precision <- 1e-4

# The `serial` of a frame's rows, or `NULL` if the noise is independent.
serial_links <- function(frame, rho = NULL) {
  if (is.null(frame$columns[["(time)"]])) {
    return(NULL)
  }
  links <- link_rows(frame)
  if (links$count == 0) fail("data", "{.arg correlation} needs a group with more than one time.")
  even <- links$most - links$least <= lag_precision * links$least
  linked <- if (!even) is.finite(links$gap)
  lag <- links$gap / if (even) links$least else stats::median(links$gap[linked])
  whole <- even || all(abs(lag[linked] - round(lag[linked])) < lag_precision * lag[linked])
  list(
    previous = links$previous, lag = if (whole && links$most > links$least) round(lag) else lag,
    whole = whole, links = if (even) links$count, rho = rho
  )
}

# Link each row of positive weight to the one before it. A `least` gap of 0 shows a repeated time.
link_rows <- function(frame) {
  time <- frame$columns[["(time)"]]
  group <- frame$columns[["(group)"]]
  if (any(frame$weights == 0)) {
    time <- time[frame$weights > 0]
    group <- group[frame$weights > 0]
  }
  sorted <- if (!is.null(group)) order(group, time) else if (is.unsorted(time)) order(time)
  cpp_link_rows(time, group, sorted)
}

# The links of some of the rows. One whose previous row is left out starts afresh.
slice_links <- function(serial, which) {
  previous <- match(serial$previous[which], which)
  first <- is.na(previous)
  serial$previous <- replace(previous, first, which(first))
  serial$lag <- replace(serial$lag[which], first, Inf)
  serial$links <- NULL
  serial
}

# The correlation of each row's noise with that of the previous row.
carry_over <- function(serial) {
  linked <- is.finite(serial$lag)
  replace(double(length(linked)), linked, serial$rho^serial$lag[linked])
}

# The log determinant of the noise's correlation matrix.
serial_log_det <- function(serial) {
  if (is.null(serial)) {
    return(0)
  }
  if (is.null(serial$links)) {
    return(sum(log1p(-carry_over(serial)^2)))
  }
  serial$links * log1p(-serial$rho^2)
}

# The map that whitens rows: `own` times each, less `carried` times the `previous` one.
row_map <- function(rows) {
  root <- rep_len(sqrt(rows$weights %||% 1), rows$n)
  if (is.null(rows$serial)) {
    return(list(own = root, carried = 0 * root, previous = seq_len(rows$n)))
  }
  carry <- carry_over(rows$serial)
  scale <- 1 / sqrt(1 - carry^2)
  previous <- rows$serial$previous
  list(own = root * scale, carried = carry * scale * root[previous], previous = previous)
}

# Turn independent noise into that of a series with the same variance.
correlate_noise <- function(noise, serial) {
  carry <- carry_over(serial)
  previous <- serial$previous
  noise <- noise * sqrt(1 - carry^2)
  # Each step doubles the number of earlier rows that a row has taken in.
  while (any(carry != 0)) {
    noise <- noise + carry * noise[previous, , drop = FALSE]
    carry <- carry * carry[previous]
    previous <- previous[previous]
  }
  noise
}

# The likelihood may peak both at a wiggly curve and at a strong correlation, so the search also
# starts from these. The first guess lies between the last two, and needs no more rows than 20,000.
starting_rhos <- c(0.01, 0.9)
guessed_rho <- c(rows = 20000, least = -0.5, most = 0.96)

# The scale on which rho is searched, as in src/likelihood/squares.h. Its bounds are where rounding
# leaves no difference from 0 or 1.
serial_space <- function(serial) {
  to <- if (serial$whole) atanh else stats::qlogis
  bounds <- if (serial$whole) c(-7, 7) else c(-20, 13)
  list(shape = to(serial$rho), lower = bounds[[1]], upper = bounds[[2]], starts = to(starting_rhos))
}

serial_rho <- function(shape, serial) if (serial$whole) tanh(shape) else stats::plogis(shape)

# A first guess at rho, from how much more rows differ at two steps than at one.
starting_rho <- function(rows) {
  now <- thin(seq_len(rows$n), guessed_rho[["rows"]])
  before <- rows$serial$previous[now]
  earlier <- rows$serial$previous[before]
  y <- function(which) as.vector(take_rows(rows$y, which[earlier != before]))
  unit <- max(abs(y(now) - y(before)), 0)
  rho <- sum(((y(now) - y(earlier)) / unit)^2) / sum(((y(now) - y(before)) / unit)^2) - 1
  least <- if (rows$serial$whole) guessed_rho[["least"]] else starting_rhos[[1]]
  if (is.finite(rho)) min(max(rho, least), guessed_rho[["most"]]) else least
}
