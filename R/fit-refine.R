# Refine a least squares solution in double-double arithmetic.
refine_posterior <- function(posterior, source, r) {
  rows <- source$rows
  x <- design_matrix(posterior$terms, rows)
  scale <- source$scale[[r]]
  refined <- cpp_refine(
    x, power_errors(x), as.matrix(rows$y)[, r] / scale, rows$weights %||% rep(1, rows$n),
    posterior$coefficients / scale, posterior$root
  )
  if (!all(is.finite(unlist(refined)))) {
    return(posterior)
  }
  posterior$coefficients <- refined$coefficients * scale
  posterior$root <- refined$root
  with_rss(posterior, refined$rss, source, r)
}

# What rounding took from each column that is a power of an earlier one. Going by the values serves
# `phi_poly()`, `poly(raw = TRUE)` and `I(x^2)` alike.
power_errors <- function(x) {
  errors <- array(0, dim(x))
  open <- rep(TRUE, ncol(x))
  for (base in seq_len(min(ncol(x), 100))) {
    logs <- log(abs(x[, base]))
    telling <- which.max(abs(logs) * is.finite(logs))
    if (!open[[base]] || length(telling) == 0) next
    powers <- log(abs(x[telling, ])) / logs[[telling]]
    whole <- abs(powers - round(powers)) < 1e-9 & round(powers) %in% 2:limits$degree
    for (j in which(open & whole)) {
      error <- cpp_power_error(x[, base], round(powers[[j]]), x[, j])
      if (isTRUE(all(abs(error) <= 1e-15 * abs(x[, j])))) {
        errors[, j] <- error
        open[[j]] <- FALSE
      }
    }
  }
  errors
}
