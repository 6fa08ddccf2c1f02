# On simulated data, beside mgcv: the size and the power of tests, and the coverage of bands.
# BASISREG_CORES sets the number of processes. Each data set has its own seed.

source("bench/common.R")
options(basisreg.threads = 1, mc.cores = as.integer(Sys.getenv("BASISREG_CORES", "2")))

bases <- c(smooth = "phi_smooth", gauss = "phi_gauss", gp = "phi_gp")

#' Fit a model in which `curve()` stands for one kind of term
#' @param formula (formula) The model. `random(g)` stands for random intercepts.
#' @param basis (string) The term's function, or `"s"` for `gam()`.
#' @param data (data frame) The rows.
fit_with <- function(formula, basis, data) {
  names <- list(curve = as.name(basis), random = quote(phi_random))
  if (basis != "s") {
    return(basisreg(eval(do.call(substitute, list(formula, names))), data))
  }
  formula <- sub("random(g)", "s(g, bs = 're')", deparse1(formula), fixed = TRUE)
  mgcv::gam(as.formula(gsub("curve", "s", formula)), data = data, method = "REML")
}

#' 100 rows in 20 groups, with a wave in x1 and noise of standard deviation 0.5
#' @param correlation (number) That of the normal scores of the uniform inputs x1 and x2.
#' @param effect (function) What the rows add to the wave.
draw_pair <- function(correlation, effect = function(d) 0) {
  first <- rnorm(100)
  second <- correlation * first + sqrt(1 - correlation^2) * rnorm(100)
  d <- data.frame(x1 = pnorm(first), x2 = pnorm(second), g = gl(20, 5))
  d$y <- sinpi(2 * d$x1) + effect(d) + rnorm(100, 0, 0.5)
  d
}

#' A function of a basis and data that gives the p value of a model's last term
#' @param formula (formula) The model.
last_term <- function(formula) {
  function(basis, data) {
    fit <- fit_with(formula, basis, data)
    tail(if (basis == "s") c(summary(fit)$s.pv) else test_terms(fit)$p.value, 1)
  }
}

#' The same for `anova()` of a smaller model and the one with two curves
#' @param smaller (formula) That model.
against <- function(smaller) {
  function(basis, data) {
    fits <- lapply(c(smaller, two_curves), fit_with, basis, data)
    p <- anova(fits[[1]], fits[[2]], test = "F")[2, "Pr(>F)"]
    if (is.na(p)) 1 else p
  }
}

two_curves <- y ~ curve(x1) + curve(x2)
grouped <- y ~ curve(x1) + random(g)

#' How often each model's test rejects, in percent
#' @param case (list) The `correlation` and any `effect` of `draw_pair()`, and the `test`.
#' @param count (number) The data sets.
#' @param levels (named numeric) The levels of the test.
rejections <- function(case, count, levels) {
  100 * over_sets(count, function() {
    d <- do.call(draw_pair, case[names(case) != "test"])
    unlist(lapply(c(bases, gam = "s"), function(basis) case$test(basis, d) < levels))
  })
}

nulls <- list(
  independent = list(correlation = 0, test = last_term(two_curves)),
  correlated = list(correlation = 0.8, test = last_term(two_curves)),
  nested = list(correlation = 0.5, test = against(y ~ curve(x1))),
  line = list(correlation = 0.5, effect = function(d) d$x2, test = against(y ~ curve(x1) + x2)),
  random = list(correlation = 0, test = last_term(grouped))
)

#' A case in which x2 has an effect
#' @param shape (function) Takes x2.
#' @inheritParams draw_pair
alternative <- function(shape, correlation = 0) {
  list(correlation = correlation, effect = function(d) shape(d$x2), test = last_term(two_curves))
}

alternatives <- list(
  line = alternative(function(x) 0.4 * x),
  hump = alternative(function(x) 0.5 * sinpi(x)),
  wave = alternative(function(x) 0.3 * sinpi(4 * x)),
  correlated_hump = alternative(function(x) 0.5 * sinpi(x), 0.8),
  random = list(
    correlation = 0, effect = function(d) rnorm(20, 0, 0.25)[d$g], test = last_term(grouped)
  )
)

