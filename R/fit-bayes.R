# select = "bayes": models on a grid in log width and log lambda, weighted by their marginal
# likelihood. The prior is flat in those logs, from the narrowest width that the search scans to
# four times the input's range, and over the lambdas between interpolation and no effect.

#' Refuse a formula that cannot be averaged over
#' @param terms (list) Learned terms.
#' @noRd
check_averaging <- function(terms) {
  remedy <- "Use {.code select = \"reml\"}."
  if (length(terms) != 1) {
    fail(
      "select", "{.code select = \"bayes\"} needs one {.code phi_*()} term, not {length(terms)}.",
      i = remedy
    )
  }
  term <- terms[[1]]
  if (inherits(term, "phi_net") || ("width" %in% term$chosen && length(term$varying) > 1)) {
    fail(
      "select",
      "{.code select = \"bayes\"} needs a term of one width, which {.code {term$label}} is not.",
      i = remedy
    )
  }
  if (term$unpenalised) fail("select", "{.code select = \"bayes\"} needs a positive {.arg lambda}.")
}

#' The mixture of posteriors for each response
#' @param source (list) A source.
#' @param model (list) The best model.
#' @param control (list) From `fit_control()`.
#' @noRd
average_models <- function(source, model, control) {
  if (inherits(model$terms[[1]], "phi_empty")) {
    return(NULL)
  }
  shapes <- likely_shapes(source, model, control)
  lapply(seq_along(model$best), function(r) {
    least <- min(vapply(shapes, function(shape) min(shape$grid[[r]]$score), 0))
    mixture <- unlist(recursive = FALSE, lapply(shapes, function(shape) {
      weight <- exp(least - shape$grid[[r]]$score)
      likely <- which(weight > 1e-3)
      parts <- lapply(likely, function(i) {
        tick("averaging over settings")
        lambda <- matrix(shape$grid[[r]]$lambda[[i]], 1, r)
        c(solve_model(source, list(shape$term), lambda, r)[[1]], list(weight = weight[[i]]))
      })
      merges <- length(parts) > 1 && is.null(parts[[1]]$dual)
      if (merges) list(collapse_mixture(parts, source$scale[[r]])) else parts
    }))
    total <- sum(vapply(mixture, `[[`, 0, "weight"))
    lapply(mixture, function(part) replace(part, "weight", part$weight / total))
  })
}

#' Shapes of the term that may carry weight, each with its scores on a grid of lambdas
#' @inheritParams average_models
#' @noRd
likely_shapes <- function(source, model, control) {
  best <- model$terms[[1]]
  scored <- function(term) weigh_shape(term, source, model$lambda, control$lambda)
  if (!is_open(best) || identical(best$chosen, "kernel")) {
    return(list(scored(best)))
  }
  if (!"width" %in% best$chosen) {
    return(lapply(candidate_values(best), function(value) {
      scored(replace(best, best$chosen, list(value)))
    }))
  }
  resolution <- search_resolution(model$terms, best, source$n, control)
  narrowest <- min(covering_width(best$spacing[[1]], resolution), best$width / 2)
  widest <- max(4 * best$span, best$width)
  shapes <- list(scored(with_width(best, best$width, compact = TRUE)))
  for (end in log(c(narrowest, widest) / best$width)) {
    for (width in best$width * exp(sign(end) * 0.2 * seq_len(abs(end) %/% 0.2))) {
      shape <- scored(with_width(best, width, compact = TRUE))
      shapes <- c(shapes, list(shape))
      if (all(shape$least > shapes[[1]]$least + 15)) break
    }
  }
  shapes
}

#' The scores of one shape on a grid of lambdas, for each response
#' @param term (`phi`) With all its settings.
#' @param source (list) A source.
#' @param best (double matrix) The lambdas of the best model.
#' @param given (number) The user's lambda, or `NA`.
#' @noRd
weigh_shape <- function(term, source, best, given) {
  # A finite basis lets the posteriors of one width merge.
  if (is_exact_gp(term)) term <- gp_truncate(term, term_input(term, source$rows), source$n)
  problem <- source$reduce(list(term))
  group <- factor_rest(problem, best, 1, "reml")[[1]]
  curve <- lambda_curve(group, problem$z[[1]], list(term), 1, source, "reml")
  grid <- lapply(seq_along(best), function(r) {
    lambda <- best[[r]] * exp(0.6 * -100:100)
    ends <- range(curve$range[[1]], 1e-7 * curve$range[[2]], best[[r]])
    lambda <- if (is.na(given)) lambda[lambda >= ends[[1]] & lambda <= ends[[2]]] else given
    list(lambda = lambda, score = curve$score(lambda, r))
  })
  list(term = term, grid = grid, least = vapply(grid, function(part) min(part$score), 0))
}

#' One posterior with the mean and covariance of several that share a basis
#' @param parts (list) Posteriors with weights.
#' @param scale (number) The scale of the response, which becomes the result's sigma.
#' @noRd
collapse_mixture <- function(parts, scale) {
  weights <- vapply(parts, `[[`, 0, "weight")
  shares <- weights / sum(weights)
  mean <- mix(lapply(parts, function(part) list(mean = part$coefficients)), shares)$mean
  spread <- do.call(rbind, Map(function(part, share) {
    sqrt(share) / scale * rbind(t(part$root) * part$sigma, part$coefficients - mean)
  }, parts, shares))
  prior <- sum(shares * vapply(parts, function(part) (part$sigma / scale)^2 / part$lambda, 0))
  root <- t(triangle(spread))
  replace(
    parts[[which.max(weights)]], c("coefficients", "root", "sigma", "lambda", "weight"),
    list(mean, root, scale, 1 / prior, sum(weights))
  )
}
