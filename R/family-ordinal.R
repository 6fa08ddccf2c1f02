# Ordered classes, by cumulative logits. The further predictors are the cut points.
distribution_ordinal <- function(noise) {
  levels <- noise$levels
  chances <- function(mu) {
    below <- cbind(-Inf, noise[["spread"]]) - mu
    above <- cbind(noise[["spread"]], Inf) - mu
    # This product keeps its digits in both tails.
    -expm1(below - above) * stats::plogis(above) * stats::plogis(-below)
  }
  c(class_parts(noise, chances), list(
    native = "ordinal", baseline = TRUE,
    further = paste(levels[-length(levels)], levels[-1], sep = "|"),
    further_start = function(totals) {
      stats::qlogis(cumsum(totals + 1 / 2) / sum(totals + 1 / 2))[-length(totals)]
    }
  ))
}
