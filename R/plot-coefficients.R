# Plot the coefficients: paths for ridge terms, else estimates with intervals.
plot_coefficients <- function(scene) {
  ridges <- Filter(function(term) {
    has_trait(term, "linear") && !term$unpenalised
  }, wanted_terms(scene))
  if (any(with_trait(ridges, "selection"))) {
    plot_inclusion(scene, ridges[with_trait(ridges, "selection")])
  } else if (length(ridges) > 0 && is.null(scene$fit$chunks)) {
    plot_paths(scene, ridges)
  } else {
    plot_estimates(scene)
  }
}

# Plot estimates with intervals: a panel for the plain terms, and one for each phi term.
plot_estimates <- function(scene) {
  fit <- scene$fit
  best <- fit$model$best[[1]]
  labels <- c("(Intercept)", term_labels(fit))[column_terms(fit) + 1]
  wanted <- !best$aliased & labels %in% (scene$terms %||% labels)
  exact <- vapply(Filter(function(term) term$infinite, wanted_terms(scene)), `[[`, "", "label")
  if (length(exact) > 0 && all(labels[wanted] == "(Intercept)")) {
    fail(
      "plot", "{.code {exact[[1]]}} is an exact Gaussian process, which has no coefficients.",
      i = "Plot {.code type = \"fit\"}, or give the term a {.arg rank}."
    )
  }
  if (!any(wanted)) fail("plot", "There are no coefficients to plot.")
  notes <- sprintf("%s is an exact Gaussian process, and has no coefficients.", exact)
  axis <- new_axis(paste0("Estimate and ", format(100 * scene$level), "% interval"))
  panels <- response_panels(scene, function(scene) {
    table <- coefficient_table(scene$fit, scene$r)
    table <- cbind(table[, 1, drop = FALSE], table[, 2] * t_quantile(scene$level, table[, "df"]))
    collect_panels(split(which(wanted), best$owner[wanted]), function(own) {
      t <- best$owner[[own[[1]]]]
      panels <- if (t > 0 && has_trait(best$terms[[t]], "random")) {
        caterpillar_panels(table[best$owner == t, , drop = FALSE], best$terms[[t]], fit)
      } else {
        list(estimate_panel(table[own, , drop = FALSE], if (t > 0) labels[[own[[1]]]]))
      }
      lapply(panels, replace, "x", list(axis))
    })
  })
  panels[[1]]$notes <- c(notes, panels[[1]]$notes)
  estimates <- stack_panels(panels, "estimates")
  panel_plot(panels, "Coefficient", free_x = TRUE) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey60") +
    interval_layers(estimates, if (max(estimates$y) > 40) 0.6 else 1.6) +
    ggplot2::geom_blank(ggplot2::aes(ymin = .data$y - 0.5, ymax = .data$y + 0.5), estimates)
}

# A panel for each effect of a random term, with its levels sorted.
caterpillar_panels <- function(table, term, fit) {
  group <- paste(raw_names(fit$blueprints$mean, term$by), collapse = ":")
  lapply(seq_along(effect_names(term)), function(a) {
    own <- seq(a, nrow(table), by = term$size)
    panel <- ranked_panel(table[own, 1], table[own, 2], term$levels, "", group)
    panel$estimates$middle <- NULL
    c(panel, title = paste0(group, ": ", effect_names(term)[[a]]))
  })
}

# The panel of some estimates and the halves of their intervals, the first at the top.
estimate_panel <- function(table, label) {
  kept <- rev(sort(utils::head(order(-abs(table[, 1])), 1000)))
  names <- rownames(table)[kept]
  if (!is.null(label)) {
    names <- ifelse(startsWith(names, label), substring(names, nchar(label) + 1), names)
  }
  estimate <- table[kept, 1]
  list(
    title = label %||% "Unpenalised",
    y = level_axis("Coefficient", names, if (is.null(label)) 40 else 16),
    estimates = data.frame(x = estimate, y = seq_along(kept), half = table[kept, 2]),
    notes = shown_note(length(kept), nrow(table), "coefficients: the largest")
  )
}

