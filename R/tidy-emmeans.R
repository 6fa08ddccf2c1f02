#' Marginal means, effects and model checks
#'
#' The packages below work on a fit of one response much as they do on [lm()] or [glm()]. They use
#' the training rows that the fit holds, and you name variables as they are in the data. For robust
#' errors and further tests, see [basisreg-robust].
#'
#' # emmeans
#' Estimates, standard errors and degrees of freedom are those of [predict.basisreg()]. A fit from
#' [basisreg_chunks()] needs `data`. `vcov.` is refused for [phi_gp()] and `select = "bayes"`, and
#' `emtrends()` is meaningless for the exponential kernel, whose curves have no slope.
#'
#' Under a `family`, means are on the scale of the link unless you give `type = "response"`.
#' * Those of an ordinal fit are measured from its mean cut point. Give `mode = "prob"` for the
#'   probabilities of its classes.
#' * A multinomial fit gives those probabilities, and a fit with `zero` gives its whole mean, with
#'   symmetric intervals. Give `mode = "latent"` for the first predictor.
#' * None of these three may have a [phi_gp()] term.
#'
#' emmeans assumes constant Gaussian noise. Under any other, it gives no prediction intervals or
#' bias adjustments unless you give it a `sigma`.
#'
#' # marginaleffects
#' Estimates are those of [predict.basisreg()]. Intervals use normal quantiles unless you give `df`.
#' Under a `family`, `predictions()` makes them on the scale of the link, unless you give `type`,
#' `by` or `hypothesis`. `vcov` may be a matrix, a function, a name such as `"HC3"`, or a formula of
#' clusters.
#'
#' Beyond its data, a [phi_smooth()] may bend in ways that its coefficients do not describe.
#' `get_coef()` lists one more coefficient for each end, named `(beyond)`, to allow for that. This
#' is exact for a prediction, and approximate for a slope or an average.
#'
#' Standard errors are refused for [phi_gp()], for `select = "bayes"`, and in a wide gap between the
#' centres of a basis. They are also refused where coefficients nearly cancel, as in a very wide
#' basis or the raw powers of a year. Use emmeans there, or give `vcov = FALSE`.
#'
#' # ggeffects and effects
#' `ggpredict()` gives the values and intervals of [predict.basisreg()], or robust intervals if you
#' ask for them. It refuses ordinal and multinomial fits.
#'
#' `Effect()` holds other numbers at their means, and averages over other factors in their observed
#' proportions. It needs emmeans to be installed. It refuses `fixed.predictors`, and ordinal,
#' multinomial, Cox and `zero` models.
#'
#' # parameters and performance
#' The parameters of a fit are the plain effects of [summary()]; [test_terms()] tests the rest.
#'
#' * In `compare_performance()`, give the models one by one and put a fit from [basisreg()] first.
#'   Otherwise performance does not recognise them.
#' * `check_overdispersion()` compares the Pearson residuals with [df.residual()], under the fit's
#'   own family.
#' * `check_model()` leaves out collinearity if the fit has a curve. It refuses Student and skewed
#'   noise, and ordinal, multinomial, Cox and `zero` models: use [autoplot()][autoplot.basisreg].
#'
#' # Random effects
#' These packages treat [phi_random()] terms, and curves `by` their groups, as they treat the random
#' effects of `lme4::lmer()`.
#'
#' * emmeans, `Effect()` and `ggpredict()` describe the typical group, whose random effects are
#'   zero, even where `ggpredict()` prints a level under "Adjusted for". For the groups themselves,
#'   name the group in its `terms` and give `type = "random"`.
#' * marginaleffects and `insight::get_predicted()` include each row's own effects, unless you give
#'   `re.form = NA` or name terms in `exclude`. marginaleffects warns that it does not know these
#'   arguments, but they work.
#' * The standard errors of marginaleffects are those of the fixed part. For the uncertainty about
#'   one group, use [predict.basisreg()].
#' * emmeans and parameters use Satterthwaite's degrees of freedom, and refuse Kenward and Roger's.
#' * `performance::icc()` and `r2()` are those of Nakagawa, Johnson and Schielzeth (2017). Curves
#'   count as fixed, and a hidden series counts as noise.
#'
#' @examplesIf requireNamespace("emmeans", quietly = TRUE)
#' fit <- basisreg(mpg ~ phi_gauss(wt) + factor(am), mtcars)
#' emmeans::emmeans(fit, pairwise ~ am)
#' emmeans::emtrends(fit, ~wt, var = "wt", at = list(wt = 2:4))
#' @name basisreg-effects
NULL

