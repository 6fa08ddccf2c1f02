#' Plot curves, derivatives or differences
#'
#' Draws a panel for each term of a result of [term_effects()]: a curve with its band and a rug, a
#' map with contours of its standard error, or an interval for each level. A line marks zero.
#'
#' @param object,x (`basisreg_effects`) The result, or some of its rows.
#' @param ... Must be empty.
#' @return A ggplot; from `plot()`, invisibly.
#' @examples
#' fit <- basisreg(log(Ozone) ~ phi_smooth(Temp) + phi_smooth(Wind), airquality)
#' autoplot(term_effects(fit, deriv = 1, simultaneous = TRUE))
#' @export
autoplot.basisreg_effects <- function(object, ...) {
  check_dots(...)
  views <- attr(object, "views")
  request <- attr(object, "request")
  object <- object[!is.na(object$estimate), ]
  if (is.null(views) || nrow(object) == 0) {
    fail("plot", "This needs rows of a result of {.fn term_effects}, with all its columns.")
  }
  keys <- paste(object[["response"]], object$term)
  panels <- collect_panels(split(object, factor(keys, unique(keys))), function(table) {
    label <- table$term[[1]]
    view <- views[[label]]
    response <- table[["response"]][1] %||% request$response
    panels <- effect_panels(table, view, effect_label(request, view, response), request)
    lapply(panels, title_panel, c(table[["response"]][1], if (length(views) > 1) label))
  })
  draw_panels(request, panels, effect_label(request, NULL, toString(request$response)))
}

#' @rdname autoplot.basisreg_effects
#' @export
plot.basisreg_effects <- plot.basisreg

# What the values of an effect are called.
effect_label <- function(request, view, response) {
  what <- view$coefficient %||% paste("effect on", response)
  what <- paste0(c("", "slope of ", "curvature of ")[[request$deriv + 1]], sub("^C", "c", what))
  if (isTRUE(request$exponentiate)) what <- paste("ratio for", sub("\n.*", "", toString(response)))
  paste0(
    toupper(substring(what, 1, 1)), substring(what, 2),
    if (!is.null(request$difference)) paste0(":\n", paste(request$difference, collapse = " minus "))
  )
}

# The panels of one term's effect.
effect_panels <- function(table, view, label, request) {
  level <- function(data) {
    if (length(view$by) == 0) factor(NA) else interaction(data[view$by], drop = TRUE, sep = ", ")
  }
  table$.level <- level(table)
  if (length(view$along) > 2 || length(c(view$along, view$by)) == 0) {
    fail(
      "plot", "{.code {table$term[[1]]}} has too many inputs to draw.",
      i = "Use {.fn autoplot} on the fit, or name other {.arg terms}."
    )
  }
  if (isTRUE(request$exponentiate) && length(view$along) != 1) {
    ratios <- c("estimate", "conf.low", "conf.high")
    table[ratios] <- log(table[ratios])
    label <- paste("Log", sub("^R", "r", label))
  }
  once <- table[!duplicated(table$.level), ]
  switch(length(view$along) + 1,
    list(ranked_panel(
      once$estimate, once$conf.high - once$estimate, as.character(once$.level), label,
      toString(view$by)
    )),
    list(effect_curves(table, view, label, request, level(view$values))),
    lapply(unname(split(table, addNA(table$.level, TRUE))), effect_map, view, label)
  )
}

# The panel of an effect of one numeric variable.
effect_curves <- function(table, view, label, request, trained) {
  curve <- data.frame(
    x = as.double(table[[view$along]]), y = table$estimate, level = table$.level,
    piece = as.integer(addNA(table$.level))
  )
  bands <- data.frame(
    curve,
    band = if (request$simultaneous) "simultaneous" else "confidence", lower = table$conf.low,
    upper = table$conf.high
  )
  rug <- data.frame(x = as.double(view$values[[view$along]]), level = trained)
  rug <- rug[rug$x >= min(curve$x) & rug$x <= max(curve$x) & rug$level %in% curve$level, ]
  list(
    x = variable_axis(view$along, table[[view$along]]), y = new_axis(label), curve = curve,
    bands = if (nlevels(curve$level) <= most_levels) bands,
    zero = data.frame(y = as.double(isTRUE(request$exponentiate))), rug = rug,
    legend = if (length(view$by) > 0) toString(view$by)
  )
}

# The panel of one level's effect of two numeric variables.
effect_map <- function(table, view, label) {
  numbers <- function(data) do.call(cbind, lapply(data[view$along], as.double))
  places <- numbers(table)
  counts <- apply(places, 2, function(x) length(unique(x)))
  if (any(counts < 2) || prod(counts) != nrow(unique(places))) {
    fail(
      "plot", "A map of {.code {table$term[[1]]}} needs a full grid of {.var {view$along}}.",
      i = "Leave out {.arg newdata}, or make it with {.fn expand.grid}."
    )
  }
  near <- is_near(places, numbers(view$values))
  surface <- function(z) {
    unique(data.frame(x = places[, 1], y = places[, 2], z = ifelse(near, z, NA)))
  }
  axes <- Map(variable_axis, view$along, table[view$along])
  list(
    x = axes[[1]], y = axes[[2]], both_axes = TRUE, fill = label, middle = 0,
    title = if (length(view$by) > 0) paste0(toString(view$by), ": ", table$.level[[1]]),
    surface = surface(table$estimate), errors = surface(table$std.error)
  )
}
