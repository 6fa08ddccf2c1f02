# The test of a phi term, given the other terms at their fitted settings. It must not use what the
# search chose for the term, which was chosen for fitting well. So the term is taken at reference
# settings that the response had no part in. If it has no effect, the scores of its modes (see
# fit-modes.R) are then independent normals. Each test sums their squares with the weights of a
# smoother of fixed degrees of freedom, which makes it a variance-component score test.
#
# The modes are the same at any lambda, and a term's coefficients tell what the model would lose
# without it. So one posterior serves all the terms of which nothing but lambda was chosen.

# Those degrees of freedom, for each curve and input; what a term with no free `line` gets more; the
# most that each may be of all the modes; and the weights of the tests in their combination. Most
# real effects are near a line. Where a width was chosen, the last column gives each its reference.
tested_df <- cbind(
  df = c(0.1, 1.5, 5, 12), line = c(0.5, 1, 1, 1), share = c(0.3, 0.5, 0.7, 0.9),
  weight = c(0.63, 0.24, 0.09, 0.04), width = c(1, 1, 2, 2)
)

# The reference widths, over those at which the search starts: for one input, and for more. The
# modes of the first are near polynomials, and the second has enough for the richest test.
reference_widths <- rbind(c(4, 1 / 3), c(4, 2 / 3))

# Nested candidates are tested at these places among them, and a process at this rank.
reference_candidates <- c(1, 3, 6)
reference_rank <- 100

# Structure too fine for the reference shows in the term as it was fitted. That test gets this
# weight, once for lambda and again for each other number that was chosen.
fitted_weight <- 1e-3

# A weak curve may have been shrunk because a correlated input fitted its signal as well, and that
# input would then seem to matter. So while others are tested, each curve whose lambda was chosen
# has at least this many degrees of freedom.
adjusting_df <- 3

# A model whose lambdas are those at which its curves adjust the tests of other terms.
adjusting_model <- function(model, r) {
  best <- model$best[[r]]
  for (term in if (isTRUE(best$sigma > 0)) best$terms) {
    t <- term$id
    wanted <- min(adjusting_df * max(1, length(term$levels)), edf_caps(list(term)))
    lacking <- wanted - best$edf[[t + 1]]
    if (lacking <= 0 || !is_curve(term) || !isTRUE(model$open_lambda[t])) next
    modes <- term_modes(best, t)
    ratios <- modes$e / pmax(modes$s, least_share)
    ratios <- ratios[ratios > least_share * max(ratios, 0)]
    if (length(ratios) == 0) next
    wanted <- sum(modes$e) + lacking / modes$count
    multiple <- smoother_lambda(ratios, wanted, max(tested_df[, "share"]))
    model$lambda[t, r] <- model$lambda[t, r] * min(multiple, 1)
  }
  model
}

# Test that each of some phi terms has no effect. It gives a list by term, with the `statistic` and
# `p` value of each of those.
test_curves <- function(fit, r, source, ids, inflation = 1) {
  model <- fit$model
  best <- model$best[[r]]
  shaped <- any(vapply(model$terms, is_moved, NA))
  delayedAssign("adjusting", adjusting_model(model, r))
  delayedAssign("held", !shaped && identical(adjusting$lambda, model$lambda))
  solve <- function(lambda) c(solve_model(source, model$terms, lambda, r)[[1]], memo = best$memo)
  delayedAssign("solved", solve(adjusting$lambda))
  # The posterior of a reweighted fit may be that of working responses one step older, so it does
  # not compare with others.
  delayedAssign("fitted", if (shaped || !is.null(fit$noise)) solve(model$lambda) else best)
  tests <- lapply(ids, function(t) {
    term <- model$terms[[t]]
    if (has_trait(term, "empty")) {
      return(untested)
    }
    if (has_trait(term, "whitening")) {
      return(test_field(solve_without(source, adjusting, r, t), solved, term))
    }
    if (has_many_levels(term)) {
      return(test_levels(t, source, adjusting, r, if (held) best else solved, inflation))
    }
    noise <- list(inflation = inflation, df = curve_test_df(fit, r, t))
    test <- test_curve(t, source, adjusting, r, if (held) fitted else solved, fitted, noise)
    if (rivals_series(fit, r, t)) {
      average_with_series(test, fit, r, source, t, fitted, inflation)
    } else {
      test
    }
  })
  replace(vector("list", length(model$terms)), ids, tests)
}

# Is a term's posterior other than the solution at its penalty?
is_moved <- function(term) has_trait(term, "constrained") || has_trait(term, "selected")

untested <- c(statistic = NA_real_, p = NA_real_)

