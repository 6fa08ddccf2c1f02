# Fitting a model in which one Gaussian process is a field. The rows are whitened by it, the other
# terms are fitted to them as to any rows, and the two are chosen in turn.

# A pilot has about so many sites, each with so many neighbours. Half are spread through the data,
# and the others fill patches of the last size, so that it shows every scale.
field_pilot <- c(sites = 6000, neighbours = 20, patch = 200)

# A finite basis serves if the variance that it drops is at most this share of the noise in the mean
# of the rows that one function stands for. The data could then tell little of it.
dropped_share <- 0.25

# Whitening makes every column dense, so beside more than these the field is hidden.
field_columns <- 300

# The settings of the field and of the other terms are chosen in turn, at most this often, and
# until a round gains less than this many times the precision of a search.
field_rounds <- 5
settled_gain <- 10

# What keeps a process from being a field, in words; or `NULL`.
field_obstacle <- function(term, prepared, others) {
  beside <- prepared$terms[-term$id]
  control <- prepared$control
  c(
    if (length(term$varying) > 3) "more than three inputs",
    if (NCOL(prepared$rows$y) > 1) "several responses",
    if (any(with_trait(beside, "constrained"))) "a `shape`",
    if (any(with_trait(beside, "adaptive"))) "an adaptive curve",
    if (term$unpenalised) "`lambda = 0`",
    if (control$select != "reml" || control$average) "a `select` other than \"reml\"",
    others
  )
}

# A prepared model with the processes that must or should be fields. Each is hidden, or one that
# whitens the rows has a `pilot`.
with_fields <- function(prepared, others) {
  ways <- vapply(prepared$terms, function(term) term$traits[["field"]] %||% "", "")
  for (term in prepared$terms[c(which(ways == "given"), which(ways %in% c("allowed", "spare")))]) {
    obstacles <- field_obstacle(term, prepared, others)
    given <- ways[[term$id]] == "given"
    if (given && length(obstacles) > 0) {
      fail(
        "argument", "A sparse {.code {term$label}} cannot be combined with {obstacles}.",
        i = "Leave {.arg method} to be chosen, or give a {.arg rank}."
      )
    }
    wanted <- given || (length(obstacles) == 0 && favours_field(term, prepared))
    if (wanted && is.null(prepared$pilot)) {
      make <- if (can_whiten(term, prepared)) with_whitening_field else with_hidden_field
      prepared <- make(prepared, term$id, given)
    }
  }
  prepared
}

# A prepared model with the pilot of a process, unless it may have a low rank that serves.
with_whitening_field <- function(prepared, t, given) {
  rows <- prepared$rows
  pilot <- pilot_field(prepared$terms[[t]], rows, prepared$control$lambda[[t]])
  field <- replace(pilot$search$field, "scales", list(search_scales(pilot$search, pilot)))
  if (given || !suits_low_rank(field, sum(rows$weights %||% rows$n))) prepared$pilot <- pilot
  prepared
}

# Might a process whose method is open do best as a field? A weight for each row's residual takes
# minutes to settle beside a rough one, and Cox's likelihood links all its sites.
favours_field <- function(term, prepared) {
  prepared$control$noise == "gaussian" && !is_cox(prepared$rows$noise) &&
    (term$traits$field == "allowed" || prefers_hidden(term, prepared)) &&
    !is_crowded(term, prepared)
}

# Can a process whiten the rows, and leave the other terms to dense columns?
can_whiten <- function(term, prepared) {
  rivals <- vapply(prepared$terms[-term$id], function(other) {
    (other$infinite && is.null(other$traits[["rank"]])) || identical(other$traits$field, "given") ||
      is_sited(other)
  }, NA)
  size <- length(prepared$blueprint$plain_names) + sum(vapply(prepared$terms, term_size, 0))
  !is_linked(prepared$rows) && is.null(c(term$by, term$multiplier)) && !any(rivals) &&
    size <= min(field_columns, limits$numbers / prepared$rows$n)
}

# The rows at the sites of a process's pilot.
pilot_rows <- function(term, rows, count = field_pilot[["sites"]]) {
  site <- ordered_sites(field_inputs(term$basis, term_input(term, rows)))$site
  slice_rows(rows, which(site %in% pilot_nodes(max(site), count)))
}

# The kernel and the first settings of a field, from some of the rows. The result is as from
# descend_field(), with its `search`, its `rows`, and any `trace` of kernels.
pilot_field <- function(term, rows, lambda) {
  rows <- pilot_rows(term, rows)
  term$basis$metric <- diag(field_spans(term$basis) / term$basis$width, length(term$varying))
  search <- field_search(term, rows, field_pilot[["neighbours"]])
  kernels <- if (is.null(term$choice)) term$basis$kernel else candidate_values(term)
  found <- lapply(kernels, start_field, search = search, lambda = lambda)
  scores <- vapply(found, `[[`, 0, "score")
  pilot <- found[[which.min(scores)]]
  if (length(found) > 1) {
    pilot$trace <- list(list(parameter = "kernel", value = seq_along(scores), score = scores))
  }
  term <- hold_shape(with_settings(term, list(kernel = pilot$kernels, max_rank = NULL)))
  search <- field_search(with_metric(term, pilot), rows, field_pilot[["neighbours"]])
  c(pilot, list(search = search, rows = rows))
}

# A process whose neighbours are sought in the shape of a point's scales.
with_metric <- function(term, point) {
  with_settings(term, list(metric = scale_map(scale_values(point)[, 1])))
}

