reveals <- function(fit, text = "secret") {
  length(grepRaw(text, serialize(fit, NULL), fixed = TRUE)) > 0
}

reopened <- function(fit) unserialize(serialize(fit, NULL))

patients <- function() transform(noisy_curve(40), secret_name = paste("secret", 1:40), t = 1:40)

# Evaluates code in a frame that holds private objects, and that no test can see afterwards.
beside_secrets <- function(code) {
  d <- patients()
  config <- list(secret_key = "secret", k = 2, deep = list(token = "secret", k = 2), lambda = 3)
  vault <- list2env(config)
  numbers <- c(secret_pin = 1234, k = 2)
  column <- "w"
  token <- "secret"
  raise <- function(v) v^config$k
  raise_by <- function(v, settings) v^settings$deep$k
  eval(code)
}

expect_private_fit <- function(code, plain) {
  fit <- reopened(beside_secrets(code))
  label <- deparse1(code)
  expect_false(reveals(fit), label = label)
  expect_close(predict(fit, patients()), predict(plain, patients()), label = label)
  again <- update(fit, data = patients())
  expect_close(predict(again, patients()), predict(plain, patients()), label = label)
  expect_false(reveals(again), label = label)
}

test_that("a fit holds only the elements that its formula reads", {
  plain <- lm(y ~ I(x^2), patients())
  powers <- alist(
    config$k, config[["k"]], config[[2]], config$deep$k, config[["deep"]]$k, unlist(config["k"]),
    unlist(config[-c(1, 3, 4)]), length(config) / 2,
    getElement(config, "k"), with(config, k), vault$k, vault$deep[["k"]], with(vault, k),
    get("k", vault), numbers[["k"]], numbers["k"], config$lam - 1,
    (function(token) token)(2)
  )
  for (power in powers) expect_private_fit(bquote(basisreg(y ~ I(x^.(power)), d)), plain)
  terms <- alist(
    raise(x), raise_by(x, config), with(config, x^k), phi_custom(x, fun = raise),
    phi_custom(x, fun = function(v) v^vault$k)
  )
  for (term in terms) {
    lambda <- if (rlang::is_call(term, "phi_custom")) 0
    expect_private_fit(bquote(basisreg(y ~ .(term), d, lambda = .(lambda))), plain)
  }
})

test_that("a fit holds only the columns that its arguments read", {
  plain <- lm(y ~ x, patients(), weights = w)
  weights <- alist(d$w, d[["w"]], d[, "w"], d[[column]], d[, 4], d[d$t > 0, ]$w, with(d, w))
  for (w in weights) expect_private_fit(bquote(basisreg(y ~ x, d, weights = .(w))), plain)
  fit <- beside_secrets(quote(basisreg(d$y ~ d$x + d[, "z"], sigma = ~ d$v)))
  expect_false(reveals(fit))
  expected <- unname(fitted(basisreg(y ~ x + z, patients(), sigma = ~v)))
  expect_close(predict(fit, list(d = patients())), expected)
  expect_close(fitted(update(reopened(fit))), expected)
})

test_that("every argument and entry point keeps private what it does not read", {
  calls <- alist(
    basisreg(y ~ phi_smooth(x, max_df = nrow(d) / 8) + offset(d$z), d, subset = d$t > config$k),
    basisreg(y ~ phi_gauss(x), d, select = "kfold", folds = d$g),
    basisreg(y ~ phi_poly(x, config$k), d, lambda = config$lambda),
    basisreg(y ~ x, d, sigma = ~ raise(z), correlation = ~ d$t | d$g),
    basisreg(y ~ x, d, noise = "skewed", skew = ~ I(z^vault$k)),
    basisreg(y ~ . - secret_name - truth, d, weights = d$w),
    basisreg(y ~ x, d, weights = 1 / exp(fitted(glm(w ~ z, data = d)))),
    basisreg(y ~ x, d, subset = complete.cases(d)),
    localreg(y ~ raise(x), d, subset = d$t > 3),
    do.call(basisreg, list(y ~ x + z, d, weights = quote(w))),
    do.call(basisreg_chunks, list(y ~ x, split(d, d$g))),
    do.call(localreg, list(y ~ x, d)),
    rlang::inject(basisreg(y ~ phi_gauss(!!rlang::quo(x^config$k)), d)),
    score_grid(y ~ phi_gauss(raise(x)), d, 0.3, 1, weights = d$w),
    compare_fits(a = basisreg(y ~ x, d, weights = d$w), folds = 2)
  )
  for (code in calls) {
    made <- reopened(beside_secrets(code))
    expect_false(reveals(made, "secret "), label = deparse1(code))
    expect_identical(reveals(made), "secret_name" %in% all.vars(code), label = deparse1(code))
    if (inherits(made, c("basisreg", "localreg"))) {
      d <- if (is.symbol(made$call$data) && is.null(made$blueprints$mean$objects$d)) patients()
      again <- update(made)
      expect_equal(again$frame$columns, made$frame$columns, label = deparse1(code))
      expect_equal(again[["model"]]$lambda, made[["model"]]$lambda)
      expect_equal(again$frame$weights, made$frame$weights)
    }
  }
})