# nolint start: object_name_linter.

#' @exportS3Method emmeans::recover_data
recover_data.basisreg <- function(object, data = NULL, ...) {
  # emmeans hides an error from this method behind its own, so refusals wait for emm_basis().
  object <- open_fit(object)
  sampled <- is.null(data) && !is.null(object$chunks)
  blueprint <- fixed_blueprint(object)
  idle <- idle_keys(object, random_places(object))
  names <- fixed_variables(object)
  if (is.null(data)) {
    data <- as_table(lapply(object$frame$columns[names], own_copy), object$frame$n)
    data[["(weights)"]] <- object$frame$weights
  } else {
    frame <- new_frame(blueprint, data, name = "data", idle = idle)
    data <- stats::na.omit(as_table(frame$columns[names], frame$n))
  }
  for (name in names) {
    classed <- is_span(data[[name]]) || inherits(data[[name]], c("units", "haven_labelled"))
    if (classed && !is_categorical(data[[name]])) data[[name]] <- as_numbers(data[[name]], name)
  }
  if (length(names) == 0) {
    # This is how emmeans represents a model with no variables.
    names <- "1"
    data[[names]] <- 1
  }
  structure(
    data,
    call = call("basisreg", blueprint$formula), predictors = names, responses = character(),
    terms = structure(stats::delete.response(variable_terms(blueprint)), sampled = sampled)
  )
}

#' @exportS3Method emmeans::emm_basis
emm_basis.basisreg <- function(object, trms, xlev, grid, vcov. = NULL, ...) {
  object <- open_gridded(object, trms)
  passed <- list(...)
  method <- passed[["lmer.df"]] %||% passed[["mode"]]
  if (all("re.form" %in% names(passed), is.null(passed$re.form))) {
    fail("argument", "emmeans always leaves out the random terms.", i = "Use {.fn predict}.")
  }
  # emmeans averages dates and durations as bare numbers.
  prototypes <- object$blueprints$mean$prototypes
  for (name in intersect(names(grid), names(prototypes))) {
    if (!is.object(grid[[name]])) grid[[name]] <- restore_variable(grid[[name]], prototypes[[name]])
  }
  excluded <- union(random_places(object), excluded_places(object, NULL, passed[["re.form"]]))
  at <- prediction_rows(object, grid, excluded = excluded)
  if (!is.null(at$complete)) {
    fail("missing", "The reference grid has missing values.", i = "Check {.arg at}.")
  }
  if (is_joint(object$noise)) {
    return(joint_basis(object, at$rows, excluded, method, vcov.))
  }
  check_df_method(object, method)
  # A covariance that is given is of the coefficients alone.
  if (!is.null(vcov.)) object$model$best[[1]]$linearised <- NULL
  typical <- function(mixture) lapply(mixture, without_terms, object$blueprints$mean, excluded)
  mixture <- typical(components(object$model, 1, TRUE))
  best <- mixture[[1]]
  by_values <- needs_values(object, best, at$rows, !is.null(vcov.))
  basis <- if (by_values) {
    if (!is.null(vcov.)) {
      fail("argument", "{.arg vcov.} needs a model whose coefficients hold all its uncertainty.")
    }
    if (any(best$aliased[best$owner > 0])) {
      fail(
        "underdetermined", "emmeans cannot tell what is estimable in this model.",
        i = "Give every term a positive {.arg lambda}."
      )
    }
    value_basis(mixture, at$rows)
  } else {
    if (is.function(vcov.)) vcov. <- rlang::exec(vcov., object, !!!own_arguments(vcov., ...))
    fixed <- is_fixed(object)[!best$aliased]
    covariance <- diag(0, length(fixed))
    covariance[fixed, fixed] <- fixed_covariance(object, vcov. %||% stats::vcov(object))
    x <- reported_columns(object, at$rows, excluded)
    list(X = x, bhat = unname(stats::coef(object)), V = covariance)
  }
  covariance <- function(mixture) {
    if (by_values) value_basis(typical(mixture), at$rows)$V else kept_covariance(mixture[[1]])
  }
  c(basis, list(
    nbasis = null_basis(object, length(basis$bhat)),
    misc = grid_options(object),
    dffun = function(k, dfargs) dfargs$of(k),
    dfargs = list(of = grid_df(object, method, covariance))
  ))
}

