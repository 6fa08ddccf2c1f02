test_that("a period inside an expression counts whole", {
  skip_if_not_installed("lubridate")
  clean <- transform(noisy_curve(60), x = round(x * 2e5) + 1)
  odd <- clean
  odd$x <- lubridate::seconds_to_period(clean$x)
  models <- c(
    y ~ log(x), y ~ I(x), y ~ I(x^2), y ~ base::scale(x), y ~ cbind(x, z), y ~ splines::ns(x, 2),
    y ~ phi_smooth(sqrt(x)), y ~ ifelse(z > 0.5, x, 0), y ~ cut(x, c(0, 1e5, Inf)), log(x) ~ z
  )
  for (model in models) {
    expect_no_warning(fit <- basisreg(model, odd, weights = sqrt(x)))
    expected <- basisreg(model, clean, weights = sqrt(x))
    expect_equal(predict(fit, odd[1:9, ]), predict(expected, clean[1:9, ]))
    expect_identical(test_terms(fit)$term, test_terms(expected)$term)
  }
  expect_equal(fitted(basisreg(y ~ log(odd$x), odd)), fitted(lm(y ~ log(x), clean)))
})

test_that("lubridate's own functions still see its fields", {
  skip_if_not_installed("lubridate")
  d <- transform(noisy_curve(60), s = round(x * 8e4))
  d$p <- lubridate::seconds_to_period(d$s)
  same <- function(a, b) expect_equal(unname(coef(basisreg(a, d))), unname(coef(lm(b, d))))
  same(y ~ sqrt(lubridate::hour(p)), y ~ sqrt(s %/% 3600))
  same(y ~ as.numeric(p, "hours"), y ~ I(s / 3600))
  same(y ~ I(p / lubridate::hours(1)), y ~ I(s / 3600))
})