test_that("a model that a formula uses does not bring its own frame along", {
  code <- quote({
    earlier <- lm(y ~ I(z^config$k), d)
    basisreg(y ~ x + predict(earlier, data.frame(z = z)), d)
  })
  expect_private_fit(code, lm(y ~ x + I(z^2), patients()))
})

test_that("slots, tibbles, data.tables and matrices are cut down too", {
  for (package in c("tibble", "data.table")) skip_if_not_installed(package)
  home <- new.env()
  settings <- methods::setClass("settings", list(k = "numeric", key = "character"), where = home)
  withr::defer(methods::removeClass("settings", home))
  plain <- lm(y ~ I(x^2), patients(), weights = w)
  tables <- list(tibble::as_tibble(patients()), data.table::as.data.table(patients()))
  for (table in tables) {
    set <- settings(k = 2, key = "secret")
    fit <- basisreg(y ~ I(x^set@k), patients(), weights = table[table$t > 0, ]$w)
    expect_false(reveals(fit))
    expect_close(coef(update(reopened(fit))), coef(plain))
  }
  m <- cbind(x = patients()$x, pin = 0.123456789)
  fit <- basisreg(y ~ m[, "x"], patients())
  expect_false(reveals(fit, writeBin(0.123456789, raw(), endian = "big")))
})

test_that("a fit does not hold the text of the script that made it", {
  script <- "# secret\nbasisreg(dist ~ phi_custom(speed, fun = function(v) { sqrt(v) }), cars)"
  expect_false(reveals(eval(parse(text = script, keep.source = TRUE))))
})

test_that("a later change to an environment does not reach a fit", {
  store <- list2env(list(a = 1, b = 2, c = 4))
  store$scale <- function(v) v^store$b
  d <- patients()
  models <- c(y ~ I(x^store$b), y ~ store$scale(x), y ~ unlist(mget(as.character(g), store)))
  fits <- lapply(models, basisreg, d)
  store$b <- 7
  for (fit in fits) expect_close(predict(fit, d), fitted(fit))
})

test_that("a table that is indexed by the data stays whole, for rows yet to come", {
  doses <- c(a = 1, b = 2, c = 4)
  by_name <- function(key) vapply(key, function(one) doses[[one]], 0)
  d <- transform(patients(), g = as.character(g))
  key <- one <- g <- "a"
  for (model in c(y ~ doses[g], y ~ by_name(g))) {
    fit <- basisreg(model, d, subset = g != "c")
    expect_close(predict(fit, d), predict(lm(model, d, subset = g != "c"), d))
  }
})

test_that("an update that needs more of an object finds the whole, or says that it cannot", {
  fit <- reopened(beside_secrets(quote(basisreg(y ~ poly(x, config$k), d, weights = d$w))))
  expect_refused(update(fit, . ~ . + z), "`d` is in the fit only")
  expect_refused(update(fit, . ~ . + phi_smooth(x, max_df = config$lambda)), "`config` is in")
  d <- patients()
  expect_close(coef(update(fit, . ~ . + z)), coef(lm(y ~ poly(x, 2) + z, d, weights = w)))
  d$w <- 1
  expect_refused(update(fit, . ~ . + z), "`d` is in the fit only")
})