# nolint end

# A fit of one response, whose reference grid did not come from the sample that chunks leave.
open_gridded <- function(fit, terms) {
  fit <- open_single(fit, "emmeans")
  if (isTRUE(attr(terms, "sampled"))) {
    fail(
      "chunks", "emmeans needs the training rows, which a fit from chunks does not keep.",
      i = "Give it {.arg data}: rows with the levels and the means to use."
    )
  }
  fit
}

# The covariance of a posterior's coefficients that are not collinear.
kept_covariance <- function(posterior) {
  coefficient_covariance(posterior)[!posterior$aliased, !posterior$aliased, drop = FALSE]
}

# The function that gives the degrees of freedom of a contrast of some parameters, which have a
# `covariance(mixture)`.
grid_df <- function(fit, method, covariance) {
  if (identical(method, "asymptotic")) {
    return(function(k) Inf)
  }
  slopes <- variance_slopes(fit$model, 1, covariance)
  whole <- if (!is.null(slopes)) c(covariance(components(fit$model, 1, TRUE)))
  function(k) {
    if (is.null(slopes)) {
      interval_df(fit)
    } else {
      satterthwaite(fit, 1, sum(k %o% k * whole), c(k %o% k) %*% slopes)
    }
  }
}

# Must a reference grid be described by the values of the terms, not by their coefficients?
needs_values <- function(fit, posterior, rows, given) {
  extended <- length(posterior$owner) > length(fit$model$best[[1]]$owner)
  if (any(beyond_coefficients(fit), extended, vapply(posterior$terms, has_remainder, NA, rows))) {
    return(TRUE)
  }
  # Random effects may be too many for a covariance matrix, and the grid has no use for them.
  !given && (length(random_places(fit)) > 0 ||
    variance_rounding(posterior, rows) > tolerated_rounding[["emmeans"]])
}

# The arguments, of those that emmeans passes on, that are meant for a `vcov.` function.
own_arguments <- function(fun, ...) {
  given <- list(...)
  given <- given[setdiff(names(given), c("misc", "options"))]
  own <- identical(fun, stats::vcov) || !"..." %in% names(formals(fun))
  if (own) given[intersect(names(given), names(formals(fun)))] else given
}

# What emmeans is to know of a fit's link and noise.
grid_options <- function(fit) {
  misc <- if (is.null(fit$noise)) list() else list(postGridHook = sigma_withholder(fit))
  if (!has_link(fit)) {
    return(misc)
  }
  family <- as_family(fit$noise)
  misc <- emmeans::.std.link.labels(family, misc)
  if (!is.null(fit$noise[["given"]]) && !family$link %in% named_links) {
    misc$tran <- c(family[c("linkfun", "linkinv", "mu.eta", "valideta")], name = family$link)
  }
  misc
}

# A hook that takes a fit's one sigma from a reference grid, since its noise has no such thing.
sigma_withholder <- function(fit) {
  sigma <- stats::sigma(fit)
  function(grid, ...) {
    if (identical(grid@misc$sigma, sigma)) grid@misc$sigma <- NA_real_
    grid
  }
}

