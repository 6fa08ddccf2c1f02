# A model fitted as a sparse and as an exact process. Its formula names the method `way`.
sparse_and_exact <- function(model, data, ...) {
  lapply(c(sparse = "sparse", exact = "exact"), function(way) {
    environment(model) <- list2env(list(way = way), parent = environment(model))
    basisreg(model, data, ...)
  })
}

# Estimates and their errors, in the first two columns of what `find` gives, are near the exact.
expect_like_exact <- function(fits, find, near = 0.1) {
  found <- lapply(fits, function(fit) as.data.frame(find(fit)))
  expect_lt(sqrt(mean(((found$sparse[[1]] - found$exact[[1]]) / found$exact[[2]])^2)), near)
  expect_lt(sqrt(mean(log(found$sparse[[2]] / found$exact[[2]])^2)), near)
}

link_at_rows <- function(new) function(fit) predict(fit, new, type = "link", se.fit = TRUE)[1:2]

effect_at_rows <- function(new, ...) {
  function(fit) term_effects(fit, "x", new, ...)[c("estimate", "std.error")]
}

plain_effects <- function(names) function(fit) coef(summary(fit))[names, 1:2, drop = FALSE]

waves <- function(n, seed = 1) {
  withr::local_seed(seed)
  d <- data.frame(x = runif(n), z = runif(n), v = rnorm(n), g = gl(3, 1, n))
  d$wave <- sin(6 * d$x) * cos(5 * d$z)
  d$own <- sin(6 * d$x + as.integer(d$g)) * cos(5 * d$z)
  d$noise <- rnorm(n, 0, 0.3)
  d$count <- rpois(n, exp(1.5 + d$wave))
  d
}

test_that("a hidden field of counts is near the exact process", {
  withr::local_seed(1)
  d <- data.frame(x = runif(500), z = runif(500), v = rnorm(500))
  field <- c(crossprod(chol(exp(-as.matrix(dist(d[1:2])) / 0.2)), rnorm(500)))
  d$y <- rpois(500, exp(1 + d$v / 2 + field))
  fits <- lapply(c("auto", "exact"), function(method) {
    model <- y ~ v + phi_gp(x, z, kernel = "exponential", method = method)
    expect_silent(basisreg(model, d[1:400, ], family = poisson))
  })
  expect_output(print(fits[[1]]), "sparse")
  found <- lapply(fits, predict, d, type = "link", se.fit = TRUE)
  expect_lt(sd(found[[1]]$fit - found[[2]]$fit), 0.1 * mean(found[[2]]$se.fit))
  expect_close(found[[1]]$se.fit, found[[2]]$se.fit, 0.1)
  # The data tell how fast the field varies, which its width and its variance set together.
  rates <- lapply(fits, function(fit) setting(fit, "width") * setting(fit, "lambda"))
  expect_close(rates[[1]], rates[[2]], 0.1)
  expect_close(deviance(fits[[1]]), deviance(fits[[2]]), 0.05)
  expect_close(criteria(fits[[1]])[["reml"]], criteria(fits[[2]])[["reml"]], 0.01)

  given <- basisreg(y ~ phi_gp(x, z, kernel = "exponential", width = 0.2), d[1:310, ],
    family = poisson, lambda = 1
  )
  expect_output(print(given), "exact")
})

test_that("large counts on a rough field are not overdispersed, unless they have more noise", {
  d <- rough_field(350)
  withr::local_seed(1)
  model <- y ~ phi_gp(x, z, kernel = "exponential")
  d$y <- rpois(350, exp(4 + d$truth))
  expect_silent(basisreg(model, d, family = poisson))
  d$y <- rnbinom(350, 3, mu = exp(4 + sin(5 * d$x)))
  expect_warning(fit <- basisreg(model, d, family = poisson), "overdispersed")
  expect_lt(rms(predict(fit, type = "link") - 4 - sin(5 * d$x)), 0.2)
})

test_that("with few sites a field by level is the exact process, under weights and ties", {
  # No site has more earlier ones than neighbours.
  d <- transform(waves(60), x = round(7 * x), y = own + noise, w = rep(1:2, 30))
  model <- y ~ g + phi_gp(x, by = g, kernel = "exponential", width = 2, method = way)
  fits <- sparse_and_exact(model, d, weights = w, lambda = 0.5)
  new <- data.frame(x = c(-1, 0.3, 3, 6.5), g = c("1", "2", "3", "1"))
  expect_like_exact(fits, link_at_rows(new), 1e-4)
  expect_like_exact(fits, effect_at_rows(new), 1e-4)
  expect_like_exact(fits, plain_effects(c("(Intercept)", "g2", "g3")), 1e-4)
  expect_close(criteria(fits$sparse), criteria(fits$exact), 1e-4)
  expect_close(c(model.matrix(fits$sparse) %*% coef(fits$sparse)), fitted(fits$sparse), 1e-10)
})

test_that("a factor or a number as `by` gives the exact process's maps and slopes", {
  d <- transform(waves(300), y = own + noise, slope = v * wave + noise)
  new <- waves(40, 2)
  by_level <- sparse_and_exact(y ~ g + phi_gp(x, z, by = g, kernel = "matern32", method = way), d)
  model <- slope ~ v + phi_gp(x, z, by = v, kernel = "matern32", method = way)
  for (fits in list(by_level, sparse_and_exact(model, d))) {
    expect_like_exact(fits, link_at_rows(new))
    expect_like_exact(fits, effect_at_rows(new))
    expect_like_exact(fits, effect_at_rows(new, deriv = 1, along = "z"))
    expect_like_exact(fits, plain_effects(1:2))
    expect_lt(test_terms(fits$sparse)$p.value[[2]], 1e-6)
  }
  expect_like_exact(by_level, effect_at_rows(new, difference = c("1", "3")))
})

