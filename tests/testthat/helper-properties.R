# Random models and data, and the properties that every fit must have. tools/properties.R runs many.

random_case <- function(seed) {
  withr::local_seed(seed)
  pick <- function(...) sample(list(...), 1)[[1]]
  n <- pick(12, 25, 60, 150, 400)
  input <- function() pick(runif(n), rnorm(n), rexp(n)^2, sample(rep_len(0:7, n)) / 7)
  d <- data.frame(x = input(), z = input(), v = rnorm(n), g = sample(rep_len(c("a", "b"), n)))
  d$y <- sin(3 * rank(d$x) / n) + 0.2 * d$v + rnorm(n, 0, pick(0.02, 0.3, 3))
  d$w <- pick(1, rexp(n) + 0.01, c(0, rep(1:2, n)[2:n]))
  # Widths are multiples of `unit`, so that the same formula serves rescaled inputs.
  random_term <- function(x) {
    width <- bquote(unit * .(diff(range(d[[x]])) * exp(runif(1, -2.5, 1))))
    x <- as.name(x)
    pick(
      bquote(phi_gauss(.(x), width = .(width))), bquote(phi_sigmoid(.(x), width = .(width))),
      bquote(phi_gauss(.(x), width = .(width), by = g)), bquote(phi_linear(.(x), v)),
      bquote(phi_gauss(.(x), v, width = c(.(width), 1.3))), bquote(phi_poly(.(x), .(pick(1, 3)))),
      bquote(phi_fourier(.(x), 5 * .(width), 2)),
      bquote(phi_gp(.(x), width = .(width), kernel = .(pick("gaussian", "matern32"))))
    )
  }
  terms <- c(lapply(pick("x", c("x", "z")), random_term), pick(NULL, quote(v), quote(g + v)))
  model <- call("~", quote(y), Reduce(function(a, b) call("+", a, b), terms))
  list(
    data = d, model = model, lambda = pick(NULL, 10^runif(1, -3, 2), 10^runif(1, -3, 2)),
    select = pick("reml", "gcv", "loo"), order = sample(n), some = sample(n, pick(1, 5)),
    unit = 10^runif(1, -6, 6), shift = rnorm(1, 0, 100), y_unit = 10^runif(1, -6, 6)
  )
}

# The same data and changes, with splines and random effects.
random_sparse_case <- function(seed) {
  case <- random_case(seed)
  withr::local_seed(seed)
  case$data$id <- sample(rep_len(1:5, nrow(case$data)))
  case$model <- sample(expression(
    y ~ phi_smooth(x), y ~ v + phi_smooth(x) + phi_smooth(z), y ~ g + phi_smooth(x, by = g),
    y ~ phi_smooth(x, by = v), y ~ phi_smooth(x) + phi_random(id, v),
    y ~ v + phi_random(id) + phi_random(g)
  ), 1)[[1]]
  case$lambda <- 10^runif(1, -3, 2)
  case
}

# The error in each property of one case, over its condition number. All should be rounding errors.
#
# Sigma divides by the residual degrees of freedom, which are n less a sum of leverages. Where less
# than 1 is left, that subtraction magnifies their rounding by its inverse.
property_errors <- function(case) {
  d <- case$data
  model <- function(unit = 1) eval(case$model, list2env(list(unit = unit)))
  refit <- function(data, unit = 1, lambda = tuned) {
    suppressWarnings(
      basisreg(model(unit), data, weights = data$w, lambda = lambda, select = case$select),
      "basisreg_warning_gap"
    )
  }
  band <- function(fit, data = d) {
    predicted <- suppressWarnings(
      predict(fit, data, se.fit = TRUE), paste0("basisreg_warning_", c("extrapolation", "gap"))
    )
    stopifnot(is.finite(predicted$fit), is.finite(predicted$se.fit), predicted$se.fit >= 0)
    cbind(predicted$fit, predicted$se.fit)
  }
  fit <- suppressWarnings(refit(d, lambda = case$lambda), "basisreg_warning_erratic")
  tuned <- pmax(c(fit$model$lambda), 1e-3)
  fit <- refit(d)
  expected <- band(fit)
  moved <- d
  moved[c("x", "z")] <- (d[c("x", "z")] + case$shift) * case$unit
  moved$y <- (d$y + case$shift) * case$y_unit
  back <- band(refit(moved, case$unit), moved) / case$y_unit - cbind(rep(case$shift, nrow(d)), 0)
  used <- all.names(case$model)
  min(df.residual(fit), 1) * c(
    order = worst_error(band(refit(d[case$order, ])), expected),
    units = worst_error(back, expected),
    rows = max(abs(band(fit, d[case$some, ])[, 1] - fitted(fit)[case$some])) / max(abs(d$y)),
    if (!"phi_gp" %in% used) {
      c(
        one_pass = worst_error(band(on_path("one-pass", refit(d))), expected),
        dual = worst_error(band(on_path("dual", refit(d))), expected)
      )
    },
    chunks = if (!any(c("phi_gp", "phi_poly") %in% used)) {
      chunks <- split(d, cut(rank(d$x), 3))
      worst_error(band(basisreg_chunks(model(), chunks, weights = w, lambda = tuned)), expected)
    }
  )
}
