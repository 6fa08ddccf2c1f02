# The note in a summary on serial noise that a fit could not take by itself.

# The note for a fit, or `NULL` if it needs none.
serial_note <- function(fit, r) {
  declined <- isFALSE(fit$control$seek_serial) && fit$control$noise == "gaussian"
  if (!is.null(c(fit$chunks, fit$model$rho)) || has_link(fit) || declined) {
    return(NULL)
  }
  series <- noisy_series(fit, r, function(...) length(responses(fit)) > 1 || !takes_serial(...))
  if (!is.null(series)) {
    paste0(
      "Note: serially correlated noise (rho ", signif(series$rho, 2), ") explains the data better ",
      "than a wiggly curve. Add correlation = ~ ", series$label, "."
    )
  }
}
