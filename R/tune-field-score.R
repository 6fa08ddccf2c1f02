# The marginal likelihood of a field's settings, with the other terms' columns given. A search holds
#   term, field     the process, and its links
#   means, within   the columns and last the response: their means at the sites, and a triangle that
#                   stands for the contrasts within sites
#   tied            the `squares` that the columns leave of those contrasts, their `df` and `toll`
#   penalty, open   on each column, and whether it was chosen
#   log_det         the field's for each row, when the penalties were chosen
#   n               the number of rows
#
# A point has the `kernels` of its scales, its `values`, and which of those are `open`. The values
# are the first scale's log variance over sigma^2; its log widths, as shares of the spans; and with
# several inputs its shear, the multiple of the second input that is added to the first. A further
# scale has the same shape, so it adds only its log variance and its mean log width.

# The search of a field on some rows, beside their plain columns.
field_search <- function(term, rows, count = NULL) {
  field <- link_field(term$basis, term_input(term, rows), rows$weights, count)
  search_beside(list(term = term, field = field), rows, plain_columns(rows))
}

# A search beside some unpenalised columns.
search_beside <- function(search, rows, columns) {
  field <- search$field
  units <- new_source(response_survey(rows), rows)
  values <- cbind(columns, cpp_standardise(rows$y, units$shift, units$scale))
  values <- reflect_sites(values * (field$root %||% 1), field)
  within <- if (has_tied_sites(field)) triangle(values[-field$first, , drop = FALSE])
  tied <- if (!is.null(within)) {
    last <- ncol(within)
    # A column that is constant at each site leaves only rounding error there.
    varying <- which(colSums(within^2)[-last] > .Machine$double.eps * colSums(values^2)[-last])
    found <- stats::.lm.fit(within[, varying, drop = FALSE], within[, last])
    list(
      squares = sum(found$residuals^2) + units$rounding / 2,
      df = rows$n - length(field$first) - found$rank,
      toll = summarise_ties(tabulate_ties(rows, units), rows$n, 1)$toll %||% Inf
    )
  }
  list(
    term = search$term, field = field, n = rows$n, rounding = units$rounding,
    means = values[field$first, , drop = FALSE] * sqrt(field$nuggets),
    within = within, tied = tied,
    penalty = double(ncol(columns)), open = FALSE, log_det = 0
  )
}

# The map from field_inputs() to the widths of one scale.
scale_map <- function(values) {
  inputs <- max(length(values) - 2, 1)
  map <- diag(exp(-values[1 + seq_len(inputs)]), inputs)
  if (inputs > 1) map[[2, 1]] <- values[[length(values)]] * map[[1, 1]]
  map
}

# The matrix that takes a point's values to all the settings of each of its scales.
scale_ties <- function(point) {
  further <- length(point$kernels) - 1
  size <- length(point$values) - 2 * further
  widths <- 1 + seq_len(max(size - 2, 1))
  shape <- diag(rep(0:1, c(1, size - 1)))
  shape[widths, widths] <- shape[widths, widths] - 1 / length(widths)
  own <- cbind(seq_len(size) == 1, seq_len(size) %in% widths)
  rbind(
    diag(1, size, length(point$values)),
    cbind(kronecker(rep(1, further), shape), kronecker(diag(further), own))
  )
}

# The settings of a point, with a column for each scale.
scale_values <- function(point) {
  matrix(scale_ties(point) %*% point$values, ncol = length(point$kernels))
}

# The scales of a point, as the core takes them.
search_scales <- function(search, point) {
  Map(values = asplit(scale_values(point), 2), kernel = point$kernels, function(values, kernel) {
    list(
      map = solve(search$term$basis$metric, scale_map(values), tol = 0),
      variance = exp(values[[1]]), shape = basis_shapes[[kernel]]
    )
  })
}

# The negative log marginal likelihood of a point. Returns the point with its `score`, and what
# field_slopes() needs.
score_field <- function(search, point) {
  tick(paste("searching", search$term$label))
  field <- with_scales(search$field, search_scales(search, point))
  white <- triangle(rbind(whiten_sites(search$means, field), search$within))
  last <- ncol(white)
  # A chosen penalty keeps its prior variance in step with the innovations, not with the noise.
  penalty <- search$penalty * exp(search$open * (search$log_det - field$log_det / search$n))
  solved <- solve_primal(list(x = white[, -last, drop = FALSE], penalty = penalty), white[, last])
  noise <- profile_noise(search, solved$minimum + search$rounding, search$n - solved$unpenalised)
  c(point[c("kernels", "values", "open")], list(
    score = noise$score + (solved$log_det + field$log_det) / 2, penalty = penalty, solved = solved,
    df = noise$df, variance = noise$variance, log_det = field$log_det
  ))
}

# The `variance` of the noise, its `df`, and its part of the `score`.
profile_noise <- function(search, squares, df) {
  part <- function(squares, df) {
    list(variance = squares / df, df = df, score = df * log(squares / df) / 2)
  }
  pooled <- part(squares, max(df, 1))
  tied <- search$tied
  if (is.null(tied) || min(tied$df, df - tied$df) < 1 || tied$squares * df >= squares * tied$df) {
    return(pooled)
  }
  apart <- part(squares - tied$squares, df - tied$df)
  apart$score <- apart$score + part(tied$squares, tied$df)$score + tied$toll
  if (apart$score < pooled$score) apart else pooled
}

# The slopes of a point's score in all its values. Returns the `gradient`; Fisher's `information`,
# with sigma left open; and how many natural `units` each value has.
field_slopes <- function(search, point) {
  solved <- point$solved
  field <- search$field
  field$scales <- search_scales(search, point)
  turn <- cbind(c(-solved$coefficients, 1) / sqrt(point$variance), rbind(solved$root, 0))
  found <- cpp_field_slopes(field, field$neighbours, cpp_multiply(search$means, turn))
  own <- which(search$open & point$penalty > 0)
  pull <- sum(point$penalty[own] * rowSums(turn^2)[own] - 1) / search$n
  information <- found$information - tcrossprod(found$determinant) / (2 * point$df)
  # The core's shear is in widths.
  values <- scale_values(point)
  units <- 1 + 0 * values
  if (nrow(units) > 2) units[nrow(units), ] <- exp(values[3, ] - values[2, ])
  ties <- c(units) * scale_ties(point)
  list(
    gradient = c(crossprod(ties, found$squares + (1 - pull) * found$determinant / 2)),
    information = crossprod(ties, information %*% ties),
    units = replace(1 + 0 * point$values, seq_len(nrow(units)), units[, 1])
  )
}

# A process with a point's settings, and its `lambda`.
with_field_settings <- function(term, point) {
  values <- scale_values(point)
  settings <- list()
  for (s in if ("width" %in% term$chosen) seq_len(ncol(values))) {
    own <- scale_settings(term$basis, scale_map(values[, s]))
    if (s > 1) own <- c(own["width"], kernel = point$kernels[[s]], lambda = exp(-values[[1, s]]))
    settings[paste0(scale_prefixes[[s]], names(own))] <- own
  }
  term[c("tunes", "chosen")] <- lapply(term[c("tunes", "chosen")], union, names(settings))
  list(term = with_settings(term, settings), lambda = exp(-values[[1, 1]]))
}
