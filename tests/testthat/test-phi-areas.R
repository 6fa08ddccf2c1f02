# A lattice of 5 by 4 areas, of which the last two have no rows.
area_rows <- function(rows = 3) {
  withr::local_seed(1)
  places <- expand.grid(i = 1:5, j = 1:4)
  touching <- 1 * (as.matrix(dist(places)) == 1)
  dimnames(touching) <- rep(list(paste0("a", 1:20)), 2)
  d <- data.frame(place = rep(1:18, rows), x = runif(18 * rows))
  eta <- sin(places$i / 2) + cos(places$j) + rnorm(20, 0, 0.4)
  d$area <- rownames(touching)[d$place]
  d$y <- eta[d$place] + d$x + rnorm(nrow(d), 0, 0.4)
  d$count <- rpois(nrow(d), exp(1 + eta[d$place]))
  list(d = d, touching = touching, all = data.frame(area = rownames(touching), x = 0.5))
}

# The covariance of BYM2 effects on a connected map, whose smooth part sums to zero.
bym2 <- function(touching, sd, proportion) {
  smooth <- MASS::ginv(diag(rowSums(touching)) - touching)
  smooth <- smooth / exp(mean(log(diag(smooth))))
  sd^2 * (proportion * smooth + (1 - proportion) * diag(nrow(touching)))
}

# Universal kriging of all areas at x = 0.5, and minus the restricted log likelihood.
krige_areas <- function(d, effects, sigma) {
  h <- cbind(1, d$x)
  inverse <- solve(effects[d$place, d$place] + diag(sigma^2, nrow(d)))
  trend <- solve(t(h) %*% inverse %*% h)
  beta <- trend %*% t(h) %*% inverse %*% d$y
  residual <- d$y - h %*% beta
  weights <- effects[, d$place] %*% inverse
  left <- t(c(1, 0.5) - t(weights %*% h))
  variance <- diag(effects) - rowSums(weights * effects[, d$place]) + rowSums(left %*% trend * left)
  logs <- c(determinant(inverse)$modulus + determinant(trend)$modulus)
  list(
    mean = sum(c(1, 0.5) * beta) + c(weights %*% residual), se = sqrt(variance), trend = trend,
    reml = (sum(residual * inverse %*% residual) - logs + (nrow(d) - 2) * log(2 * pi)) / 2
  )
}

test_that("areas are the BYM2 model, at the mode of its settings", {
  map <- area_rows()
  fit <- expect_no_warning(basisreg(y ~ x + phi_areas(area, map$touching), map$d))
  at <- function(p) {
    krige_areas(map$d, bym2(map$touching, exp(p[[1]]), plogis(p[[2]])), exp(p[[3]]))
  }
  best <- nlminb(double(3), function(p) at(p)$reml - dlogis(p[[2]], log = TRUE))$par
  ours <- c(log(setting(fit, "sd")), qlogis(setting(fit, "proportion")), log(sigma(fit)))
  expect_close(ours, best, 2e-3)
  exact <- at(ours)
  found <- predict(fit, map$all, se.fit = TRUE)
  expect_close(found$fit, exact$mean, 1e-4)
  expect_close(found$se.fit, exact$se, 1e-4)
  expect_close(criteria(fit)[["reml"]], exact$reml, 1e-4)
  expect_close(vcov(fit)[1:2, 1:2], exact$trend, 2e-3)
  expect_lt(test_terms(fit)$p.value[[2]], 1e-6)
  effects <- term_effects(fit, "area")
  expect_identical(as.character(effects$area), rownames(map$touching))
  expect_close(effects$estimate, exact$mean - mean(exact$mean[map$d$place]), 1e-3)
})

test_that("counts in areas have the mode that their penalty gives", {
  map <- area_rows(1)
  fit <- expect_no_warning(
    basisreg(count ~ phi_areas(area, map$touching), map$d, family = poisson, integrate = FALSE)
  )
  effects <- bym2(map$touching, setting(fit, "sd"), setting(fit, "proportion"))
  residual <- map$d$count - fitted(fit)
  expect_lt(abs(sum(residual)), 1e-4)
  eta <- predict(fit, map$all, type = "link")
  expect_close(diff(eta), diff(effects[, map$d$place] %*% residual), 1e-3)
})

