# The uncertainty of weights that a term trained, by Laplace's approximation (MacKay, Neural
# Computation 4, 1992). The term is linearised in them: it gains a column for a step in each, whose
# coefficient is 0 at the fit. A posterior's `linearised` holds two such extensions:
#   steps   for degrees of freedom and leverages
#   spare   for intervals and draws. It also has columns for what a larger term could fit.
# Each has the `fields` of the posterior that differ, the `place` of its coefficients among theirs,
# and the `shift` that a fit of all the columns would give those.

# A posterior that has them, and counts the trained weights in its degrees of freedom and sigma.
linearise_posterior <- function(posterior, r, source) {
  trained <- which(vapply(posterior$terms, is_trained, NA))
  if (length(trained) == 0) {
    return(posterior)
  }
  # A sparse prior, or integration, leaves coefficients that no solve gives. Shifts leave that out.
  lambda <- matrix(posterior$lambda, length(posterior$terms), r)
  solved <- solve_model(source, posterior$terms, lambda, r)[[1]]$coefficients
  posterior$linearised <- lapply(c(steps = FALSE, spare = TRUE), function(spare) {
    extension <- extend_posterior(posterior, r, source, trained, spare)
    extension$shift[extension$place] <- extension$shift[extension$place] - solved
    extension
  })
  # What other terms lose to the steps is set against these, so that only trained terms change.
  change <- posterior$linearised$steps$edf - posterior$edf
  gains <- pmax(change[trained + 1], .Machine$double.eps)
  gains <- max(sum(change), 0) * gains / sum(gains)
  posterior$edf[trained + 1] <- posterior$edf[trained + 1] + gains
  with_rss(posterior, (sqrt(posterior$rss) / source$scale[[r]])^2, source, r)
}

# One extension of a posterior.
extend_posterior <- function(posterior, r, source, trained, spare) {
  terms <- posterior$terms
  lambda <- matrix(posterior$lambda, length(terms), r)
  place <- seq_along(posterior$owner)
  weight <- source$weight / source$n
  for (t in trained) {
    output <- curve_coefficients(posterior, t)
    basis <- phi_linearise(terms[[t]]$basis, output, lambda[[t]], r, weight, spare)
    terms[[t]] <- with_basis(replace(terms[[t]], "unpenalised", FALSE), basis)
    lambda[t, ] <- 1
    curves_before <- (posterior$owner > t) * ncol(output)
    curves_before[posterior$owner == t] <- col(output) - 1
    place <- place + (terms[[t]]$size - nrow(output)) * curves_before
  }
  whole <- solve_model(source, terms, lambda, r)[[1]]
  for (t in trained) whole <- share_steps(whole, t, curve_coefficients(posterior, t))
  # The factor of a kernel matrix is large, and seldom differs.
  if (identical(whole$dual$terms, posterior$dual$terms)) {
    whole$dual <- whole$dual[c("whitened", "complement")]
  }
  changed <- c("terms", "lambda", "owner", "penalty", "aliased", "primal", "root", "sparse", "dual")
  list(
    fields = stats::setNames(whole[changed], changed), place = place, edf = whole$edf,
    shift = whole$coefficients, design = whole$field$design, carried = whole$field$average$carried
  )
}

# A term's coefficients, with a column for each level.
curve_coefficients <- function(posterior, t) {
  matrix(posterior$coefficients[posterior$owner == t], posterior$terms[[t]]$size)
}

# The levels of `by` have their own columns but share the trained weights. So the posterior is
# conditioned on each step being, across levels, a multiple of the `output` weights of its unit.
share_steps <- function(posterior, t, output) {
  if (ncol(output) == 1) {
    return(posterior)
  }
  posterior <- dense_posterior(posterior)
  primal <- posterior$primal
  units <- nrow(output)
  count <- posterior$terms[[t]]$traits$weights
  steps <- matrix(which(posterior$owner[primal] == t), ncol = ncol(output))[units + 1:count, ]
  values <- cbind(posterior$coefficients[primal], posterior$root)
  apart <- do.call(cbind, lapply(seq_len(count), function(j) {
    across <- qr.Q(qr(output[ceiling(j * units / count), ]), complete = TRUE)[, -1, drop = FALSE]
    cpp_multiply(values[steps[j, ], ], across, TRUE)
  }))
  found <- qr(apart[-1, ], LAPACK = TRUE)
  turned <- t(qr.qty(found, t(posterior$root)))
  held <- seq_len(ncol(apart))
  excess <- backsolve(qr.R(found), apart[1, found$pivot], transpose = TRUE)
  posterior$coefficients[primal] <- values[, 1] - cpp_multiply(turned[, held], excess)
  lost <- length(held) - sum(posterior$penalty[primal] * turned[, held]^2)
  posterior$edf[[t + 1]] <- posterior$edf[[t + 1]] - lost
  posterior$root <- turned[, -held, drop = FALSE]
  dual <- posterior$dual
  if (!is.null(dual)) {
    complement <- cpp_dual_complement(dual$lower, cpp_multiply(dual$whitened, posterior$root))
    posterior$dual$complement <- complement
    posterior$edf[[t + 1]] <- posterior$edf[[t + 1]] + lost - sum(complement - dual$complement)
  }
  posterior
}

# A posterior with the columns of one of its extensions, if it has any. Its mean is the same.
extended_posterior <- function(posterior, which) {
  extension <- posterior[["linearised"]][[which]]
  if (is.null(extension)) {
    return(posterior)
  }
  fields <- extension$fields
  fields$coefficients <- replace(0 * fields$owner, extension$place, posterior$coefficients)
  if (!is.null(fields$dual)) {
    own <- without(names(fields$dual), "residual")
    fields$dual <- replace(posterior$dual, own, fields$dual[own])
  }
  if (!is.null(posterior$field)) {
    posterior$field$design <- extension$design
    posterior$field$average$carried <- extension$carried
  }
  posterior[c("linearised", "held", "memo")] <- NULL
  for (name in names(fields)) posterior[[name]] <- fields[[name]]
  posterior
}

# A model as the intervals of one response take it. The shift adds to their expected squared error,
# in place of an allowance for the lambda of a trained term.
linearised_model <- function(model, r) {
  best <- model$best[[r]]
  extension <- best[["linearised"]]$spare
  if (is.null(extension)) {
    return(model)
  }
  model$best[[r]] <- extended_posterior(best, "spare")
  model$open_lambda[vapply(model$terms, is_trained, NA)] <- FALSE
  known <- model$uncertainty[[r]]$shifts
  shifts <- matrix(0, length(extension$shift), length(known) / length(best$primal))
  if (length(known) > 0) shifts[extension$place[best$primal], ] <- known
  if (isTRUE(best$sigma > 0)) shifts <- cbind(shifts, extension$shift)
  model$uncertainty[[r]]$shifts <- shifts[extension$fields$primal, , drop = FALSE]
  model
}
