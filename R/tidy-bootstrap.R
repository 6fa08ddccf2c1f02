# The bootstrap of sandwich. The help page is in tidy-robust.R.

#' @exportS3Method sandwich::vcovBS
vcovBS.basisreg <- function(x, cluster = NULL, R = 250, # nolint: object_name_linter.
                            type = "xy", ...) {
  check_dots(...)
  check_choice(type, "xy")
  check_numbers(R, "R", "a count of 2 or more", function(x) length(x) == 1 && x >= 2)
  fit <- with_training(open_robust(x), "vcovBS()")
  check_independent(fit, "vcovBS")
  unlike_glm <- has_link(fit) &&
    (!is.null(fit$blueprints$sigma) || isFALSE(link_family(fit$noise)$glm))
  if (fit$control$noise != "gaussian" || unlike_glm) {
    fail("family", "{.fn vcovBS} cannot refit this model of the noise.", i = "Use {.fn vcovHC}.")
  }
  cluster <- row_clusters(fit, cluster %||% seq_len(fit$frame$n))
  if (ncol(cluster) > 1) {
    fail("argument", "{.arg cluster} must be one variable.", i = "For more, use {.fn vcovCL}.")
  }
  cluster <- factor(cluster[[1]])
  refit <- held_refitter(fit)
  changes <- do.call(rbind, lapply(seq_len(R), function(draw) {
    refit(tabulate(sample.int(nlevels(cluster), replace = TRUE), nlevels(cluster))[cluster])
  }))
  stats::cov(changes, use = "pairwise.complete.obs")
}

# A function that gives the change in a fit's coefficients when each row counts some number of
# times. It holds the basis, the penalty and any shape, and stops as glm() does.
held_refitter <- function(fit) {
  linked <- has_link(fit)
  rows <- mold(fit$blueprints$mean, fit$frame, response = TRUE)
  family <- stats::family(fit)
  y <- if (linked) rows$observed else response_column(training_rows(fit), 1)
  weights <- (if (linked) rows$weights else working_weights(fit)) %||% 1
  predictor <- predict_curve(fit, training_rows(fit), 1, FALSE)$mean
  inverse <- sandwich::bread(fit) / fit$frame$n / if (linked) fit$noise$dispersion else 1
  units <- sqrt(diag(inverse))
  inverse <- stats::cov2cor(inverse)
  x <- sweep(stats::model.matrix(fit)[, !fit$model$best[[1]]$aliased, drop = FALSE], 2, units, "*")
  slopes <- function(change, counts) {
    eta <- predictor + c(x %*% change)
    ratio <- counts * weights * family$mu.eta(eta) / family$variance(family$linkinv(eta))
    list(
      score = crossprod(x, ratio * (y - family$linkinv(eta))),
      information = crossprod(x, ratio * family$mu.eta(eta) * x)
    )
  }
  # The penalty's slope at the fit equals the score. Both are multiplied through by the inverse.
  score <- slopes(0 * units, 1)$score
  penalty <- diag(ncol(x)) - inverse %*% crossprod(x, (working_weights(fit) %||% 1) * x)
  control <- stats::glm.control()
  function(counts) {
    change <- 0 * units
    for (iteration in seq_len(if (linked) control$maxit else 1)) {
      at <- slopes(change, counts)
      if (!all(is.finite(at$information))) {
        return(NA * units)
      }
      wanted <- inverse %*% (at$score - score) - penalty %*% change
      step <- c(qr.coef(qr(inverse %*% at$information + penalty), wanted))
      known <- replace(step, is.na(step), 0)
      change <- change + known
      if (sum(known * (at$information %*% known)) < control$epsilon) break
    }
    replace(change * units, is.na(step), NA)
  }
}