# The places, in the order of their tree, of the sites of a pilot.
pilot_nodes <- function(n, count) {
  half <- count / 2
  if (n <= 2 * half) {
    return(seq_len(n))
  }
  level <- floor(log2(n / field_pilot[["patch"]]))
  nodes <- seq_len(n)
  ancestors <- nodes %/% 2^(floor(log2(nodes)) - level)
  patches <- thin(2^level:(2^(level + 1) - 1), ceiling(half * 2^level / n))
  which(nodes <= half | ancestors %in% patches)
}

# Would the default finite basis hold all that rows of some total `weight` can tell of a field?
suits_low_rank <- function(field, weight) {
  rank <- exact_process[["rank"]]
  if (nrow(field$sites) <= rank) {
    return(TRUE)
  }
  points <- field$sites[thin(seq(rank + 1, nrow(field$sites)), probed_rows), , drop = FALSE]
  field$sites <- field$sites[seq_len(rank), , drop = FALSE]
  field$nuggets <- rep(lambda_floor[["kernel"]] * field$scales[[1]]$variance, rank)
  dropped <- cpp_krige(field, matrix(0, rank, 0), points, rank, spreads[["variance"]])$spread
  mean(dropped) * weight / rank <= dropped_share
}

# The model of a prepared mean that has a field, with the `point` of its settings. A later fit to
# other weights may `start` from that.
fit_field <- function(prepared, start = NULL, effort = "global") {
  t <- prepared$pilot$search$term$id
  # Outliers may have left a search where the score is flat.
  fresh <- is.null(start) || (effort == "global" && prepared$control$noise != "gaussian")
  if (fresh) start <- first_field(prepared, renew = !is.null(start))
  search <- field_search(start$terms[[t]], prepared$rows)
  model <- step_field(prepared, search, start, effort, fresh)
  for (round in seq_len((field_rounds - 1) * fresh * (length(prepared$terms) > 1))) {
    before <- model$best[[1]]$reml
    model <- step_field(prepared, search, model, "local", fresh)
    if (before - model$best[[1]]$reml < settled_gain * search_precision(search)) break
  }
  model$open_lambda[[t]] <- is.na(prepared$control$lambda[[t]])
  finish_field(model, prepared$rows, search$field, prepared)
}

# A model after a search for its field's settings, which may be `turned`, and then for the others'.
step_field <- function(prepared, search, model, effort, turned) {
  if (length(prepared$terms) > 1) search <- beside_terms(search, model, prepared$rows)
  point <- model$point[c("kernels", "values", "open")]
  if (effort != "none") point <- descend_field(search, point)
  if (turned) point <- add_angle(search, point)
  model <- fit_beside(prepared, search, point, if (!is.null(model$best)) model, effort)
  model$converged <- model$converged && !isFALSE(point$converged)
  c(model, list(point = point))
}

# A start for fit_field(), with the angle and the scales that a pilot shows, or a `renew`ed one.
first_field <- function(prepared, renew) {
  rows <- prepared$rows
  pilot <- prepared$pilot
  t <- pilot$search$term$id
  if (renew) pilot <- pilot_field(prepared$terms[[t]], rows, prepared$control$lambda[[t]])
  point <- pilot
  search <- pilot$search
  start <- list()
  if (length(prepared$terms) > 1) {
    # The signal of other terms could pass for an angle or a scale.
    start <- fit_beside(prepared, field_search(search$term, rows), point)
    search <- beside_terms(search, start, pilot$rows)
    search$log_det <- score_field(search, point)$log_det / search$n
    point <- descend_field(search, point)
  }
  # Weights that follow each row's residual would make a smooth scale seem to fit.
  enrich <- if (prepared$control$noise == "gaussian") enrich_field else add_angle
  start$point <- enrich(search, point)
  start$terms[[t]] <- with_metric(search$term, start$point)
  start
}

# Fit the other terms to the rows as a point whitens them. The result is as from fit_model(), with
# the field's `log_det` for each row.
fit_beside <- function(prepared, search, point, start = NULL, effort = "global") {
  rows <- prepared$rows
  control <- prepared$control
  found <- with_field_settings(search$term, point)
  t <- found$term$id
  if (is.na(control$lambda[[t]])) control$lambda[[t]] <- found$lambda
  rows$field <- settled_field(found$term, control$lambda[[t]], rows, search$field)
  log_det <- rows$field$log_det / rows$n
  terms <- replace((start %||% prepared)$terms, t, list(found$term))
  if (is.null(start)) {
    terms <- settle_on_sample(terms, rows, rows$n, control)
  } else {
    growth <- exp(start$open_lambda * (start$log_det - log_det))
    start$lambda <- replace(start$lambda * growth, t, control$lambda[[t]])
  }
  source <- memory_source(rows, terms, control)
  c(fit_model(source, terms, control, start, effort), log_det = log_det)
}

# A search beside the columns and penalties of a model's other terms.
beside_terms <- function(search, model, rows) {
  best <- model$best[[1]]
  search <- search_beside(search, rows, design_matrix(model$terms, rows))
  search[c("penalty", "open", "log_det")] <-
    list(best$penalty, c(FALSE, model$open_lambda)[best$owner + 1], model$log_det)
  search
}

# A model of whitened rows as one of the rows themselves, which is ready to predict.
finish_field <- function(model, rows, field, prepared) {
  source <- memory_source(rows, list(), replace(prepared$control, "path", "dense"))
  model$traces[prepared$pilot$search$term$id] <- list(list(shape = prepared$pilot$trace))
  model[c("total", "log_weight")] <- list(null_spread(source, list()), source$log_weight)
  source$rows$field <- field
  model$best[[1]] <- finish_posterior(model$best[[1]], source)
  model
}
