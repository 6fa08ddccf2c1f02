#' Plot curves, derivatives or differences
#'
#' Draws a panel for each term in a result of [term_effects()]. A curve has its band, a rug and a
#' line at zero. A surface is drawn as a map with contours of its standard error, and a factor has
#' an interval for each level.
#'
#' A term of three inputs gets a row of maps, as in [autoplot.basisreg()]. To choose the slices,
#' give [term_effects()] a full grid as `newdata`. An input that has only one value in the grid is
#' held fixed.
#'
#' @param object,x (`basisreg_effects`) The result of [term_effects()], or some of its rows.
#' @param ... Must be empty.
#' @inherit autoplot.basisreg return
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
    if (!is.null(view$fit)) table <- sliced_effect(table, view, request)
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

# The effect on a grid of maps, for the response and the levels of a table of training rows.
sliced_effect <- function(table, view, request) {
  request$reference <- if (is.null(names(request$reference))) {
    request$reference
  } else {
    request$reference[column_names(names(request$reference)) %in% c(view$along, view$by)]
  }
  grid <- effect_table(view$fit, view$place, NULL, c(request, sliced = TRUE))
  for (name in intersect(c("response", view$by), names(table))) {
    grid <- grid[grid[[name]] %in% table[[name]], ]
  }
  grid
}

# The panels of one term's effect.
effect_panels <- function(table, view, label, request) {
  fixed <- Filter(function(name) all(table[[name]] == table[[name]][[1]]), view$along)
  if (length(fixed) > 0 && length(fixed) < length(view$along)) {
    view$along <- setdiff(view$along, fixed)
    title <- toString(unlist(Map(value_title, fixed, table[1, fixed, drop = FALSE])))
    return(lapply(effect_panels(table, view, label, request), title_panel, title))
  }
  level <- function(data) {
    if (length(view$by) == 0) factor(NA) else interaction(data[view$by], drop = TRUE, sep = ", ")
  }
  table$.level <- level(table)
  if (length(view$along) > 3 || length(c(view$along, view$by)) == 0) {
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
  levels <- unname(split(table, addNA(table$.level, TRUE)))
  switch(length(view$along) + 1,
    list(ranked_panel(
      once$estimate, once$conf.high - once$estimate, as.character(once$.level), label,
      toString(view$by)
    )),
    list(effect_curves(table, view, label, request, level(view$values))),
    lapply(levels, effect_map, view, label),
    collect_panels(levels, function(table) effect_slices(table, view, label))
  )
}

# The row of maps of one level's effect of three numeric variables.
effect_slices <- function(table, view, label) {
  name <- sliced_input(table[view$along])
  times <- sort(unique(table[[name]]))
  view$along <- setdiff(view$along, name)
  collect_panels(seq_along(times), function(j) {
    list(as_slice(effect_map(table[table[[name]] == times[[j]], ], view, label), name, times, j))
  })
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

# The panels of a fit's signal: its weight function or surface.
signal_panels <- function(scene, k) {
  mixture <- components(scene$fit$model, scene$r, TRUE)
  request <- list(deriv = 0, level = scene$level, simultaneous = FALSE, exponentiate = FALSE)
  sites <- effect_sites(k, scene$fit, NULL, request)
  table <- cbind(sites$table, estimate_effect(sites, scene$fit, scene$r, mixture, NULL, request))
  label <- sites$view$coefficient %||% partial_label(scene)
  lapply(effect_panels(table, sites$view, label, request), function(panel) {
    if (!"confidence" %in% scene$bands) panel[c("bands", "errors")] <- NULL
    title_panel(panel, c(sites$label, sites$view$coefficient))
  })
}
