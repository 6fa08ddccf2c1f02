# A search at its starting settings, moved off any special value.
search_case <- function(model, d, select = "reml", weighted = TRUE, family = NULL,
                        correlation = NULL, sigma = NULL) {
  extras <- list(weights = rlang::quo(!!if (weighted) quote(w)), folds = rlang::quo(4))
  extras$subset <- rlang::quo(NULL)
  read <- read_model(model, c(sigma = sigma), d, extras, na.omit, correlation)
  control <- fit_control(read$blueprints$mean$terms, NULL, select, 4)
  family <- if (!is.null(family)) read_family(family, globalenv())
  frame <- with_sites(read$frame, is.null(family))
  blueprint <- with_family(read$blueprints$mean, family, frame)
  prepared <- with_series(prepare_response(blueprint, frame, control), frame)
  if (!is.null(sigma)) prepared$rows$factored <- TRUE
  source <- memory_source(prepared$rows, prepared$terms, prepared$control)
  state <- new_search(source, prepared$terms, prepared$control$lambda)
  if (!is.null(sigma)) {
    part <- prepare_fit(read$blueprints$sigma, frame, fit_control(read$blueprints$sigma$terms))
    joint <- join_spread(source, search_link(source, state$terms, control), part, control)
    source <- joint$source
    state <- joint$state
  }
  state$variance[] <- 0
  state$lambda[state$open] <- (0.3 * 1.7^seq_along(state$lambda))[state$open]
  state$value <- state$value - 0.037 * sqrt(1 + seq_along(state$value))
  state$anchor <- state$value - anchor_below
  list(source = source, state = state, control = prepared$control)
}

# The state after a step in c(value, shape, log(lambda)).
stepped <- function(state, step) {
  part <- rep(1:3, lengths(state[c("value", "shape", "lambda")]))
  state$value <- state$value + step[part == 1]
  if (any(part == 2)) state$shape <- state$shape + step[part == 2]
  state$lambda[] <- state$lambda * exp(step[part == 3])
  state
}

expect_gradient <- function(model, d, form = NULL, ...) {
  case <- search_case(model, d, ...)
  label <- paste(deparse1(model), "on", nrow(d), "rows")
  if (!is.null(form)) {
    found <- problem_form(case$source, case$state$terms, case$control$select)
    expect_identical(found, form, label = label)
  }
  expect_slopes(case, label)
}

expect_slopes <- function(case, label) {
  # The prior on a grid's amplitude takes the rows' weights as they stand, wherever they move.
  charged <- length(case$source$shape) == 0 && !is_linked(case$source)
  run <- function(state, name) run_search(case$source, state, case$control, name, charged = charged)
  # A family's score is found only as closely as a search needs it, unless with its gradient.
  value <- if (is_linked(case$source)) "score" else "value"
  run(case$state, value)
  found <- run(case$state, "score")
  size <- length(found$gradient)
  step <- if (is_linked(case$source)) 1e-3 else 1e-5
  # The core drops negligible values, so a score has tiny jumps, which a short step seldom crosses.
  differences <- apply(diag(step, size), 2, function(move) {
    run(stepped(case$state, move), value)$score - run(stepped(case$state, -move), value)$score
  }) / (2 * step)
  expect_close(found$score, run(case$state, value)$score, step^2, label)
  # Each entry is judged by itself, so that a large one cannot hide an error in another.
  error <- abs(found$gradient - differences) / (abs(differences) + 0.1)
  expect_lte(max(error), 1e-3, label = paste("Error of the gradient of", label))
  invisible(found)
}

searched_rows <- function(n) {
  d <- noisy_curve(n)
  d$many <- gl(40, 1, n)
  d$y2 <- cos(4 * d$z) + d$y - d$truth
  d
}