# The test of one term, from the `posterior` at an adjusting model's settings and that `fitted`. The
# `noise` has an `inflation` of standard errors, and any `df` from uncertain variances.
test_curve <- function(t, source, model, r, posterior, fitted, noise) {
  term <- model$terms[[t]]
  delayedAssign("lesser", solve_without(source, model, r, t))
  null <- null_model(posterior, t, model$n, lesser)
  if (!isTRUE(null$total > 0 && null$df > 1)) {
    return(untested)
  }
  tests <- do.call(rbind, lapply(reference_settings(term), function(reference) {
    model$terms[[t]] <- reference_term(term, reference$values, source)
    reference_tests(t, source, model, r, posterior, lesser, null, noise, reference$plan)
  }))
  tests[, "weight"] <- tests[, "weight"] / sum(tests[, "weight"])
  if (!is_moved(term)) {
    explained <- max(1 - penalised_minimum(fitted, model$n) / null$total, 0)
    own <- ratio_test(explained, 1, max(fitted$edf[[t + 1]], 1), null$df, noise)
    tests <- rbind(tests, c(own, fitted_weight^(1 + chosen_count(term))))
  }
  tests <- tests[!is.na(tests[, "p"]), , drop = FALSE]
  if (nrow(tests) == 0) {
    return(untested)
  }
  strongest <- which.min(tests[, "p"] / tests[, "weight"])
  c(statistic = tests[[strongest, 1]], p = cauchy_combination(tests[, "p"], tests[, "weight"])[[1]])
}

# The tests of a `plan`, for a model that has the term at reference settings.
reference_tests <- function(t, source, model, r, posterior, lesser, null, noise, plan) {
  term <- posterior$terms[[t]]
  same <- identical(model$terms[[t]], term)
  modes <- if (same && has_all_modes(posterior, t)) term_modes(posterior, t)
  if (keeps_digits(modes$e, posterior)) {
    return(score_tests(modes, posterior$sigma, term, null, noise, plan))
  }
  if (is_exchangeable(source, model$terms, t, posterior)) {
    modes <- exchanged_modes(source, model$terms, t, r, posterior, lesser)
    return(score_tests(modes, 1, term, replace(null, "free", 0), noise, plan))
  }
  solve <- reference_solver(source, model, t, r)
  posterior <- solve()
  null <- null_model(posterior, t, model$n, lesser)
  modes <- if (has_all_modes(posterior, t)) term_modes(posterior, t)
  if (is.null(modes)) {
    test <- moment_test(posterior, solve(exp(moment_step)), t, null, noise)
    return(c(test, weight = sum(plan[, "weight"])))
  }
  score_tests(modes, posterior$sigma, term, null, noise, plan)
}

# Modes keep their digits if one has the first number of degrees of freedom, and each keeps the
# second share of its prior variance.
resolved_modes <- c(e = 0.01, s = 1e-8)

# Can modes with `e` degrees of freedom be taken from their posterior to any other lambda?
keeps_digits <- function(e, posterior) {
  largest <- max(e, 0)
  isTRUE(posterior$sigma > 0) && largest > resolved_modes[["e"]] &&
    1 - largest > resolved_modes[["s"]]
}

# Does term_modes() give a mode for each of a term's penalised columns? They need a diagonal prior.
has_all_modes <- function(posterior, t) {
  term <- posterior$terms[[t]]
  !isTRUE(posterior$dual$terms[t]) && !is_dependent(term) &&
    term_size(term) <= most_modes[["primal"]]
}

# Does a posterior tell what is lost without a term? Not if a column that was collinear with the
# term's free ones could take their place.
is_removable <- function(posterior, t) {
  own <- posterior$owner == t
  has_all_modes(posterior, t) && !(any(posterior$aliased[!own]) && any(posterior$penalty[own] == 0))
}

# Can a posterior give the modes that one of its terms has among other `terms`, with no new solve?
is_exchangeable <- function(source, terms, t, posterior) {
  all(
    is.null(posterior$dual %||% posterior$field), !posterior$terms[[t]]$unpenalised,
    isTRUE(posterior$sigma > 0), penalty_weights(terms[[t]]) > 0,
    has_all_modes(list(terms = terms), t), !is_dual(terms[[t]], source)
  ) && !is_factored(source, terms)
}

# Those modes, for a sigma of 1 and the lambda of reference_solver().
exchanged_modes <- function(source, terms, t, r, posterior, lesser) {
  problem <- source$reduce(terms)
  z <- evenly_penalised(problem$z[[t]], penalty_weights(terms[[t]]))
  z <- z / sqrt(max(sum(z^2) / max(1, length(terms[[t]]$levels)), .Machine$double.xmin))
  y <- problem$y[, r] * source$scale[[r]]
  blocks <- c(list(problem$x), problem$z[-t])
  own <- which(posterior$owner == t)
  if (is_removable(posterior, t)) {
    return(added_modes(z, y, blocks, dense_posterior(posterior), own))
  }
  lesser <- dense_posterior(lesser)
  rest <- list(root = lesser$root[-own, , drop = FALSE], owner = lesser$owner[-own])
  added_modes(z, y, blocks, rest, integer())
}

