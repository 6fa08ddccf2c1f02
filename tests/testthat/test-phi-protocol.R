test_that("a Gaussian basis from the exported protocol is phi_gauss()", {
  phi_bumps <- from_vignette("gaussian", "phi_bumps")
  for (n in c(120, 5000)) {
    d <- noisy_curve(n)
    pairs <- list(
      c(y ~ phi_bumps(x, width = 0.13) + v, y ~ phi_gauss(x, width = 0.13) + v),
      c(y ~ phi_bumps(x) + phi_bumps(z) + v + g, y ~ phi_gauss(x) + phi_gauss(z) + v + g),
      c(y ~ phi_bumps(x, by = g) + g + v, y ~ phi_gauss(x, by = g) + g + v)
    )
    for (pair in pairs) {
      fits <- lapply(pair, basisreg, d, weights = w)
      expect_close(setting(fits[[1]], "width"), setting(fits[[2]], "width"), 1e-2)
      expect_same_predictions(fits[[1]], fits[[2]], d[1:50, ], 1e-3)
      expect_identical(fits[[1]]$model$path, fits[[2]]$model$path)
    }
    fits <- lapply(pairs[[1]], basisreg, d, lambda = 0.1)
    expect_close(coef(fits[[1]]), coef(fits[[2]]))
    expect_close(vcov(fits[[1]]), vcov(fits[[2]]))
  }
  whole <- basisreg(pairs[[2]][[1]], d)
  expect_same_predictions(basisreg_chunks(pairs[[2]][[1]], split(d, d$g)), whole, d[1:50, ], 1e-3)
  d <- d[1:100, ]
  for (select in c("loo", "bayes")) {
    fits <- lapply(c(y ~ phi_bumps(x), y ~ phi_gauss(x)), basisreg, d, select = select)
    expect_same_predictions(fits[[1]], fits[[2]], d, 1e-3)
  }
})

test_that("unpenalised columns and several penalties equal mgcv's", {
  skip_if_not_installed("mgcv")
  columns <- function(x) cbind(c(x), bumps(x, 0.2), sin(outer(c(x), 20:24)))
  penalties <- list(
    one = cbind(c(0, 1:9, rep(3, 5))),
    apart = cbind(rep(c(0, 1, 0), c(1, 9, 5)), rep(c(0, 0, 1), c(1, 9, 5))),
    shared = cbind(rep(c(0, 1, 1), c(1, 9, 5)), rep(c(0, 0, 1), c(1, 9, 5)))
  )
  phi_parts <- define_term("phi_parts",
    phi_evaluate = function(term, x) columns(x), phi_penalty = function(term) term$weights,
    phi_traits = function(term) list(chunks = TRUE)
  )
  d <- noisy_curve(300)
  d$y <- d$y + 0.2 * sin(22 * d$x)
  d$basis <- columns(d$x)
  for (weights in penalties) {
    model <- y ~ phi_parts(x, given = list(weights = weights)) + v + g
    matrices <- lapply(seq_len(ncol(weights)), function(j) diag(weights[, j]))
    gam <- function(...) {
      penalties <- list(basis = c(matrices, list(...)))
      mgcv::gam(y ~ v + g + basis, data = d, paraPen = penalties, method = "REML")
    }
    least <- gam()$gcv.ubre
    fit <- basisreg(model, d)
    others <- list(on_path("one-pass", basisreg(model, d)), basisreg_chunks(model, split(d, d$g)))
    for (found in c(list(fit), others)) {
      peer <- gam(sp = hyperparameters(found)$value)
      at <- predict(as_given(found), d, se.fit = TRUE)
      expect_close(at$fit, fitted(peer))
      expect_close(at$se.fit, predict(peer, se.fit = TRUE)$se.fit, 1e-7)
      expect_close(criteria(found)[c("edf", "reml")], c(sum(peer$edf), peer$gcv.ubre))
      expect_lt(criteria(found)[["reml"]] - least, 0.02)
    }
    for (select in c("loo", "gcv")) {
      expect_lte(criteria(basisreg(model, d, select = select))[[select]], criteria(fit)[[select]])
    }
    for (type in c("fit", "basis", "coefficients", "tuning")) {
      expect_no_error(ggplot2::ggplot_build(autoplot(fit, type)))
    }

    given <- basisreg(model, d, lambda = 0.5)
    x <- model.matrix(~ v + g + basis, d)
    peer <- dense_ridge(x, d$y, c(double(4), 0.5 * rowSums(weights)))
    expect_close(coef(given), peer$coef)
    expect_close(vcov(given), peer$vcov)
    expect_identical(given$model$best[[1]]$unpenalised, 5L)
    grid <- score_grid(model, d, lambda = 0.5)
    expect_close(unlist(grid[names(criteria(given))]), criteria(given))
  }
  model <- y ~ phi_parts(x, given = list(weights = penalties$one)) + v + g
  expect_close(fitted(basisreg(model, d, select = "bayes")), fitted(basisreg(model, d)), 0.02)
  for (weights in list(1:3, rep(-1, 15), rep(NA, 15), "a")) {
    expect_refused(basisreg(y ~ phi_parts(x, given = list(weights = weights)), d), "15 weights")
  }
})

