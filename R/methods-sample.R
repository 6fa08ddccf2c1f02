#' Draw curves or new responses
#'
#' `sample_curves()` draws the regression function, without noise, jointly at all rows. It holds
#' sigma at its estimate. `simulate()` draws new responses from the fitted model, including new
#' random effects and any latent series. Both use R's random numbers.
#'
#' Time and memory are proportional to the number of rows, so the rows can be a large grid. Draws
#' are exact, except for a [phi_gp()] term at more than 1,000 distinct points. There they use
#' Vecchia's approximation, and their standard deviations are within about 1% with one or two
#' inputs, but can be 10% off at single rows with five inputs.
#'
#' With a `family`, [predict()] gives the posterior mode, whereas the draws are centred on a
#' first-order approximation to the posterior mean. For counts, this mean is slightly lower on the
#' scale of the link. For a sum over the rows, use [predict_total()].
#'
#' @param fit,object (`basisreg`) A fit.
#' @param newdata (data frame, list or `NULL`) The rows. `NULL` gives the training rows.
#' @param n,nsim (whole number) The number of draws.
#' @param prior (flag) Whether to draw the `phi_*()` terms from their prior, in which each
#'   coefficient has variance `sigma^2 / lambda`. Unpenalised terms are then held at their
#'   estimates.
#' @param type (string) With a `family`, whether to draw the mean or the linear predictor.
#' @param exclude (character, numeric or `NULL`) Terms to leave out, named as in
#'   [predict.basisreg()].
#' @param re.form (`NA` or `NULL`) `NULL` keeps the fitted random effects, as in lme4.
#' @param seed (whole number or `NULL`) The seed, as in [simulate()].
#' @param ... Must be empty.
#' @return `sample_curves()` returns a matrix with `n` columns, and `simulate()` a data frame with
#'   `nsim` columns. Several responses give a list of these.
#' @examples
#' fit <- basisreg(y ~ phi_gp(x), lecture_data)
#' grid <- data.frame(x = seq(-0.5, 1.5, by = 0.02))
#' matplot(grid$x, sample_curves(fit, grid, n = 10), type = "l")
#' @export
sample_curves <- function(fit, newdata = NULL, n = 20, prior = FALSE, ..., exclude = NULL,
                          type = c("response", "link")) {
  check_dots(...)
  local_progress("Drawing")
  type <- check_choice(type, c("response", "link"))
  check_count(n %||% NA, "n")
  fit <- open_fit(fit)
  if (is_cox(fit$noise)) {
    fail(
      "family", "A Cox model's curves have no level.", i = "{.fn term_effects} gives their bands."
    )
  }
  if (has_further(fit) && type == "response") {
    fail(
      "argument", "This fit has several predictors.", i = "{.code type = \"link\"} draws the first."
    )
  }
  flat <- fit$model$lambda[!vapply(fit$model$terms, is_plain_part, NA), ] == 0
  if (check_flag(prior) && any(flat)) {
    fail(
      "argument", "With {.code lambda = 0} the prior is flat, and cannot be drawn from.",
      i = "Fit with a positive {.arg lambda}."
    )
  }
  excluded <- match_terms(fit, exclude, "exclude")
  at <- prediction_rows(fit, newdata, excluded = excluded)
  check_matrix_size(at$n, n, "Use fewer rows or draws.")
  list_responses(fit, function(fit, r) {
    mixture <- if (prior) components(fit$model, r) else centred_components(fit, r)
    mixture <- lapply(mixture, without_terms, fit$blueprints$mean, excluded)
    weights <- vapply(mixture, `[[`, 0, "weight")
    picked <- if (length(mixture) == 1) rep(1, n) else sample.int(length(mixture), n, TRUE, weights)
    draws <- matrix(at$rows$offset %||% 0, at$frame$n, n)
    for (k in if (at$frame$n > 0) unique(picked)) {
      own <- picked == k
      draws[, own] <- draws[, own] + draw_curves(mixture[[k]], at$rows, sum(own), prior)
    }
    at$pad(if (type == "link") draws else response_scale(fit, draws))
  })
}

#' @rdname sample_curves
#' @export
simulate.basisreg <- function(object, nsim = 1, seed = NULL, ...,
                              re.form = NA) { # nolint: object_name_linter.
  check_dots(...)
  local_progress("Simulating")
  check_count(nsim %||% NA, "nsim")
  object <- with_training(open_fit(object), "simulate()")
  check_matrix_size(object$frame$n, nsim, "Use a smaller {.arg nsim}.")
  drawn <- excluded_places(object, NULL, re.form)
  if (!exists(".Random.seed", globalenv())) stats::runif(1)
  state <- get(".Random.seed", globalenv())
  if (!is.null(seed)) {
    before <- state
    on.exit(assign(".Random.seed", before, globalenv()), add = TRUE)
    set.seed(seed)
    state <- structure(seed, kind = as.list(RNGkind()))
  }
  list_responses(object, function(object, r) {
    rows <- training_rows(object)
    eta <- by_predictor(object, function(k) {
      own <- drawn[term_predictors(object$model$terms[drawn - count_plain(object)]) == k]
      c(
        predict_curve(object, rows, r, FALSE, drawn, k)$mean +
          draw_groups(object, r, rows, own, nsim)
      )
    })
    tick("means")
    mean <- response_scale(object, eta[, 1])
    tick("responses")
    rows$spread <- further_columns(eta) %||% rows$spread
    draws <- (if (has_link(object)) link_draws else noise_draws)(object, rows, mean, nsim, r)
    places <- matrix(seq_len(rows$n), dimnames = list(object$frame$row_names, NULL))
    table <- as.data.frame(stats::naresid(object$frame$na_action, places))
    columns <- lapply(seq_len(nsim), function(j) {
      tick(paste("column", j))
      values <- draws[table[[1]] + (j - 1) * rows$n]
      if (has_link(object)) as_outcome(values, object, rows) else values
    })
    structure(
      columns,
      names = paste0("sim_", seq_len(nsim)), class = "data.frame",
      row.names = .row_names_info(table, 0L), seed = state
    )
  })
}

# New responses for the training rows, under a model of the noise.
noise_draws <- function(fit, rows, mean, count, r) {
  noise <- noise_at(fit, fit$frame, r)
  draws <- matrix(noise_family(noise$family)$draw(noise, rows$n * count), rows$n)
  if (!is.null(fit$model$rho)) {
    used <- rep_len(rows$weights %||% 1, rows$n) > 0
    serial <- serial_links(fit$frame, fit$model$rho)
    draws[used, ] <- correlate_noise(draws[used, , drop = FALSE], serial)
  }
  mean + noise$sigma / sqrt(rows$weights %||% 1) * draws
}

# The same under a family with a link.
link_draws <- function(fit, rows, mean, count, r) {
  check_distribution(fit, "Simulations")
  weights <- rep_len(rows$trials %||% rows$weights %||% 1, rows$n * count)
  draw <- link_family(fit$noise, rows$spread)$draw
  draw(mean, weights + (weights == 0), fit$noise$dispersion)
}

# Simulated values in the form of the response: a factor, or successes and failures.
as_outcome <- function(values, fit, rows) {
  if (!is.null(fit$noise$levels)) {
    return(as_classes(values, fit))
  }
  if (is.null(rows$trials)) {
    return(values)
  }
  counts <- round(cbind(values, 1 - values) * stats::naresid(fit$frame$na_action, rows$trials))
  `colnames<-`(counts, colnames(fit$frame$columns[[fit$blueprints$mean$response]]))
}