# The penalised sum of squares without a term, `total`, with its `df`; the share of it that the term
# `explained`, and how many `free` columns it has. The `lesser` posterior may not be evaluated.
null_model <- function(posterior, t, n, lesser) {
  minimum <- penalised_minimum(posterior, n)
  if (is_removable(posterior, t)) {
    own <- which(posterior$owner == t & !posterior$aliased)
    root <- covariance_root(posterior, match(own, posterior$primal))
    total <- minimum + sum(if (length(own) > 0) whitened_squares(posterior$coefficients[own], root))
    free <- sum(posterior$penalty[own] == 0)
  } else {
    total <- penalised_minimum(lesser, n)
    free <- posterior$unpenalised - lesser$unpenalised
  }
  list(
    total = total, df = penalised_df(posterior, n) + free, free = free,
    explained = max(1 - minimum / total, 0)
  )
}

# The test of a field, by its likelihood ratio. A degree of freedom for each setting makes it
# conservative, since a field that has no variance has no widths.
test_field <- function(null, full, term) {
  df <- 1 + chosen_count(term)
  gain <- 2 * max(null$reml - full$reml, 0)
  c(statistic = gain / df, p = stats::pchisq(gain, df, lower.tail = FALSE))
}

# Has a phi term no penalty and nothing chosen, so that its F test is exact?
is_plainly_tested <- function(term) term$unpenalised && chosen_count(term) == 0

# A posterior's penalised sum of squares.
penalised_minimum <- function(posterior, n) {
  if (isTRUE(posterior$sigma > 0)) posterior$sigma^2 * penalised_squares(posterior, n) else 0
}

# The posterior of a model without some terms, and with all other settings held.
solve_without <- function(source, model, r, t = integer(), plain = FALSE) {
  if (any(source$rows$field$term$id %in% t)) {
    source <- memory_source(replace(source$rows, "field", list(NULL)), list(), list(path = "dense"))
  }
  factored <- function() any(plain) && is_factored(source, model$terms)
  needed <- any(!is.null(held_rows(source)$frozen), has_sites(model$terms))
  if (factored() && (needed || flat_size(source, model$terms) > dense_columns)) {
    rows <- omit_plain(source$rows, plain)
    rows$intercept <- rows$intercept && !plain[[1]]
    source <- c(memory_source(rows, model$terms, list(path = source$path)), source["variance"])
    plain <- FALSE
  }
  lesser <- replace(source, c("dropped", "zeroed"), list(t, TRUE))
  # A column of zeros gets no estimate.
  lesser$reduce <- function(terms) {
    problem <- source$reduce(terms)
    for (id in t) problem$z[[id]][] <- 0
    # The problem's response has been shifted, which only an intercept undoes.
    if (source$intercept && isTRUE(plain[1])) {
      problem$y <- problem$y + outer(problem$x[, 1], source$shift / source$scale)
    }
    problem$x[, which(plain)] <- 0
    problem
  }
  lesser$kernel <- function(term) source$kernel(term) * !term$id %in% t
  solve <- if (factored()) dense_posteriors else solve_model
  solve(lesser, model$terms, model$lambda, r)[[1]]
}

# A term's reference settings. It gives a list of one or a few, each with its `values`, and its
# `plan`: rows of `tested_df`.
reference_settings <- function(term) {
  settings <- phi_settings(term$basis)
  spaces <- lapply(
    stats::setNames(nm = intersect(names(settings), term$chosen)), setting_space, settings, term
  )
  values <- lapply(spaces, `[[`, "start")
  if (!is.null(term$ratios)) values[[ratio_setting]] <- 1 + 0 * term$ratios
  offered <- phi_candidates(term$basis)
  picked <- if (any(names(offered) %in% term$chosen)) {
    places <- if (has_trait(term, "nested")) reference_candidates else 1
    offered[[1]][unique(pmin(places, length(offered[[1]])))]
  }
  variants <- lapply(picked, function(value) replace(values, names(offered), list(value)))
  if (is.null(picked)) variants <- list(values)
  space <- if (!is.null(term$width_name)) spaces[[term$width_name]]
  unlist(recursive = FALSE, lapply(variants, function(values) {
    if (is.null(space)) {
      return(list(list(values = values, plan = tested_df)))
    }
    lapply(seq_len(ncol(reference_widths)), function(j) {
      width <- space$start * reference_widths[[min(length(space$start), 2), j]]
      values[[term$width_name]] <- pmin(pmax(width, space$lower), space$upper)
      list(values = values, plan = tested_df[tested_df[, "width"] == j, , drop = FALSE])
    })
  }))
}

