#' Score a grid of widths and lambdas
#'
#' Fits the model at each combination of width and smoothing parameter, and returns the scores of
#' [criteria()].
#'
#' @inheritParams basisreg
#' @param formula (formula) A model with one response and one `phi_*()` term.
#' @param width (numeric or `NULL`) The widths, each of which is used for all inputs. For a term
#'   with no width, give values of its own setting, such as the degree. `NULL` uses the value in the
#'   term if there is one, and otherwise a range that suits the data.
#' @param lambda (numeric or `NULL`) The smoothing parameters. `NULL` uses a range that suits the
#'   data.
#' @param ... Must be empty.
#' @param folds (whole number, vector or `NULL`) Folds, as in [basisreg()], for a column `kfold`.
#' @return A data frame of class `basisreg_grid`, with columns `width`, `lambda`, `edf`, `loo`,
#'   `gcv` and `reml`, and `kfold` if `folds` is given. Scores are `NA` if `lambda` is 0 and there
#'   are more basis functions than rows.
#' @examples
#' grid <- score_grid(y ~ phi_gauss(x), lecture_data, width = c(0.1, 0.5), lambda = c(0.01, 1))
#' grid
#' autoplot(grid, type = "fits", truth = function(x) sin(1 + x^2))
#' @export
score_grid <- function(formula, data = NULL, width = NULL, lambda = NULL, ..., folds = NULL,
                       weights = NULL, subset = NULL,
                       na.action = getOption("na.action")) { # nolint: object_name_linter.
  check_dots(...)
  local_progress("Scoring")
  extras <- list(
    weights = rlang::enquo(weights), subset = rlang::enquo(subset), folds = rlang::enquo(folds)
  )
  read <- read_model(formula, NULL, data, extras, na.action)
  blueprint <- read$blueprints$mean
  if (length(blueprint$terms) != 1 || NCOL(read$frame$columns[[blueprint$response]]) > 1) {
    fail("formula", "{.fn score_grid} needs one response and one {.code phi_*()} term.")
  }
  if (!is.null(lambda)) {
    check_numbers(lambda, "lambda", "finite and not negative", function(x) x >= 0)
  }
  proto <- prototype(read$frame$columns[[blueprint$terms[[1]]$inputs[[1]]]])
  width <- in_input_units(check_positive(width, "width"), proto, "width")
  folded <- !is.null(read$folds) || !is.null(read$frame$folds)
  control <- fit_control(blueprint$terms, NULL, if (folded) "kfold" else "loo", read$folds)
  prepared <- prepare_fit(blueprint, read$frame, c(control, noise = "gaussian"))
  setting <- grid_setting(prepared$terms[[1]], width)
  width <- width %||% default_widths(prepared$terms[[1]], setting)
  lambda <- lambda %||% (sum(prepared$rows$weights %||% prepared$rows$n) * 10^seq(-8, 1, by = 0.25))
  origin <- list(blueprints = read$blueprints, frame = read$frame, setting = setting)
  tables <- lapply(width, function(value) {
    tick(paste(setting, signif(value, 3)))
    data.frame(width = value, lambda = lambda, score_shape(origin, prepared, value, lambda))
  })
  structure(do.call(rbind, tables), class = c("basisreg_grid", "data.frame"), origin = origin)
}

# The name of the setting that a grid varies, or `NULL` if the term has none.
grid_setting <- function(term, width) {
  lacking <- length(term$tunes) == 0 && !is.null(width)
  if (is_trained(term) || has_trait(term, "empty") || lacking) {
    fail("argument", "{.code {term$label}} has no {.arg width} to vary.")
  }
  if (has_trait(term, "adaptive") || identical(term$traits[["field"]], "given")) {
    fail("argument", "{.fn score_grid} cannot score an adaptive or a sparse {.code {term$label}}.")
  }
  setting <- term$tunes[1]
  if (has_trait(term, "nested")) {
    for (value in width) {
      check_limit(check_count(value, "width"), setting, "The {setting} is %s", "Use a lower one.")
    }
  }
  setting
}

