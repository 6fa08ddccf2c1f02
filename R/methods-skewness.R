# From the mode of a posterior to its mean. Under a family the likelihood is skewed, so normal
# errors about the mode give means that are too high: for counts, by half a count for each degree
# of freedom. The first-order correction is one Newton step on the score, once that is averaged over
# the error of each training row's predictor.

# Past this standard error, a factor of 50 to either side under a log link, a predictor is as good
# as unknown. An expansion in its variance means nothing there, and nor does the mean of its exp().
unknown_error <- 2

# The posteriors of one response, as from components(), each centred on its mean. A fit from chunks
# lacks the rows for that, and classes have no one predictor to move.
centred_components <- function(fit, r) {
  mixture <- components(fit$model, r, TRUE)
  best <- fit$model$best[[r]]
  if (!has_link(fit) || has_classes(fit$noise) || !is.null(fit$chunks %||% best$field)) {
    return(mixture)
  }
  rows <- weighted_rows(training_rows(fit))
  held <- components(fit$model, r)
  errors <- lapply(list(held, mixture), function(mixture) evaluate_model(mixture, rows, TRUE)$se)
  scores <- averaged_scores(fit, rows, errors[[1]], errors[[2]])
  integrated <- integrated_terms(best$terms, fit$control)
  Map(function(widened, plain) {
    step <- newton_step(plain, rows, scores, integrated)
    plain$coefficients <- plain$coefficients + step$coefficients
    widened$coefficients <- extended_posterior(plain, "spare")$coefficients
    if (!is.null(widened$dual)) widened$dual$residual <- widened$dual$residual + step$residual
    widened
  }, mixture, held)
}

# Each row's score at the `mode`, and the `change` in its average under standard errors `se`. What
# the `widened` ones add is doubt about the settings, which is to leave the rows' means as they are.
averaged_scores <- function(fit, rows, se, widened) {
  at <- rows$at
  family <- link_family(fit$noise, rows$spread)
  score <- function(step) {
    if (is_joint(fit$noise)) {
      at$predictors[, 1] <- at$eta + step
      return(expand_rows(rows, fit$noise, at$predictors)$scores[, 1])
    }
    eta <- at$eta + step
    at$weights * family$score(at$observed, family$linkinv(eta)) * family$mu.eta(eta)
  }
  size <- predictor_size(at$eta, fit$noise)
  step <- sqrt(predictor_step) * size
  mode <- score(0)
  bend <- suppressWarnings(score(step) + score(-step) - 2 * mode) / step^2
  rise <- suppressWarnings(log(family$mu.eta(at$eta + step) / family$mu.eta(at$eta - step)))
  variance <- function(se) pmin(se, unknown_error * size)^2
  added <- variance(widened) - variance(se)
  change <- (bend * variance(se) - at$weights * at$working * rise / (2 * step) * added) / 2
  cbind(mode = mode, change = ifelse(is.finite(change), change, 0))
}

# The step that those give a posterior's `coefficients`, and the `residual` of any dual terms.
newton_step <- function(posterior, rows, scores, integrated) {
  if (!is.null(posterior$dual)) {
    return(dual_step(posterior, scores[, 2]))
  }
  sums <- transposed_design(posterior, rows, scores)
  # Where effects were integrated out, the other coefficients have gone part of the way already.
  free <- !integrated & !with_trait(posterior$terms, "constrained") &
    !vapply(posterior$terms, is_grouped, NA) & term_predictors(posterior$terms) == 0
  left <- any(integrated) & c(TRUE, free)[posterior$owner + 1]
  gradient <- sums[, 2] + left * (sums[, 1] - posterior$penalty * posterior$coefficients)
  list(coefficients = c(covariance_times(posterior, seq_along(gradient), cbind(gradient))))
}

# The same beside a kernel matrix, where the `change` in the scores acts as one in the responses.
dual_step <- function(posterior, change) {
  dual <- posterior$dual
  response <- change / sqrt(dual$rows$weights %||% 1)
  white <- forwardsolve(dual$lower, response)
  primal <- covariance_times(posterior, TRUE, cpp_multiply(dual$whitened, white, TRUE))
  white <- white - cpp_multiply(dual$whitened, primal)
  residual <- c(forwardsolve(dual$lower, white, transpose = TRUE))
  step <- replace(0 * posterior$coefficients, posterior$primal, primal)
  for (t in which(dual$terms)) {
    step[posterior$owner == t] <-
      term_cross(posterior$terms[[t]], dual$rows, weigh_back(residual, dual$rows)) /
      posterior$lambda[[t]]
  }
  list(coefficients = step, residual = residual)
}

# The transpose of a posterior's columns at some rows, times a matrix.
transposed_design <- function(posterior, rows, x) {
  rows$place <- seq_len(rows$n)
  Reduce(`+`, map_blocks(rows, 4 * feature_count(posterior), function(block) {
    features <- posterior_features(posterior, block, FALSE)
    own <- x[block$place, , drop = FALSE]
    sums <- matrix(0, length(posterior$owner), ncol(x))
    sums[features$shared %||% TRUE, ] <- cpp_multiply(features$design, own, TRUE)
    used <- which(features$index > 0)
    if (length(used) > 0) {
      products <- features$local[used] * own[row(features$index)[used], , drop = FALSE]
      sums <- sums + t(level_sums(products, features$index[used], nrow(sums)))
    }
    sums
  }))
}