test_that("gradients of lattices and sigmoids equal finite differences, on rows and in cells", {
  models <- c(
    y ~ phi_gauss(x), y ~ phi_gauss(x) + phi_gauss(z) + v + g,
    y ~ phi_sigmoid(x) + phi_gauss(z) - 1, y ~ phi_gauss(x, by = g) + phi_gauss(z) + g,
    y ~ phi_gauss(x, by = g) + phi_sigmoid(z, by = many),
    y ~ phi_gauss(x) + many * v, y ~ phi_gauss(x, by = many) + phi_gauss(z) + many + v,
    y ~ phi_gauss(x) + phi_poly(z, 3, by = many) + phi_linear(v),
    cbind(y, y2) ~ phi_gauss(x) + phi_gauss(z, by = g),
    y ~ phi_gauss(x, centers = 0:5 / 5) + phi_gauss(z, width = 0.2)
  )
  for (model in models) {
    expect_gradient(model, searched_rows(240), "rows")
    expect_gradient(model, searched_rows(2400), "cells")
  }
  expect_gradient(models[[2]], searched_rows(240), "rows", weighted = FALSE)
  expect_gradient(models[[2]], searched_rows(600), "cells", weighted = FALSE)
  expect_gradient(y ~ phi_gauss(x, width = 0.2) + phi_poly(z, 3), searched_rows(2400), "exact")
})

test_that("gradients of surfaces equal finite differences", {
  models <- c(
    y ~ phi_gauss(x, z), y ~ phi_gauss(x, z) + phi_gauss(v) + g, y ~ phi_sigmoid(x, z) + many,
    y ~ phi_gauss(x, z, by = g)
  )
  for (model in models) {
    expect_gradient(model, searched_rows(400), "rows")
    expect_gradient(model, searched_rows(4400), "cells")
  }
  expect_gradient(y ~ phi_gauss(x, z, v), searched_rows(100), "rows")
})

test_that("gradients of processes equal finite differences, in low rank and in dual form", {
  d <- searched_rows(160)
  for (kernel in c("gaussian", "matern52", "matern32", "exponential")) {
    expect_gradient(y ~ phi_gp(x, kernel = kernel) + v, d)
    expect_gradient(y ~ phi_gp(x, z, v, kernel = kernel), d, weighted = FALSE)
    expect_gradient(y ~ phi_gp(x, kernel = kernel, by = g) + phi_gauss(z) + many, d)
    expect_gradient(cbind(y, y2) ~ phi_gp(x, kernel = kernel) + phi_gp(z, width = 0.4), d)
  }
  expect_gradient(y ~ phi_gp(x, z), searched_rows(600))
  expect_gradient(y ~ phi_linear(cos(outer(x, 1:300))) + phi_gauss(z, by = g), d)
})

test_that("gradients of a user's settings and penalties equal finite differences", {
  phi_bumps <- from_vignette("gaussian", "phi_bumps")
  phi_mixed <- define_term("phi_mixed",
    phi_evaluate = function(term, x) cbind(c(x), bumps(x - term$shift, term$spread)),
    phi_settings = function(term) {
      list(shift = list(kind = "real", start = 0.1), spread = list(start = 0.2))
    },
    phi_penalty = function(term) cbind(c(0, rep(1, 9)), c(0, 1:9))
  )
  phi_fixed <- define_term("phi_fixed",
    phi_evaluate = function(term, x) bumps(x, 0.2), phi_penalty = function(term) cbind(9:1, 1:9)
  )
  for (n in c(200, 2400)) {
    d <- searched_rows(n)
    expect_gradient(y ~ phi_bumps(x) + phi_bumps(z, by = g), d)
    expect_gradient(y ~ phi_fixed(x, by = g) + phi_gauss(z), d)
    expect_gradient(y ~ phi_fixed(x, by = g), d)
  }
  expect_gradient(y ~ phi_mixed(x) + phi_gauss(z), searched_rows(200))
})

test_that("gradients equal finite differences where tied rows share their noise", {
  for (n in c(60, 1200)) {
    d <- searched_rows(n)[rep(seq_len(n), 2), ]
    d$y <- d$y + 0.01 * cos(seq_len(2 * n))
    expect_true(expect_gradient(y ~ phi_gauss(x) + phi_gauss(z), d)$shared)
  }
  expect_gradient(y ~ phi_gp(x, kernel = "matern32"), d[d$z < 0.05, ])
})

