# Learning a sparse prior, from the ridge regression that the search has found. Expectation
# propagation (see tune-propagate.R) runs on the weighted least squares problem at the present fit.
# Its posterior mean is that of a ridge with a penalty and a prior mean for each input, which the
# engine then solves under any family, beside any other terms.

# The sparse prior must gain this much log likelihood over the ridge: about what its weights would
# gain by chance.
selection_margin <- 2

# Under a family, or beside other lambdas, the prior and the rest of the fit are found in turn. That
# ends when the term moves by less than the first number of noise deviations.
selection_turns <- c(change = 0.05, most = 3)

# Other terms of up to so many columns are solved with the inputs. A larger one is held at its fit.
joined_columns <- 1000

# The noise is at least this share of the variance that the rest of the model leaves.
least_noise <- 1e-6

# Refuse what a sparse prior cannot honour.
check_selection <- function(state, control) {
  if (control$average) {
    fail("argument", "A sparse prior has no one lambda to average over.", i = "Drop {.arg select}.")
  }
  if (length(state$best) > 1) {
    fail("argument", "A sparse prior takes one response.", i = "Fit each response by itself.")
  }
}

# A state whose terms have learned their sparse priors.
tune_selection <- function(source, state, control) {
  ids <- which(with_trait(state$terms, "selection"))
  check_selection(state, control)
  found <- vector("list", length(state$terms))
  moving <- ids
  for (turn in seq_len(selection_turns[["most"]])) {
    found[moving] <- lapply(moving, learn_selection, source, state, control)
    moving <- Filter(function(t) !is.null(found[[t]]$sites), moving)
    if (length(moving) == 0) break
    for (t in moving) state <- with_sites_of(state, t, found[[t]])
    state <- with_space(tune_model(source, state, control, "lambda"))
    state$best <- solve_state(source, state, control)
    alone <- !is_linked(source) && length(state$terms) + length(state$shape) == 1
    if (alone || max(vapply(found[moving], `[[`, 0, "change")) < selection_turns[["change"]]) break
  }
  for (t in ids) {
    state$terms[[t]]$basis$inclusion <- found[[t]]$inclusion()
    state$best[[1]]$terms[[t]] <- state$terms[[t]]
  }
  state
}

# A function that gives the `inclusion` of a term's inputs. And if it has a sparse prior, its
# `sites`, the `variances` over the noise's and the prior `mean` that give its posterior mean, and
# the `change` in its fit.
learn_selection <- function(t, source, state, control) {
  term <- state$terms[[t]]
  problem <- selection_problem(source, state, control, term)
  varying <- problem$norms > 0
  if (any(sum(problem$y^2) <= source$rounding[[1]], !any(varying), problem$df < 1)) {
    return(list(inclusion = function() double(term$size)))
  }
  noise <- problem[["variance"]] %||%
    max((state$best[[1]]$sigma / source$scale[[1]])^2, problem$least_noise, na.rm = TRUE)
  fresh <- !has_trait(term, "selected")
  sites <- if (fresh) ridge_sites(problem, noise / state$lambda[[t]], noise) else term$basis$sites
  sites$noise <- problem[["variance"]] %||% sites$noise
  first <- solve_sites(problem, sites)
  # A site's variance grows by a bounded factor in a round, and may need all inputs' share.
  found <- propagate(problem, sites, first, fresh * log2(term$size))
  inclusion <- function() {
    varying * inclusion_chances(found$cavity, found$sites, near_copies(problem, found$sites))
  }
  if (fresh && mixture_gain(found$sites, found$cavity) < selection_margin) {
    return(list(inclusion = inclusion))
  }
  before <- site_moments(sites, first$cavity)$mean
  moved <- problem$times(found$mean - before)
  variances <- found$ridge / found$sites$noise
  shrunk <- variances * problem$cross(problem$y - problem$times(found$mean))
  list(
    inclusion = inclusion,
    sites = found$sites, variances = variances, mean = (found$mean - shrunk) * source$scale[[1]],
    change = sqrt(sum(moved^2) / problem$df / found$sites$noise)
  )
}

# A state in which a term has the sites that were `found`. Its lambda is one over the mean variance.
with_sites_of <- function(state, t, found) {
  basis <- state$terms[[t]]$basis
  usual <- mean(found$variances)
  basis$sites <- found$sites
  basis$scale <- basis$unit * sqrt(usual / found$variances)
  # Only the first predictor takes an offset.
  basis$mean <- if (predictor_of(state$terms[[t]]) == 0) found$mean * sqrt(usual / found$variances)
  basis$wide <- basis$unit * sqrt(usual * found$sites$noise / found$sites$variance)
  state$terms[[t]] <- with_basis(state$terms[[t]], basis)
  state$lambda[t, ] <- 1 / usual
  state$open[[t]] <- FALSE
  state
}

# The rows of the working problem of one predictor, whose `variance` may be known.
predictor_rows <- function(source, state, control, predictor) {
  working <- working_source(source, state, control)
  rows <- c(working$rows, list(variance = working$variance))
  if (!is.null(rows[["frozen"]])) {
    at <- own_scores(expand_rows(source$rows, rows$frozen, rows$about), predictor)
    eta <- if (predictor == 0) rows$y else rows$about[, predictor + 1]
    rows[c("y", "weights")] <- list(eta + at$score / at$weight, at$weight)
  }
  rows
}

