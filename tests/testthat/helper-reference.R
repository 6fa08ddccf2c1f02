# Independent answers, from base R's dense algebra.

gauss_columns <- function(x, width, range = base::range(x)) {
  centers <- seq(range[[1]] - 2 * width, range[[2]] + 2 * width, by = width)
  exp(-outer(x, centers, "-")^2 / (2 * width^2))
}

dense_ridge <- function(x, y, penalty, weights = rep(1, nrow(x))) {
  stacked <- qr(rbind(x * sqrt(weights), diag(sqrt(penalty), ncol(x))), tol = 1e-14)
  beta <- qr.coef(stacked, c(y * sqrt(weights), double(ncol(x))))
  hat <- rowSums(qr.Q(stacked)[seq_len(nrow(x)), ]^2)
  fitted <- drop(x %*% beta)
  sigma <- sqrt(sum(weights * (y - fitted)^2) / (nrow(x) - sum(hat)))
  vcov <- sigma^2 * chol2inv(qr.R(stacked))
  list(coef = unname(beta), fitted = unname(fitted), hat = hat, sigma = sigma, vcov = vcov)
}

dense_kernel <- function(a, b, width, kernel) {
  squares <- lapply(seq_along(width), function(j) (outer(a[, j], b[, j], "-") / width[[j]])^2)
  r <- sqrt(Reduce(`+`, squares))
  switch(kernel,
    gaussian = exp(-r^2 / 2),
    matern52 = (1 + sqrt(5) * r + 5 * r^2 / 3) * exp(-sqrt(5) * r),
    matern32 = (1 + sqrt(3) * r) * exp(-sqrt(3) * r),
    exponential = exp(-r)
  )
}

# Universal kriging with the trend `h`, which is `new_h` at the new points.
dense_kriging <- function(x, y, new, width, lambda, kernel, h = matrix(1, nrow(x)),
                          new_h = matrix(1, nrow(new)), weights = rep(1, nrow(x))) {
  prior <- dense_kernel(x, x, width, kernel) / lambda
  cross <- dense_kernel(new, x, width, kernel) / lambda
  inverse <- solve(prior + diag(1 / weights))
  trend <- solve(t(h) %*% inverse %*% h)
  projection <- inverse - inverse %*% h %*% trend %*% t(h) %*% inverse
  residual <- drop(projection %*% y) / weights
  sigma <- sqrt(sum(weights * residual^2) / sum(diag(projection) / weights))
  left <- new_h - cross %*% inverse %*% h
  variance <- 1 / lambda - rowSums((cross %*% inverse) * cross) + rowSums((left %*% trend) * left)
  mean <- new_h %*% trend %*% t(h) %*% inverse %*% y + cross %*% projection %*% y
  list(mean = drop(mean), se = sigma * sqrt(variance))
}

# The largest difference, relative to the largest expected value.
worst_error <- function(actual, expected) {
  stopifnot(length(actual) == length(expected), length(actual) > 0)
  max(abs(c(actual) - c(expected))) / max(abs(expected), 1e-300)
}

expect_close <- function(actual, expected, tolerance = 1e-8, label = deparse1(substitute(actual))) {
  testthat::expect_lte(worst_error(actual, expected), tolerance, label = paste("Error of", label))
}

expect_refused <- function(code, pattern) {
  testthat::expect_error(code, pattern, class = "basisreg_error")
}

rms <- function(x) sqrt(mean(x^2))

on_path <- function(path, code) withr::with_options(list(basisreg.path = path), code)

setting <- function(fit, parameter) {
  table <- hyperparameters(fit)
  table$value[table$parameter == parameter]
}

# A fit whose intervals take its chosen settings as known, as the peers' do.
as_given <- function(fit) {
  fit$model$open_lambda[] <- FALSE
  fit$model$open_width[] <- FALSE
  fit
}

# Two fits give the same means and standard errors.
expect_same_predictions <- function(a, b, newdata, tolerance = 1e-8) {
  label <- deparse1(formula(a))
  a <- predict(a, newdata, se.fit = TRUE)
  b <- predict(b, newdata, se.fit = TRUE)
  expect_close(a$fit, b$fit, tolerance, label)
  expect_close(a$se.fit, b$se.fit, tolerance, paste("the standard errors of", label))
}

across_gaps <- function(code) suppressWarnings(code, "basisreg_warning_gap")