#' A true curve
#' @param truth (call) In `x`.
#' @param sd (number) The standard deviation of the noise.
#' @param rows (numeric) The sizes of its data sets.
#' @param input (function) Draws x.
true_curve <- function(truth, sd, rows = c(50, 500), input = runif) {
  list(truth = truth, sd = sd, rows = rows, input = input)
}

curves <- list(
  lecture = true_curve(quote(sin(1 + x^2)), 0.03),
  wave = true_curve(quote(sin(4 * pi * x)), 0.3),
  peak = true_curve(quote(x + 2 * exp(-((x - 0.5) / 0.1)^2)), 0.3),
  weak = true_curve(quote(0.3 * sin(4 * x)), 0.5, 80),
  step = true_curve(quote(1 / (1 + exp(-20 * (x - 0.5)))), 0.1),
  logarithm = true_curve(quote(log(x)), 0.3, input = rlnorm)
)

#' What a `gam()` gives for its curve's values or slopes, with the usual simulated band
#' @param fit (`gam`) A fit of one curve.
#' @param grid (data frame) With `x`.
#' @param deriv (whole number) 0 or 1.
gam_effects <- function(fit, grid, deriv) {
  columns <- function(step) predict(fit, grid + step, type = "lpmatrix")[, -1]
  x <- if (deriv == 0) columns(0) else (columns(1e-5) - columns(-1e-5)) / 2e-5
  root <- x %*% mgcv::mroot(fit$Vp[-1, -1])
  se <- sqrt(rowSums(root^2))
  largest <- apply(abs(root %*% matrix(rnorm(1000 * ncol(root)), ncol(root))) / se, 2, max)
  half <- quantile(largest, 0.95) * se
  list(conf.low = x %*% coef(fit)[-1] - half, conf.high = x %*% coef(fit)[-1] + half)
}

#' On one data set, the share of new points at which each model's band holds the curve; and whether
#' its simultaneous bands hold the whole centred curve, and its slope, over the range of the rows
#' @param curve (list) From `true_curve()`.
#' @param n (number) The rows.
band_coverage <- function(curve, n) {
  truth <- function(data, call = curve$truth) eval(call, data)
  d <- data.frame(x = curve$input(n))
  d$y <- truth(d) + rnorm(n, 0, curve$sd)
  new <- data.frame(x = curve$input(200))
  grid <- data.frame(x = seq(min(d$x), max(d$x), length.out = 100))
  targets <- list(truth(grid) - mean(truth(d)), truth(grid, D(curve$truth, "x")))
  fits <- lapply(bases, fit_with, formula = y ~ curve(x), d)
  fits$gam <- mgcv::gam(y ~ s(x, k = 20), data = d, method = "REML")
  unlist(lapply(fits, function(fit) {
    at <- predict(fit, new, se.fit = TRUE)
    whole <- vapply(c(curve = 0, slope = 1), function(deriv) {
      band <- if (inherits(fit, "gam")) {
        gam_effects(fit, grid, deriv)
      } else {
        term_effects(fit, newdata = grid, deriv = deriv, simultaneous = TRUE)
      }
      all(band$conf.low <= targets[[deriv + 1]] & targets[[deriv + 1]] <= band$conf.high)
    }, NA)
    half <- qt(0.975, at$df %||% fit$df.residual) * at$se.fit
    c(points = mean(abs(at$fit - truth(new)) <= half), whole)
  }))
}

run_parts(list(
  bands = function() {
    tabulate_by(curves, function(curve) {
      do.call(rbind, lapply(curve$rows, function(n) {
        found <- over_sets(400, function() suppressWarnings(band_coverage(curve, n)))
        data.frame(rows = n, as.list(100 * found))
      }))
    })
  },
  size = function() {
    tabulate_by(nulls, function(case) rejections(case, 2000, c(five = 0.05, one = 0.01)))
  },
  power = function() tabulate_by(alternatives, function(case) rejections(case, 2000, 0.05)),
  aic = function() {
    tabulate_by(c(independent = 0, correlated = 0.8), function(correlation) {
      100 * over_sets(500, function() {
        d <- draw_pair(correlation)
        vapply(c(bases, gam = "s"), function(basis) {
          AIC(fit_with(two_curves, basis, d)) < AIC(fit_with(y ~ curve(x1), basis, d)) - 2
        }, 0)
      })
    })
  }
))