# Is a fit more than its coefficients, as a Gaussian process or an average of models is?
beyond_coefficients <- function(fit) {
  !is.null(fit$model$mixture) || any(with_trait(fit$model$terms, "process"))
}

# The share of a variance that may be rounding error. emmeans has an exact way to turn to, and
# marginaleffects can only be refused.
tolerated_rounding <- c(emmeans = 1e-8, marginaleffects = 1e-2)

# The most that rounding can move a variance taken from the coefficients' covariance, as a share. A
# wide basis with a tiny lambda has huge coefficients that cancel. Their covariance then loses twice
# as many digits as the root of it that `predict()` uses.
variance_rounding <- function(posterior, rows) {
  if (!any(posterior$penalty > 0) || !is.null(posterior$dual %||% posterior$field)) {
    return(0)
  }
  posterior <- dense_posterior(posterior)
  x <- design_matrix(posterior$terms, rows)
  uncancelled <- c(abs(x) %*% sqrt(rowSums(posterior$root^2)))^2
  .Machine$double.eps * max(0, uncancelled / rowSums((x %*% posterior$root)^2), na.rm = TRUE)
}

# A basis for emmeans whose parameters are the plain coefficients and the values of each term. Each
# term has columns of its own, because emmeans averages over `nuisance` factors by column. It gives
# `X`, `bhat` and `V`. Collinear plain columns have `NA` in `bhat`, and no place in `V`.
value_basis <- function(mixture, rows) {
  twins <- lapply(mixture[[1]]$terms, function(term) {
    own <- lapply(rows[c("inputs", "by", "multipliers", "unseen")], `[[`, term$id)
    values <- do.call(cbind, own)
    keys <- apply(values, 1, function(row) paste(sprintf("%a", as.double(row)), collapse = " "))
    match(keys, keys)
  })
  places <- lapply(twins, unique)
  size <- sum(lengths(places))
  check_matrix_size(max(size, rows$n), size, "Use a smaller reference grid.")
  parts <- lapply(mixture, value_posterior, lapply(places, slice_rows, rows = rows))
  joint <- mix_jointly(parts, vapply(mixture, `[[`, 0, "weight"))
  aliased <- c(mixture[[1]]$aliased[mixture[[1]]$owner == 0], logical(size))
  indicators <- Map(function(twin, place) outer(twin, place, "=="), twins, places)
  list(
    X = do.call(cbind, c(list(plain_columns(rows)), indicators)),
    bhat = replace(joint$mean, aliased, NA), V = joint$covariance[!aliased, !aliased, drop = FALSE]
  )
}

# The joint posterior of the plain coefficients, and of each term at rows of its own. A wide term
# and the intercept may nearly cancel, so the intercept takes over each term's level. It gives
# `mean` and `covariance`.
value_posterior <- function(posterior, rows) {
  whole <- marginal_posterior(posterior)
  posterior <- replace(whole, "sparse", list(NULL))
  plain <- posterior$owner == 0
  included <- posterior$included %||% seq_along(rows)
  blocks <- lapply(seq_along(rows), function(t) {
    block <- posterior_features(posterior, rows[[t]], TRUE, TRUE, included = intersect(t, included))
    block$design[, plain] <- 0
    block
  })
  effects <- diag(1, sum(plain), length(plain))
  for (t in seq_along(blocks)) {
    if (!rows[[t]]$intercept || posterior$aliased[[1]]) break
    level <- blocks[[t]]$design[1, ]
    effects[1, ] <- effects[1, ] + level
    blocks[[t]]$design <- sweep(blocks[[t]]$design, 2, level)
  }
  blocks <- c(list(list(design = effects, prior = 0)), blocks)
  owner <- rep(seq_along(blocks), vapply(blocks, function(block) nrow(block$design), 0L))
  features <- list(
    design = do.call(rbind, lapply(blocks, function(block) block$design - (block$carried %||% 0))),
    prior = diag(0, length(owner))
  )
  for (b in seq_along(blocks)) {
    features$prior[owner == b, owner == b] <- blocks[[b]]$prior
  }
  for (t in which(posterior$dual$terms %||% FALSE)) {
    cross <- matrix(0, length(owner), posterior$dual$rows$n)
    cross[owner == t + 1, ] <- blocks[[t + 1]]$cross[[t]]
    features$cross <- set_for_term(features$cross, posterior$terms, t, cross)
  }
  if (!is.null(whole$sparse)) {
    used <- which(colSums(features$design != 0) > 0)
    features$design <- features$design[, used, drop = FALSE]
    posterior$root <- covariance_root(whole, used)
  }
  list(
    mean = unlist(lapply(blocks, posterior_mean, posterior = posterior)),
    covariance = posterior$sigma^2 * posterior_variance(posterior, features, TRUE)
  )
}