test_that("each level of `by` has its own unpenalised columns", {
  phi_line <- define_term("phi_line",
    phi_evaluate = function(term, x) cbind(c(x), bumps(x, term$width)),
    phi_penalty = function(term) c(0, rep(1, 9)),
    phi_settings = function(term) list(width = list(kind = "width"))
  )
  phi_rest <- define_term("phi_rest",
    phi_evaluate = function(term, x) bumps(x, term$width),
    phi_settings = function(term) list(width = list(kind = "width"))
  )
  d <- noisy_curve(400)
  d$many <- gl(20, 1, 400)
  pairs <- list(
    c(y ~ g + phi_line(x, by = g), y ~ g + g:x + phi_rest(x, by = g)),
    c(y ~ many + phi_line(x, by = many), y ~ many + many:x + phi_rest(x, by = many))
  )
  for (pair in pairs) {
    fits <- lapply(pair, basisreg, d)
    expect_same_predictions(as_given(fits[[1]]), as_given(fits[[2]]), d, 1e-3)
    expect_close(criteria(fits[[1]]), criteria(fits[[2]]), 1e-4)
  }
})

test_that("a basis that gains functions as it narrows may have a penalty", {
  phi_bumps <- from_vignette("gaussian", "phi_bumps")
  define_term("phi_lined",
    phi_evaluate = function(term, x) cbind(c(x), NextMethod()),
    phi_relax = function(term, x, anchor) cbind(c(x), NextMethod()),
    phi_penalty = function(term) c(0, rep(1, length(term$centers)))
  )
  phi_lined <- function(...) new_phi(c("phi_lined", "phi_bumps"), ...)
  for (n in c(200, 3000)) {
    d <- transform(noisy_curve(n), y = y - truth + sin(25 * x) + 5 * x)
    scores <- lapply(c(y ~ phi_lined(x), y ~ x + phi_bumps(x)), function(model) {
      criteria(basisreg(model, d))[["reml"]]
    })
    expect_lt(scores[[1]], scores[[2]] + 2)
  }
})

test_that("settings that are not widths reach the optimum of the criterion", {
  phi_peak <- define_term("phi_peak",
    phi_evaluate = function(term, x) exp(-outer(c(x - term$place)^2, term$rates)),
    phi_settings = function(term) {
      list(place = list(kind = "real", start = 0.4), rates = list(start = c(3, 60), upper = 1e3))
    }
  )
  d <- noisy_curve(200)
  d$y <- exp(-2 * (d$x - 0.55)^2) + exp(-90 * (d$x - 0.55)^2) + 0.1 * (d$y - d$truth)
  fit <- basisreg(y ~ phi_peak(x), d, lambda = 1e-3)
  score <- function(par) {
    given <- list(place = par[[1]], rates = exp(par[-1]))
    criteria(basisreg(y ~ phi_peak(x, given = given), d, lambda = 1e-3))[["reml"]]
  }
  found <- c(setting(fit, "place"), log(setting(fit, "rates")))
  expect_close(score(found), criteria(fit)[["reml"]])
  expect_lt(score(found) - nlminb(found, score)$objective, 0.02)
  expect_close(setting(fit, "place"), 0.55, 0.01)
  expect_no_error(ggplot2::ggplot_build(autoplot(fit, "tuning")))

  held <- hyperparameters(basisreg(y ~ phi_peak(x, given = list(place = 0.5)), d))
  expect_identical(held$chosen, c(FALSE, TRUE, TRUE, TRUE))
  expect_identical(held$value[[1]], 0.5)
  grid <- score_grid(y ~ phi_peak(x, given = list(rates = c(2, 90))), d, 5:15 / 20, 1e-3)
  expect_close(grid$width[[which.min(grid$reml)]], 0.55)

  phi_lost <- define_term("phi_lost",
    phi_evaluate = function(term, x) x^term$power,
    phi_settings = function(term) list(power = list())
  )
  expect_refused(basisreg(y ~ phi_lost(x), d), "start")
})