# The layers of estimates with horizontal intervals.
interval_layers <- function(estimates, size) {
  ends <- ggplot2::aes(y = .data$y, xmin = .data$x - .data$half, xmax = .data$x + .data$half)
  blue <- plot_colours[[1]]
  list(
    ggplot2::geom_linerange(ends, estimates, colour = blue, na.rm = TRUE, orientation = "y"),
    ggplot2::geom_point(map_columns(x = "x", y = "y"), estimates, size = size, na.rm = TRUE)
  )
}

# Plot the coefficients of ridge terms against their lambdas.
plot_paths <- function(scene, ridges) {
  panels <- response_panels(scene, function(scene) lapply(ridges, path_panel, scene$fit, scene$r))
  paths <- stack_panels(panels, "paths")
  sizes <- tapply(paths$size, paths$name, max)
  named <- utils::head(names(sort(sizes, decreasing = TRUE)), length(plot_colours))
  leading <- paths$name %in% named
  mapping <- map_columns(x = "x", y = "y", group = "name")
  panel_plot(panels, "Coefficient") +
    ggplot2::geom_line(mapping, paths[!leading, ], colour = "grey75", linewidth = 0.3) +
    ggplot2::geom_line(map_columns(x = "x", y = "y", colour = "name"), paths[leading, ]) +
    chosen_line(stack_panels(panels, "chosen")) +
    level_scale(named, if (all(leading)) "Input" else "Largest")
}

# The paths of one term's largest coefficients, in the units that are penalised.
path_panel <- function(term, fit, r) {
  source <- tested_source(fit)
  terms <- fit$model$terms
  best <- fit$model$best[[r]]
  chosen <- best$lambda[[term$id]]
  own <- which(best$owner == term$id)
  kept <- own[utils::head(order(-abs(best$coefficients[own])), 500)]
  # The sum of the squared columns bounds their largest eigenvalue, and gives the mean one.
  total <- sum(weigh(curve_columns(term, source$rows), source$rows)^2)
  around <- chosen * c(if (is_dual(term, source)) 1 else 0.1, 10)
  ends <- log10(range(around, 1e-3 * total / min(source$n, length(own)), 10 * total))
  lambda <- sort(c(chosen, 10^seq(ends[[1]], ends[[2]], length.out = 50)))
  values <- path_values(source, fit$model, term, r, lambda)[match(kept, own), , drop = FALSE]
  list(
    title = term$label, x = log_axis("lambda", lambda),
    y = new_axis(
      if (has_trait(term, "standardized")) "Standardised coefficient" else "Coefficient"
    ),
    paths = data.frame(
      x = rep(log10(lambda), each = length(kept)), y = c(values),
      name = coefficient_names(fit$blueprints$mean, terms)[kept],
      size = abs(best$coefficients[kept])
    ),
    chosen = data.frame(x = log10(chosen)),
    notes = c(
      "The dashed line marks the lambda of the fit.",
      shown_note(length(kept), length(own), "paths: the largest at that lambda")
    )
  )
}

# Up to this many columns, one eigenproblem costs less than a solve for each lambda.
path_modes <- 1500

# A term's coefficients at other lambdas, a column for each.
path_values <- function(source, model, term, r, lambda) {
  best <- model$best[[r]]
  own <- best$owner == term$id
  solve <- function(value) {
    model$lambda[term$id, r] <- value
    solve_model(source, model$terms, model$lambda, r)[[1]]
  }
  # The modes keep their digits at a lambda in the middle of the range.
  middle <- if (!is_dual(term, source) && sum(own) <= path_modes) solve(stats::median(lambda))
  if (!isTRUE(middle$sigma > 0)) {
    return(do.call(cbind, lapply(lambda, function(value) solve(value)$coefficients[own])))
  }
  modes <- primal_modes(middle, term$id, path_modes)
  shrunk <- modes$g / (modes$e + outer(modes$s, lambda / stats::median(lambda)))
  cpp_multiply(modes$turn, shrunk) * middle$sigma
}
