excess_label <- "Criterion above its best"

# Plot the criterion along each setting that was searched.
plot_tuning <- function(scene) {
  fit <- scene$fit
  model_panels <- function(part) {
    prefix <- if (part != "mean") paste0(part, ": ")
    model <- part_model(fit, part)
    terms <- wanted_terms(scene, model$terms)
    counts <- vapply(terms, function(term) 1 + min(chosen_count(term), traced_settings), 0)
    ids <- vapply(terms, `[[`, 0, "id")[cumsum(counts) - counts <= most_panels]
    all <- if (length(terms) > 0) fit_traces(fit, part, ids)
    collect_panels(terms, function(term) {
      traces <- c(all[[term$id]]$shape, all[[term$id]]$lambda)
      traces <- Filter(function(trace) sum(is.finite(trace$score)) > 1, traces)
      lapply(traces, function(trace) {
        panel <- trace_panel(trace, term, model$lambda[term$id, 1], paste0(prefix, term$label))
        c(panel, list(notes = c(
          if (isTRUE(trace$held)) "Lambda is held while another setting moves.",
          sprintf("The criterion is that of %s of the rows.", attr(all, "rows"))
        )))
      })
    })
  }
  panels <- do.call(c, lapply(names(fit$blueprints), model_panels))
  if (length(panels) == 0) {
    fail(
      "plot", "No setting was searched for, so there is no tuning to plot.",
      i = "Leave {.arg width} or {.arg lambda} to be chosen, or use {.fn score_grid}."
    )
  }
  panels[[1]]$notes <- c(
    panels[[1]]$notes,
    paste0("Chosen by ", criterion_names[[fit$control$select]], "; dashed lines mark the choices."),
    sprintf("Lambda is that of %s.", scene$name)
  )
  draw_traces(panels)
}

# The panel of one trace of the search.
trace_panel <- function(trace, term, lambda, title) {
  known <- is.finite(trace$score)
  value <- trace$value[known]
  score <- trace$score[known]
  name <- trace$parameter
  chosen <- if (name == "lambda") lambda else c(term$basis[[name]], term$ratios)[trace$input %||% 1]
  if (!is.numeric(chosen)) chosen <- value[[which.min(score)]]
  logged <- name %in% c("width", "lambda", "units", names(term$space)) ||
    startsWith(name, "multiple")
  if (identical(name, term$width_name) && length(term$varying) > 1) {
    name <- paste("width of", term$input_names[term$varying][[trace$input]])
  }
  if (name == ratio_setting) name <- paste0("lambda", trace$input + 1, " / lambda")
  if (name == "step") name <- "gradient step"
  place <- if (logged) log10 else identity
  # Scores far from the best are huge, and on a linear scale would flatten the minimum.
  excess <- score - min(score)
  ticks <- if (max(excess) < 3) pretty(excess, 3) else c(0, 1, 3, 10, 30, 10^(2:9))
  if (max(excess) >= 3) ticks <- ticks[ticks <= 3 * max(excess)]
  counts <- if (all(value == round(value))) unique(round(pretty(value)))
  x <- new_axis(name, counts, if (!is.null(counts)) tick_labels(counts))
  list(
    title = title, x = if (logged) log_axis(name, c(value, chosen)) else x,
    y = new_axis(excess_label, log1p(ticks), tick_labels(ticks, FALSE)),
    trace = data.frame(x = place(value), y = log1p(excess)),
    chosen = data.frame(x = place(chosen))
  )
}

# Plot the leave-one-out error of a local smoother against the number of neighbours.
plot_neighbours <- function(fit) {
  if (!is.null(fit$control[["k"]])) {
    fail("plot", "{.arg k} was given, so there is no tuning to plot.", i = "Leave it to be chosen.")
  }
  draw_traces(list(list(
    x = log_axis("Neighbours, k", fit$tuning$k), y = new_axis(score_labels[["loo"]]),
    trace = data.frame(x = log10(fit$tuning$k), y = fit$tuning$loo),
    chosen = data.frame(x = log10(fit$k)), notes = "The dashed line marks the choice."
  )))
}

# Draw panels that hold a `trace` and the value `chosen`.
draw_traces <- function(panels) {
  traces <- stack_panels(panels, "trace")
  joined <- traces[traces$panel %in% traces$panel[duplicated(traces$panel)], ]
  mapping <- map_columns(x = "x", y = "y")
  panel_plot(panels, excess_label) +
    ggplot2::geom_point(mapping, traces, colour = plot_colours[[1]], size = 1) +
    ggplot2::geom_line(mapping, joined, colour = plot_colours[[1]]) +
    chosen_line(stack_panels(panels, "chosen"))
}