test_that("both forms of a sparse process have the exact one's derivatives", {
  d <- transform(waves(250), y = wave + noise, u = exp(x))
  new <- transform(waves(30, 2), u = exp(x))
  for (kernel in c("gaussian", "matern52")) {
    model <- y ~ phi_gp(log(u), z, kernel = kernel, width = c(0.3, 0.4), method = way)
    whitened <- sparse_and_exact(model, d, lambda = 0.2)
    hidden <- sparse_and_exact(update(model, count ~ .), d, lambda = 1, family = poisson)
    for (deriv in 1:2) {
      find <- function(fit) {
        term_effects(fit, 1, new, deriv = deriv, along = "u")[c("estimate", "std.error")]
      }
      expect_like_exact(whitened, find, 0.02)
      expect_like_exact(hidden, find, 0.25)
    }
  }
  rough <- basisreg(y ~ phi_gp(x, by = g, kernel = "exponential", method = "sparse"), d)
  expect_refused(term_effects(rough, deriv = 1), "no derivatives")
})

test_that("beside many random effects it is near the exact process, with their variance", {
  d <- transform(waves(640), id = gl(320, 2))
  withr::local_seed(1)
  d$effect <- rnorm(320, 0, 0.5)[d$id]
  d$y <- d$wave + d$effect + d$noise
  model <- y ~ v + phi_gp(x, z, kernel = "matern32", width = 0.4, method = way) + (1 | id)
  gaussian <- sparse_and_exact(model, d)
  d$y <- rpois(640, exp(1.5 + d$wave + d$effect))
  for (fits in list(gaussian, sparse_and_exact(model, d[1:240, ], family = poisson))) {
    expect_like_exact(fits, link_at_rows(transform(d[1:40, ], x = rev(x))), 0.15)
    expect_close(setting(fits$sparse, "sd"), setting(fits$exact, "sd"), 0.02)
    expect_lt(abs(c(logLik(fits$sparse) - logLik(fits$exact))), 2)
  }
})

test_that("classes, survival times and extra zeros take a sparse process", {
  d <- waves(100)
  withr::local_seed(1)
  process <- ~ phi_gp(x, z, kernel = "matern32", width = 0.3, method = way)
  cases <- list(
    list(y = factor(max.col(outer(d$wave, -1:1) - log(rexp(300)))), family = "multinomial"),
    list(y = ordered(findInterval(d$wave + rlogis(100), c(-1, 1))), family = "ordinal"),
    list(y = d$count * rbinom(100, 1, 0.7), family = poisson, zero = ~1),
    list(y = survival::Surv(rexp(100, exp(d$wave)), rbinom(100, 1, 0.8)))
  )
  for (case in cases) {
    d$y <- case$y
    fits <- do.call(sparse_and_exact, c(list(update(process, y ~ .), d, lambda = 1), case[-1]))
    expect_output(print(fits$sparse), "sparse")
    expect_like_exact(fits, effect_at_rows(waves(30, 2)))
  }
})

test_that("draws of a hidden field have the exact covariance, in each level", {
  d <- transform(waves(240), y = own + noise)
  model <- y ~ phi_gp(x, z, by = g, kernel = "exponential", width = 0.3, method = way)
  fits <- sparse_and_exact(model, d, lambda = 0.3)
  new <- data.frame(
    x = c(0.5, 0.51, 0.5, d$x[[1]], 1.5), z = c(0.5, 0.5, 0.5, d$z[[1]], 1), g = c(1, 1, 2, 1, 3)
  )
  new$g <- factor(new$g)
  withr::local_seed(1)
  for (prior in c(FALSE, TRUE)) {
    draws <- lapply(fits, function(fit) t(sample_curves(fit, new, n = 10000, prior = prior)))
    spread <- apply(draws$exact, 2, sd)
    expect_lt(max(abs(colMeans(draws$sparse) - colMeans(draws$exact)) / spread), 0.15)
    expect_lt(max(abs(cov(draws$sparse) - cov(draws$exact)) / outer(spread, spread)), 0.12)
  }
})

test_that("a field that is not there leaves a band like the exact process's", {
  d <- waves(320)
  for (seed in 1:2) {
    d$y <- withr::with_seed(seed, rpois(320, 1))
    model <- y ~ phi_gp(x, z, kernel = "matern32", method = way)
    fits <- sparse_and_exact(model, d, family = poisson)
    errors <- vapply(fits, function(fit) mean(link_at_rows(d[1:30, ])(fit)$se.fit), 0)
    expect_lt(abs(log(errors[[1]] / errors[[2]])), log(1.6))
  }
})

test_that("rows find their sites among more than an integer's root of them", {
  places <- as.matrix(expand.grid(1:250 / 250, 1:200 / 200))
  term <- list(id = 1, varying = 1:2, basis = list(places = places, level = rep(1L, 5e4)))
  rows <- list(inputs = list(rbind(places[c(5e4, 7, 49000), ], c(1, 0))))
  expect_identical(row_sites(term, rows), c(50000L, 7L, 49000L, NA))
})