# The widths of a grid where the user gave none.
default_widths <- function(term, setting) {
  if (is.null(setting)) {
    NA_real_
  } else if (!setting %in% term$chosen) {
    term$basis[[setting]][[1]]
  } else if (identical(setting, term$width_name)) {
    phi_survey(term$basis)$bulk[[1]] * 2^seq(if (length(term$varying) > 1) -3 else -6, 2, by = 0.25)
  } else if (setting %in% names(term$space)) {
    own <- term$space[[setting]]
    steps <- seq(-4, 4, by = 0.25)
    values <- if (own$log) own$start[[1]] * 2^steps else own$start[[1]] + steps
    values[values >= max(own$lower) & values <= min(own$upper)]
  } else {
    candidate_values(term)
  }
}

# The blueprints of a grid with the varied setting fixed.
grid_blueprints <- function(origin, width) {
  blueprints <- open_blueprints(origin$blueprints)
  if (!is.null(origin$setting)) blueprints$mean$terms[[1]]$basis[[origin$setting]] <- width
  blueprints
}

# The fit at one pair of a grid.
grid_fit <- function(origin, width, lambda) {
  control <- c(fit_control(origin$blueprints$mean$terms, lambda), noise = "gaussian")
  fit_frame(grid_blueprints(origin, width), origin$frame, control)
}

# The scores of one width at all lambdas.
score_shape <- function(origin, prepared, width, lambda) {
  rows <- prepared$rows
  blueprint <- prepared$blueprint
  blueprint$terms[[1]]$basis[origin$setting] <- width
  terms <- suppressWarnings(learn_terms(blueprint, rows, NA), "basisreg_warning_constant")
  terms <- settle_on_sample(lapply(terms, hold_shape), rows, rows$n, prepared$control)
  source <- memory_source(rows, terms, prepared$control)
  check_model_size(source, terms)
  scores <- if (suits_profile(source, terms)) {
    profiled_scores(source, terms, lambda)
  } else {
    solved_scores(source, terms, lambda, prepared$control)
  }
  if (any(lambda == 0)) {
    # Least squares has no prior, and may drop columns, so it takes a fit of its own.
    plain <- tryCatch(
      criteria(suppressWarnings(grid_fit(origin, width, 0), "basisreg_warning")),
      basisreg_error_underdetermined = function(error) NULL
    )
    if (is.null(plain)) {
      scores[lambda == 0, ] <- NA
    } else {
      scores[lambda == 0, names(plain)] <- as.list(plain)
    }
  }
  scores
}

# The scores of a term at all lambdas, from one profile for each criterion.
profiled_scores <- function(source, terms, lambda) {
  problem <- ridge_problem(source, terms)
  curve <- function(select) {
    lambda_curve(factor_rest(problem, 1, 1, select), problem$z[[1]], terms, 1, source, select)
  }
  likelihood <- curve("reml")
  positive <- ifelse(lambda > 0, lambda, 1e-10 * likelihood$range[[1]])
  error <- function(select) curve(select)$error(positive, 1) * source$scale^2
  gcv <- error("gcv")
  rest <- solve_primal(rest_columns(problem, 1, 1), problem$y)
  scores <- data.frame(
    edf = attr(gcv, "edf"), loo = c(error("loo")), gcv = c(gcv),
    reml = likelihood$score(positive, 1) + likelihood_units(rest, source, 1)
  )
  if (!is.null(source$rows$folds)) scores$kfold <- c(error("kfold"))
  scores
}

# The same, by solving at each lambda.
solved_scores <- function(source, terms, lambda, control) {
  rows <- source$rows
  weights <- rows$weights %||% rep(1, rows$n)
  solve <- function(source, lambda) solve_model(source, terms, matrix(lambda))[[1]]
  scores <- as.data.frame(t(vapply(lambda, function(lambda) {
    tick(paste("lambda", signif(lambda, 3)))
    best <- solve(source, lambda)
    errors <- list(loo = left_out(training_errors(best, rows, 1)), weights = weights)
    posterior_criteria(best, rows$n, mean_square(errors))
  }, double(4))))
  for (fold in unique(rows$folds)) {
    own <- rows$folds == fold
    held <- slice_rows(rows, which(own))
    rest <- slice_rows(replace(rows, "folds", list(NULL)), which(!own))
    rest <- memory_source(rest, terms, control)
    scores$kfold <- (scores$kfold %||% 0) + vapply(lambda, function(lambda) {
      fitted <- evaluate_model(list(c(solve(rest, lambda), weight = 1)), held)$mean
      sum(weights[own] * (response_column(held, 1) - fitted)^2) / source$weight
    }, 0)
  }
  scores
}
