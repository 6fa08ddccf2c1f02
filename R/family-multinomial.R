# Classes with no order. Each but the first has a predictor, with its own copy of every term.
distribution_multinomial <- function(noise) {
  chances <- function(mu) {
    eta <- cbind(0, mu, noise[["spread"]], deparse.level = 0)
    odds <- exp(eta - eta[cbind(seq_along(mu), max.col(eta, "first"))])
    odds / rowSums(odds)
  }
  c(class_parts(noise, chances), list(
    native = "multinomial", copied = TRUE, prefix = paste0(noise$levels[2], ": "),
    further = noise$levels[-(1:2)], further_start = function(totals) 0 * totals[-(1:2)]
  ))
}
