# A field under a family. The engine fits it as a hidden term. Predictions are then kriged from the
# working problem at that mode, as those of a Gaussian field are from its response.

# The factor fills in with the square of a site's neighbours, and the hidden values have no noise to
# blur them, so they get half as many as a Gaussian field's. The nugget's standard deviation is a
# hundredth of the field's, and keeps a smooth kernel's precision within rounding.
hidden_field <- list(neighbours = 10, nugget = 1e-4)

# A prepared model whose rows have a first working response, from which a field's pilot can start.
guessed_problem <- function(prepared) {
  rows <- prepared$rows
  family <- link_family(rows$noise)
  at <- list(observed = rows$observed, weights = rows$weights %||% 1)
  at$eta <- rows$y + (rows$offset %||% 0)
  rows$weights <- with_working(with_means(at, family), family)$working
  rows$noise <- NULL
  replace(prepared, "rows", list(rows))
}

# The fit of a prepared model that has a family and a field's `pilot`, as from fit_linked_rows().
fit_hidden_field <- function(prepared, spread) {
  pilot <- prepared$pilot
  process <- with_field_settings(pilot$search$term, pilot)$term
  t <- process$id
  x <- term_input(process, prepared$rows)
  found <- ordered_sites(as.matrix(x), function(x) as.matrix(gp_points(process$basis, x)))
  prior <- c(hidden_field, list(sites = found$sites, shape = basis_shapes[[process$basis$kernel]]))
  basis <- list(prior = prior, start = 0 * process$basis$width)
  if ("width" %in% process$chosen) {
    least <- width_space(list(), phi_survey(process$basis))$lower
    ends <- list(lower = least, upper = widest_field * field_spans(process$basis))
    ends <- lapply(ends, function(end) log(end / process$basis$width))
    basis$bounds <- list(lower = pmin(ends$lower, 0), upper = pmax(ends$upper, 0))
  } else {
    basis$setting <- basis$start
  }
  hidden <- with_hidden_term(prepared, t, process$label, basis, found$site, nrow(found$sites))
  fitted <- fit_linked_rows(hidden$rows, hidden$terms, c(hidden$control, interim = TRUE), spread)
  width <- process$basis$width * exp(fitted$model$terms[[t]]$basis$setting)
  metric <- diag(field_spans(process$basis) / width, length(width))
  process <- with_settings(process, list(width = width, metric = metric))
  replace(fitted, "model", list(kriged_model(fitted, process, prepared)))
}

# The model of a hidden field's working problem, with a `process` in place of the hidden term.
kriged_model <- function(fitted, process, prepared) {
  hidden <- fitted$model
  rows <- prepared$rows
  rows[c("y", "weights")] <- list(fitted$response, fitted$working)
  rows$noise <- NULL
  rows$field <- settled_field(process, hidden$lambda[[process$id]], rows)
  hidden$terms[[process$id]] <- process
  source <- memory_source(rows, hidden$terms, prepared$control)
  source$variance <- hidden$best[[1]]$sigma^2
  model <- fit_model(source, hidden$terms, prepared$control, hidden, "none")
  model <- finish_field(model, rows, rows$field, prepared)
  kept <- c("sigma", "known")
  model$best[[1]][kept] <- hidden$best[[1]][kept]
  replace(model, "excess", hidden$excess)
}
