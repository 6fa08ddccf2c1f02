# What the families of classes share. A response is its class's number from 0, and `mu` is the first
# predictor itself. They have `chances(mu)`, with a column for each class. See family-link.R.
class_parts <- function(noise, chances) {
  places <- function(y) cbind(seq_along(y), y + 1)
  cumulative <- function(mu) {
    p <- chances(mu)
    p %*% upper.tri(diag(ncol(p)), diag = TRUE)
  }
  list(
    joint = TRUE, classes = TRUE, glm = FALSE, dispersion = 1, weighted = FALSE, scale = "logit",
    linkinv = identity, linkfun = identity, mu.eta = function(eta) 1 + 0 * eta,
    # A binary row tells at most a quarter of a unit about its log odds.
    variance = function(mu) 4 + 0 * mu,
    allows = function(y) y >= 0, guess = function(y, weights, mean) 0 * y,
    step = function(weights) 1, best = function(y, weights) 0,
    totals = function(y, weights) {
      c(level_sums(cbind(weights + 0 * y), y + 1, length(noise$levels)))
    },
    null_deviance = function(totals) -2 * sum(totals * log(totals / sum(totals)), na.rm = TRUE),
    outcome = function(mu, weights) `colnames<-`(chances(mu), noise$levels),
    log_density = function(y, mu, weights, dispersion) log(chances(mu)[places(y)]),
    cdf = function(y, mu, weights, dispersion) cbind(0, cumulative(mu))[places(y + 1)],
    draw = function(mu, weights, dispersion) {
      pmin(rowSums(cumulative(mu) < stats::runif(length(mu))), length(noise$levels) - 1)
    }
  )
}

# The classes of a response that are `present`, in their order.
class_levels <- function(value, present, name, family) {
  ranked <- is.ordered(value) || !is_categorical(value) || length(unique(value)) == 2
  if (family$family == "ordinal" && is.null(family$levels) && !ranked) {
    fail(
      "type", "The classes of {.var {name}} have no order.",
      i = "Give them one with {.code ordered({name}, levels = ...)}, or use {.val multinomial}."
    )
  }
  if (length(present) < 2 || NCOL(value) > 1) {
    fail("value", "{.var {name}} must be one variable with at least two classes.")
  }
  check_limit(length(present), "classes", "The response has %s classes", "Merge some of them.")
  if (is.numeric(value)) present[order(as.double(present))] else present
}
