# A period of lubridate's stores only its seconds field as its number, and the hours and days beside
# it. R's own functions would read that field alone, so they get a duration, which stores the total.

# These keep a period whole, or have a method for it.
period_functions <- c(
  "(", "[", "$", "@", "+", "-", "*", "/", "%%", "%/%", "as.character", "format", "function"
)

# Code whose periods become durations where they meet a function that would misread them.
with_durations <- function(expr, data, env = data) {
  periods <- NULL
  for (name in all.vars(expr)) {
    # An argument that cannot be evaluated may not be needed.
    value <- data[[name]] %||% tryCatch(get0(name, env), error = function(error) NULL)
    if (is.object(value) && holds_span(value)) periods <- c(periods, name)
  }
  if (length(periods) > 0) convert_periods(expr, periods) else expr
}

# The same, given the names of those periods. Of R's own functions, few know of them.
convert_periods <- function(expr, periods,
                            own = c(names(baseenv()), getNamespaceExports("stats"))) {
  for (i in if (is.call(expr)) seq_along(expr)[-1]) {
    if (!any(all.vars(expr[[i]]) %in% periods)) next
    expr[[i]] <- convert_periods(expr[[i]], periods, own)
    if (rlang::is_call(expr, without(c(own, "bs", "ns"), period_functions))) {
      expr[[i]] <- as.call(list(as_duration, expr[[i]], rlang::is_call(expr, "I")))
    }
  }
  expr
}

holds_span <- function(value) {
  is_span(value) || (is.data.frame(value) && any(vapply(value, is_span, NA)))
}

# A period as a duration; anything else as it is.
as_duration <- function(value, bare) {
  if (!is_span(value)) value else if (bare) as_numbers(value) else lubridate::as.duration(value)
}