test_that("gradients of groups and of serial noise equal finite differences", {
  d <- transform(searched_rows(200), time = seq_along(y), few = gl(7, 3, 200))
  groups <- y ~ phi_smooth(x) + phi_random(many, z, v) + phi_random(few)
  expect_gradient(groups, d)
  for (model in c(groups, y ~ phi_gauss(x) + g, y ~ phi_gp(x, kernel = "matern32") + v)) {
    expect_gradient(model, d, correlation = ~ time | g)
  }
  expect_gradient(y ~ phi_gauss(x), d, correlation = ~ I(time^1.5))
  expect_gradient(groups, d, correlation = ~ I(time %/% 3))
})

test_that("gradients under every family equal finite differences", {
  d <- transform(family_data(200), time = 1:200, id = gl(20, 1, 200))
  for (case in every_family) {
    if (startsWith(deparse1(case[[1]]), "cbind")) next
    for (model in c(y ~ phi_gauss(x) + phi_random(id, v), y ~ phi_gp(x, kernel = "matern32") + g)) {
      expect_gradient(with_response(model, case[[1]]), d, weighted = FALSE, family = case[[2]])
    }
  }
  expect_gradient(count ~ phi_smooth(x), d, family = "negbin", correlation = ~ time | g)
  for (family in list(Gamma("log"), "tweedie")) {
    spread <- ~ g + phi_gauss(z) + phi_random(id)
    expect_gradient(size ~ phi_smooth(x), d, family = family, sigma = spread)
  }
})

test_that("gradients of a hidden field equal finite differences", {
  d <- family_data(200)
  for (model in c(count ~ g + phi_gp(x, z, by = g), count ~ phi_gp(x, by = z) + phi_random(g))) {
    case <- search_case(model, d, family = poisson)
    rows <- sited_rows(case$source$rows)
    terms <- case$state$terms
    terms[[1]] <- sited_term(with_settings(terms[[1]], list(kernel = "matern32")), rows)
    case$source <- memory_source(rows, terms, case$control)
    case$state$terms <- terms
    expect_slopes(case, deparse1(model))
  }
})

# The criterion of a state in the search's units, from the final solver on the rows themselves.
exact_score <- function(case, state) {
  terms <- lapply(finish_search(state)$terms, hold_shape)
  rows <- case$source$rows
  solve <- function(rows) {
    source <- memory_source(rows, terms, replace(case$control, "path", "dense"))
    solve_model(source, terms, state$lambda)[[1]]
  }
  best <- solve(rows)
  errors <- training_errors(best, rows, 1)
  left_out <- errors$residual / errors$complement
  for (fold in unique(rows$folds)) {
    own <- rows$folds == fold
    rest <- c(solve(slice_rows(rows, which(!own))), weight = 1)
    left_out[own] <- rows$y[own] - evaluate_model(list(rest), slice_rows(rows, which(own)))$mean
  }
  scores <- posterior_criteria(best, rows$n, weighted.mean(left_out^2, rows$weights))
  name <- sub("kfold", "loo", case$control$select)
  if (name == "reml") scores[[name]] else rows$n / 2 * log(scores[[name]])
}

test_that("the search's scores differ as those of criteria() do", {
  models <- c(
    y ~ phi_gauss(x) + phi_sigmoid(z) + v, y ~ phi_gauss(x, by = many) + many + phi_poly(z, 2),
    y ~ phi_gp(x, kernel = "matern32") + phi_gauss(z), y ~ phi_gp(x) + g, y ~ phi_gauss(x, z)
  )
  for (n in c(240, 2400)) {
    d <- searched_rows(n)
    for (model in if (n < 1000) models else models[1:2]) {
      for (select in names(criterion_names)) {
        case <- search_case(model, d, select)
        case$state$anchor <- double()
        size <- length(case$state$value) + length(case$state$lambda)
        states <- list(case$state, stepped(case$state, rep_len(c(-0.4, 0.3, -0.7), size)))
        found <- vapply(states, function(state) {
          run_search(case$source, state, case$control, "value", charged = FALSE)$score
        }, 0)
        expected <- vapply(states, exact_score, 0, case = case)
        expect_lt(abs(diff(found - expected)), 5e-3, label = paste(deparse1(model), select, n))
      }
    }
  }
})

test_that("cross-validation has gradients too", {
  for (select in c("loo", "gcv", "kfold")) {
    expect_gradient(y ~ phi_gauss(x) + phi_gauss(z, by = g), searched_rows(150), select = select)
  }
})