test_that("a term's settings and what it learns may have any names", {
  d <- noisy_curve(80)
  results <- function(name) {
    term <- function(class, ...) {
      define_term(paste0(class, "_", name), ..., phi_evaluate = function(term, x) {
        bumps(x, term[[name]])
      })
    }
    phi_given <- term("phi_given", settings = stats::setNames(list(0.2), name))
    phi_learned <- term("phi_learned", phi_learn = function(term, x) `[[<-`(term, name, 0.2))
    phi_offered <- term("phi_offered", phi_candidates = function(term) {
      stats::setNames(list(c(2, 0.2, 0.01)), name)
    })
    phi_searched <- term("phi_searched", phi_settings = function(term) {
      stats::setNames(list(list(kind = "width")), name)
    })
    models <- c(
      y ~ phi_given(x, by = g), y ~ phi_learned(x, by = g), y ~ phi_offered(x), y ~ phi_searched(x)
    )
    lapply(models, function(model) {
      fit <- basisreg(model, d)
      expect_no_error(autoplot(fit))
      list(
        unname(coef(fit)), hyperparameters(fit)[c("value", "chosen")],
        fitted(basisreg(model, d, select = "bayes")), score_grid(model, d, lambda = 1)$reml
      )
    })
  }
  expected <- results("spread")
  expect_identical(expected[[3]][[2]]$value[[1]], 0.2)
  names <- c(
    "levels", "intercept", "kernel", "width", "label", "rows", "by", "id", "range", "inputs",
    "period", "lambda", "centers"
  )
  for (name in names) expect_equal(results(name), expected, label = name)
})

test_that("integer, logical, sparse and vector columns are taken as numbers", {
  skip_if_not_installed("Matrix")
  steps <- function(x) outer(c(x), 1:4 / 5, ">")
  forms <- list(
    function(x) steps(x) + 0L, steps, function(x) Matrix::Matrix(steps(x) + 0, sparse = TRUE),
    function(x) as.data.frame(steps(x) + 0), function(x) c(x > 0.5) + 0L
  )
  phi_form <- define_term("phi_form", phi_evaluate = function(term, x) term$form(x))
  for (n in c(50, 2500)) {
    d <- noisy_curve(n)
    for (form in forms) {
      fit <- basisreg(y ~ phi_form(x, given = list(form = form)), d, lambda = 2)
      z <- as.matrix(form(d$x)) + 0
      peer <- dense_ridge(cbind(1, z), d$y, c(0, rep(2, ncol(z))))
      expect_close(coef(fit), peer$coef)
      expect_close(predict(fit, d[1, ]), peer$fitted[[1]])
      expect_true(is.finite(setting(update(fit, lambda = NULL), "lambda")))
    }
  }
})

test_that("columns that cannot be a basis are refused, by the term's name", {
  phi_form <- define_term("phi_form", phi_evaluate = function(term, x) term$form(x))
  forms <- list(
    function(x) cbind(x, ifelse(x > 0.99, NaN, x^2)), function(x) cbind(x, Inf),
    function(x) cbind(x, x)[-1, , drop = FALSE], function(x) matrix(1, 7, 2), function(x) NULL,
    function(x) cbind(as.character(x)), function(x) list(x), function(x) stop("no"),
    function(x) cbind(x - mean(x)), function(x) cbind(cumsum(x)), function(x) cbind(rank(x)),
    function(x) outer(c(x), unique(round(c(x), 1))), function(x) array(x, c(length(x), 2, 2))
  )
  for (n in c(300, 2500)) {
    d <- noisy_curve(n)
    for (form in forms) {
      expect_error(
        basisreg(y ~ phi_form(x, given = list(form = form)), d), "phi_form",
        class = "basisreg_error", label = deparse1(form)
      )
    }
  }
  fit <- basisreg(y ~ phi_form(x, given = list(form = function(x) 1 / (x + 1))), d)
  expect_refused(predict(fit, data.frame(x = -1)), "phi_form")
  expect_refused(basisreg_chunks(y ~ phi_form(x, given = list(form = sqrt)), list(d)), "chunks")
})