# A term with reference settings, a penalty and a finite basis.
reference_term <- function(term, values, source) {
  term$unpenalised <- FALSE
  term$structure <- NULL
  if (any(term$traits[["trained"]] %in% term$tunes) || has_trait(term, "adapted") ||
    has_trait(term, "selected")) {
    term <- with_basis(term, phi_untrained(term$basis))
  }
  if (is_sited(term)) term <- unsited_term(term)
  if (length(values) > 0) term <- with_settings(term, values)
  if (!term$infinite) {
    return(term)
  }
  with_basis(term, phi_truncate(term$basis, term_input(term, source$rows), reference_rank))
}

# A function that solves a model at a multiple of the lambda at which each of a term's curves has
# less than one degree of freedom, so that its modes keep their digits.
reference_solver <- function(source, model, t, r) {
  curves <- max(1, length(model$terms[[t]]$levels))
  delayedAssign("lambda", max(prior_trace(source, model$terms, t) / curves, .Machine$double.xmin))
  function(multiple = 1) {
    model$lambda[t, r] <- lambda * multiple
    solve_model(source, model$terms, model$lambda, r)[[1]]
  }
}

# The `statistic`, `p` value and `weight` of the score test for each row of a `plan`.
score_tests <- function(modes, sigma, term, null, noise, plan) {
  ratios <- modes$e / modes$s
  seen <- which(ratios > least_share * max(ratios, least_share))
  shares <- (modes$g^2 / modes$s)[seen] * sigma^2 / null$total
  line <- if (null$free > 0) max(null$explained - sum(shares), 0) else 0
  wanted <- plan[, "df"] + (null$free == 0) * plan[, "line"]
  wanted <- wanted * max(1, length(term$levels)) * length(term$varying)^(!takes_factors(term))
  ratios <- ratios[seen]
  multiples <- if (length(seen) > 0) smoother_lambda(ratios, wanted, plan[, "share"]) else 1
  found <- vapply(multiples, function(multiple) {
    weight <- ratios / (ratios + multiple)
    share <- line + sum(weight * shares / modes$e[seen])
    ratio_test(share, c(1, weight), c(null$free, rep(1, length(seen))), null$df, noise)
  }, untested)
  cbind(t(found), weight = plan[seq_along(multiples), "weight"])
}

# The derivative of a term's degrees of freedom in its log lambda is differenced over this step.
moment_step <- 1e-4

# The score test whose weights are the degrees of freedom of a term's modes. A posterior gives their
# sum, and with one a step `beyond` it that of their squares.
moment_test <- function(posterior, beyond, t, null, noise) {
  edf <- posterior$edf[[t + 1]]
  squares <- edf + (beyond$edf[[t + 1]] - edf) / moment_step
  ratio_test(null$explained, squares / edf, edf^2 / squares, null$df, noise)
}

# The sum over the rows of a term's prior variance, times lambda.
prior_trace <- function(source, terms, t) {
  if (is_dual(terms[[t]], source)) {
    return(sum(diag(source$kernel(terms[[t]]))))
  }
  if (is_factored(source, terms)) {
    return(solve_rows(source, terms, matrix(1, length(terms)), integer())$sizes[[t]])
  }
  sum(evenly_penalised(source$reduce(terms)$z[[t]], penalty_weights(terms[[t]]))^2)
}

# The multiples of lambda at which some modes have given degrees of freedom.
smoother_lambda <- function(ratios, wanted, share) {
  # No wanted value is further than this, in log lambda, from all the ratios.
  logs <- seq.int(log(sum(ratios)) + 4, log(min(ratios)) - 4, length.out = 200)
  df <- colSums(ratios / (ratios + tcrossprod(rep(1, length(ratios)), exp(logs))))
  wanted <- pmin.int(wanted, share * length(ratios))
  exp(stats::approx(df, logs, wanted, rule = 2, ties = "ordered")$y)
}

# Test a weighted share of a sum of squares of independent normals. It gives the `statistic`, an F
# ratio: the weighted mean square over that of the rest. And its `p`.
ratio_test <- function(share, weights, counts, df, noise) {
  size <- sum(weights * counts)
  if (!isTRUE(size > 0 && size < df)) {
    return(untested)
  }
  share <- min(share / noise$inflation^2, 1)
  ratio <- share / size / ((1 - share) / (df - size))
  p <- cpp_positive_chance(c(weights, 0) - share, c(counts, max(df - sum(counts), 0)))
  if (is.finite(noise$df) && is.finite(ratio)) {
    p <- max(p, cpp_positive_chance(c(weights / size, -ratio / noise$df), c(counts, noise$df)))
  }
  c(statistic = ratio, p = p)
}