# The regression of what the rest of a model leaves on what it leaves of a term's inputs. It has the
# response `y` in the source's scale, and its `df`; the `norms` of the inputs; the `weight` of all
# rows; the noise's `variance` if that is known, and else the `least_noise`; and the functions
# `columns()`, `times()`, `cross()` and `kernel()`.
selection_problem <- function(source, state, control, term) {
  rows <- predictor_rows(source, state, control, predictor_of(term))
  rest <- rest_remover(rows, state, term, is_joint(source$noise))
  scale <- source$scale[[1]]
  y <- c(rest$remove(weigh(c(rows$y) - rest$held - source$shift[[1]], rows))) / scale
  if (has_trait(term, "selected")) term <- with_basis(term, phi_untrained(term$basis))
  # The search may have left the kernel of these very rows.
  held <- !is_linked(source) && is.null(rows$serial) && is_dual(term, source)
  design <- input_design(
    term, rows, rest$remove,
    if (held) source$kernel(term) else weigh_kernel(term_kernel(term, rows), rows)
  )
  spreads <- phi_survey(term$basis)$moments[2, ] / term$basis$scale
  problem <- list(
    y = y, df = rows$n - rest$free, norms = spreads^2,
    weight = sum(rows$weights %||% rows$n),
    variance = if (!is.null(rows[["variance"]])) rows$variance / scale^2,
    least_noise = least_noise * sum(y^2) / rows$n
  )
  if (rows$n <= term$size + 1) {
    return(c(problem, design))
  }
  # With more rows than inputs, a triangle stands for them.
  both <- triangle(cbind(design$columns(seq_len(term$size)), y))
  z <- both[, seq_len(term$size), drop = FALSE]
  delayedAssign("kernel", cpp_outer_gram(z))
  c(replace(problem, "y", list(both[, term$size + 1])), list(
    columns = function(own) z[, own, drop = FALSE], times = function(b) c(cpp_multiply(z, b)),
    cross = function(v) c(cpp_multiply(z, v, TRUE)), kernel = function() kernel
  ))
}

# How the other terms of a predictor are taken out of weighted rows: a function that will `remove`
# them, the number of their `free` columns, and the values of those that are `held`.
rest_remover <- function(rows, state, term, joint) {
  best <- state$best[[1]]
  others <- Filter(x = state$terms[-term$id], function(other) {
    predictor_of(other) == predictor_of(term) && !has_trait(other, "whitening")
  })
  joined <- vapply(others, function(other) {
    !other$infinite && !is_dependent(other) && term_size(other) <= joined_columns
  }, NA)
  ids <- vapply(others, `[[`, 0, "id")
  plain <- cbind(
    matrix(1, rows$n, joint), if (predictor_of(term) == 0) plain_columns(rows)
  )
  x <- weigh(do.call(cbind, c(list(plain), lapply(others[joined], term_columns, rows))), rows)
  penalty <- c(double(ncol(plain)), column_penalties(others[joined], state$lambda[ids[joined], 1]))
  solved <- solve_primal(list(x = x, penalty = penalty), double(rows$n))
  image <- cpp_multiply(x, solved$root)
  # The root of one less the hat matrix.
  found <- cpp_eigen(cpp_multiply(image, image, TRUE))
  image <- cpp_multiply(image, t(t(found$vectors) / sqrt(1 + sqrt(pmax(1 - found$values, 0)))))
  best[c("included", "omitted", "weight")] <- list(ids[!joined], rep(TRUE, sum(best$owner == 0)), 1)
  list(
    remove = function(values) values - cpp_multiply(image, cpp_multiply(image, values, TRUE)),
    free = solved$unpenalised,
    held = if (all(joined)) 0 else evaluate_blocks(list(best), rows, FALSE)$mean
  )
}

# The functions of a problem whose inputs are never copied whole. Their weighted kernel matrix,
# `whole`, is evaluated only if it is needed.
input_design <- function(term, rows, remove, whole) {
  x <- term_input(term, rows)
  if (is.null(dim(x))) x <- cbind(x)
  basis <- term$basis
  multiplier <- rows$multipliers[[term$id]] %||% 1
  delayedAssign("kernel", remove(t(remove(whole))))
  list(
    columns = function(own) {
      z <- cpp_standardise(as.matrix(x[, own, drop = FALSE]), basis$center[own], basis$scale[own])
      remove(weigh(z * multiplier, rows))
    },
    times = function(b) c(remove(weigh(input_times(term, rows, b), rows))),
    cross = function(v) c(term_cross(term, rows, c(weigh_back(c(remove(v)), rows)))),
    kernel = function() kernel
  )
}

# A posterior whose sparse priors have the covariance of their sites. It keeps its mean.
widen_selection <- function(posterior, source) {
  ids <- which(with_trait(posterior$terms, "selected"))
  if (length(ids) == 0) {
    return(posterior)
  }
  terms <- posterior$terms
  coefficients <- posterior$coefficients
  for (t in ids) {
    basis <- terms[[t]]$basis
    own <- posterior$owner == t
    multiples <- ifelse(is.finite(basis$scale), basis$wide / basis$scale, 0)
    coefficients[own] <- coefficients[own] * multiples
    terms[[t]]$basis$scale <- basis$wide
  }
  wide <- solve_model(source, terms, cbind(posterior$lambda))[[1]]
  wide[c("coefficients", "reml")] <- list(coefficients, posterior$reml)
  if (!is.null(wide$dual)) wide$dual$residual <- posterior$dual$residual
  with_rss(wide, posterior$rss / source$scale[[1]]^2, source, 1)
}