test_that("noise stands for the independent effects of areas that have one row", {
  map <- area_rows(1)
  fit <- expect_no_warning(basisreg(y ~ x + phi_areas(area, map$touching), map$d))
  expect_identical(setting(fit, "proportion"), 1)
  exact <- krige_areas(map$d, bym2(map$touching, setting(fit, "sd"), 1), sigma(fit))
  expect_close(predict(fit, map$all), exact$mean, 1e-4)
})

test_that("every way of giving the neighbours gives one fit", {
  map <- area_rows()
  names <- rownames(map$touching)
  positions <- apply(map$touching > 0, 1, which, simplify = FALSE)
  fitted_with <- function(neighbours, d = map$d) {
    fitted(basisreg(y ~ phi_areas(area, neighbours), d))
  }
  expected <- fitted_with(map$touching)
  forms <- list(
    as.array(positions), lapply(positions, function(own) names[own]), map$touching[, 20:1] > 0,
    structure(unname(positions), class = "nb", region.id = names), as.data.frame(map$touching),
    map$touching * upper.tri(map$touching), map$touching + diag(20), map$touching[20:1, 20:1]
  )
  if (rlang::is_installed("Matrix")) forms <- c(forms, Matrix::Matrix(map$touching, sparse = TRUE))
  for (neighbours in forms) expect_close(fitted_with(neighbours), expected, 1e-5)
  numbered <- transform(map$d, area = place)
  expect_close(fitted_with(unname(map$touching), numbered), expected, 1e-5)
  chunked <- basisreg_chunks(y ~ phi_areas(area, positions), split(map$d, 1:2))
  expect_close(predict(chunked, map$d), expected, 1e-5)
})

test_that("an island is predicted by the intercept, with the spread of a whole effect", {
  map <- area_rows()
  map$touching[20, ] <- map$touching[, 20] <- 0
  fit <- basisreg(y ~ phi_areas(area, map$touching), map$d)
  found <- predict(fit, map$all[20, ], se.fit = TRUE)
  expect_close(found$fit, coef(fit)[[1]])
  expect_close(found$se.fit^2, vcov(fit)[[1, 1]] + setting(fit, "sd")^2)
})

test_that("draws from the prior of areas have its covariance", {
  map <- area_rows()
  fit <- basisreg(y ~ phi_areas(area, map$touching), map$d)
  draws <- withr::with_seed(1, sample_curves(fit, map$all, 5000, prior = TRUE))
  expected <- bym2(map$touching, setting(fit, "sd"), setting(fit, "proportion"))
  expect_close(cov(t(draws)), expected, 0.1)
})

test_that("the likelihood of areas beside a group integrates out the group alone", {
  map <- area_rows()
  map$d$g <- gl(3, 18)
  map$d$y <- map$d$y + as.integer(map$d$g)
  fit <- basisreg(y ~ phi_areas(area, map$touching) + (1 | g), map$d)
  residual <- map$d$y - predict(fit, re.form = NA)
  shape <- diag(54) + (setting(fit, "sd")[[2]] / sigma(fit))^2 * outer(map$d$g, map$d$g, "==")
  variance <- sum(residual * solve(shape, residual)) / 54
  expected <- -(c(determinant(shape)$modulus) + 54 * (1 + log(2 * pi * variance))) / 2
  expect_close(logLik(fit), expected, 1e-6)
})

test_that("areas and neighbours that do not agree are refused by name", {
  map <- area_rows()
  fit_with <- function(neighbours) basisreg(y ~ phi_areas(area, neighbours), map$d)
  expect_refused(fit_with(map$touching[-3, -3]), "lack the area \"a3\"")
  expect_refused(fit_with(list(a1 = "a2", a2 = "b")), "to \"b\"")
  expect_refused(fit_with(list(a1 = 2, a2 = 3)), "none of its 2 areas")
  expect_refused(fit_with(list(a1 = 2, a1 = 1)), "one name for each area")
  expect_refused(fit_with(map$touching[, -1]), "square")
  expect_refused(basisreg(y ~ phi_areas(area), map$d), "neighbours")
  expect_refused(basisreg(y ~ phi_areas(area, map$touching, by = area), map$d), "must be a number")
  expect_refused(predict(fit_with(map$touching), data.frame(area = "b")), "lack the area \"b\"")
})