# The directions of the parameters that the data do not determine, in emmeans' form. It gives a
# matrix with orthonormal columns, or a single `NA` if there are none.
null_basis <- function(fit, size) {
  best <- fit$model$best[[1]]
  if (!any(best$aliased)) {
    return(matrix(NA))
  }
  x <- reported_columns(fit, weighted_rows(training_rows(fit, "emmeans, for collinear columns,")))
  free <- which(best$penalty == 0 & !best$aliased)
  aliased <- which(best$aliased)
  directions <- matrix(0, size, length(aliased))
  directions[cbind(aliased, seq_along(aliased))] <- -1
  directions[free, ] <- qr.coef(qr(x[, free, drop = FALSE], LAPACK = TRUE), x[, aliased])
  qr.Q(qr(directions))
}

# The basis of a joint fit. The "latent" `mode` has its first predictor, and "response" what it
# predicts, by the delta method: for classes, those are levels of a further factor.
joint_basis <- function(fit, rows, excluded, mode, given) {
  linear <- !has_further(fit) || fit$noise$family == "ordinal"
  mode <- check_choice(
    mode %||% if (linear) "latent" else "response", c("latent", "response", "prob"), "mode"
  )
  if (beyond_coefficients(fit) || any(fit$model$best[[1]]$aliased)) {
    fail(
      "coefficients", "With this family, emmeans cannot serve {.fn phi_gp} or collinear columns."
    )
  }
  fixed <- is_fixed(fit)
  covariance <- get_vcov.basisreg(fit, given)
  basis <- list(nbasis = matrix(NA), dffun = function(k, dfargs) Inf, dfargs = list())
  if (mode == "latent") {
    x <- reported_columns(fit, rows, c(excluded, further_places(fit)))
    if (fit$noise$family == "ordinal") {
      cuts <- column_terms(fit) %in% further_places(fit)
      x[, cuts] <- -1 / sum(cuts)
    }
    if (is_cox(fit$noise)) {
      x <- sweep(x, 2, colMeans(reported_columns(fit, weighted_rows(molded_rows(fit)), excluded)))
    }
    misc <- if (!has_classes(fit$noise)) emmeans::.std.link.labels(stats::family(fit), list())
    bhat <- unname(stats::coef(fit)[fixed])
    return(
      c(
        basis, list(X = x[, fixed, drop = FALSE], bhat = bhat, V = covariance, misc = as.list(misc))
      )
    )
  }
  if (!has_further(fit)) {
    fail("argument", "Give {.code type = \"response\"} in place of {.arg mode}.")
  }
  found <- joint_jacobian(fit, rows, excluded)
  slopes <- found$jacobian[, fixed, drop = FALSE]
  classes <- if (has_classes(fit$noise)) {
    list(ylevs = stats::setNames(list(fit$noise$levels), fit$blueprints$mean$response))
  }
  c(basis, list(
    X = diag(length(found$mean)), bhat = found$mean, V = slopes %*% covariance %*% t(slopes),
    misc = c(classes, offset.mult = list(0))
  ))
}
