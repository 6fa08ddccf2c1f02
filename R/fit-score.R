# The test of a phi term, given the other terms at their fitted settings. It must not use what the
# search chose for the term, which was chosen for fitting well. So the term is solved at reference
# settings that the response had no part in. If it has no effect, the scores of its modes (see
# fit-modes.R) are then independent normals. Each test sums their squares with the weights of a
# smoother of fixed degrees of freedom, which makes it a variance-component score test.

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

#' A model whose lambdas are those at which its curves adjust the tests of other terms
#' @inheritParams test_curve
#' @noRd
adjusting_model <- function(model, r) {
  best <- model$best[[r]]
  for (term in if (isTRUE(best$sigma > 0)) best$terms) {
    t <- term$id
    wanted <- min(adjusting_df * max(1, length(term$levels)), edf_caps(list(term)))
    lacking <- wanted - best$edf[[t + 1]]
    if (lacking <= 0 || takes_factors(term) || !isTRUE(model$open_lambda[t])) next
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

#' Test that a phi term has no effect
#' @param t (number) The term.
#' @param source (list) The source that the model was fitted to.
#' @param model (list) From `adjusting_model()`.
#' @param r (number) The response.
#' @param best (list) The posterior at the fitted settings, solved on `source`. The fit's own may be
#'   that of working responses one step older.
#' @param inflation (number) What the noise's family multiplies standard errors by.
#' @return The `statistic` and the `p` value.
#' @noRd
test_curve <- function(t, source, model, r, best, inflation = 1) {
  term <- model$terms[[t]]
  null <- solve_without(source, model, r, t = t)
  total <- penalised_minimum(null, source$n)
  df <- penalised_df(null, source$n)
  if (has_trait(term, "empty") || !isTRUE(total > 0 && df > 1)) {
    return(c(statistic = NA, p = NA))
  }
  if (has_trait(term, "whitening")) {
    return(test_field(null, solve_model(source, model$terms, model$lambda, r)[[1]], term))
  }
  tests <- do.call(rbind, lapply(reference_settings(term), function(reference) {
    model$terms[[t]] <- reference_term(term, reference$values, source)
    score_tests(source, model, t, r, list(total = total, df = df), inflation, reference$plan)
  }))
  tests[, "weight"] <- tests[, "weight"] / sum(tests[, "weight"])
  if (!has_trait(term, "constrained")) {
    size <- max(best$edf[[t + 1]], 1)
    explained <- max(1 - penalised_minimum(best, source$n) / total, 0)
    own <- ratio_test(explained / inflation^2, 1, size, df)
    tests <- rbind(tests, c(own, fitted_weight^(1 + chosen_count(term))))
  }
  tests <- tests[!is.na(tests[, "p"]), , drop = FALSE]
  if (nrow(tests) == 0) {
    return(c(statistic = NA, p = NA))
  }
  strongest <- which.min(tests[, "p"] / tests[, "weight"])
  c(statistic = tests[[strongest, 1]], p = cauchy_combination(tests[, "p"], tests[, "weight"]))
}

#' The test of a field, by its likelihood ratio
#'
#' A degree of freedom for each setting makes it conservative, since a field that has no variance
#' has no widths.
#' @param null,full (list) The posteriors without it and with it.
#' @param term (list) The process.
#' @noRd
test_field <- function(null, full, term) {
  df <- 1 + chosen_count(term)
  gain <- 2 * max(null$reml - full$reml, 0)
  c(statistic = gain / df, p = stats::pchisq(gain, df, lower.tail = FALSE))
}

#' Has a phi term no penalty and nothing chosen, so that its F test is exact?
#' @param term (list) With all its settings.
#' @noRd
is_plainly_tested <- function(term) term$unpenalised && chosen_count(term) == 0

#' A posterior's penalised sum of squares
#' @param posterior (list) A posterior.
#' @param n (number) The number of rows.
#' @noRd
penalised_minimum <- function(posterior, n) {
  if (isTRUE(posterior$sigma > 0)) posterior$sigma^2 * penalised_squares(posterior, n) else 0
}

#' The posterior of a model without some terms, and with all other settings held
#' @inheritParams test_curve
#' @param t (integer) The phi terms to leave out.
#' @param plain (logical) The plain columns to leave out.
#' @noRd
solve_without <- function(source, model, r, t = integer(), plain = FALSE) {
  if (any(source$rows$field$term$id %in% t)) {
    source <- memory_source(replace(source$rows, "field", list(NULL)), list(), list(path = "dense"))
  }
  lesser <- source
  # A column of zeros gets no estimate.
  lesser$reduce <- function(terms) {
    problem <- source$reduce(terms)
    for (id in t) problem$z[[id]][] <- 0
    # The problem's response has been shifted, which only an intercept undoes.
    if (source$intercept && isTRUE(plain[1])) {
      problem$y <- problem$y + outer(problem$x[, 1], source$shift / source$scale)
    }
    if (any(plain)) omit_plain(problem, plain) else problem
  }
  lesser$kernel <- function(term) source$kernel(term) * !term$id %in% t
  lesser$zeroed <- TRUE
  solve_model(lesser, model$terms, model$lambda, r)[[1]]
}

#' A term's reference settings
#' @param term (list) With all its settings.
#' @return A list of one or a few, each with its `values`, and its `plan`: rows of `tested_df`.
#' @noRd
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

#' A term with reference settings, a penalty and a finite basis
#' @inheritParams reference_settings
#' @param values (named list) The settings.
#' @inheritParams test_curve
#' @noRd
reference_term <- function(term, values, source) {
  term$unpenalised <- FALSE
  if (any(term$traits[["trained"]] %in% term$tunes) || has_trait(term, "adapted")) {
    term <- with_basis(term, phi_untrained(term$basis))
  }
  if (length(values) > 0) term <- with_settings(term, values)
  if (!term$infinite) {
    return(term)
  }
  with_basis(term, phi_truncate(term$basis, term_input(term, source$rows), reference_rank))
}

#' The score tests of a term at its reference settings
#' @inheritParams test_curve
#' @param null (list) The penalised sum of squares without the term, `total`, and its `df`.
#' @param plan (double matrix) Rows of `tested_df`.
#' @return A row for each test: its `statistic`, `p` value and `weight`.
#' @noRd
score_tests <- function(source, model, t, r, null, inflation, plan) {
  total <- null$total
  df <- null$df
  term <- model$terms[[t]]
  curves <- max(1, length(term$levels))
  solve <- function(lambda) {
    model$lambda[t, r] <- lambda
    solve_model(source, model$terms, model$lambda, r)[[1]]
  }
  # At this lambda each curve has less than one degree of freedom, so its modes keep their digits.
  lambda <- max(prior_trace(source, model$terms, t) / curves, .Machine$double.xmin)
  posterior <- solve(lambda)
  explained <- max(1 - penalised_minimum(posterior, source$n) / total, 0)
  if (is_dual(term, source) || term_size(term) > most_modes[["primal"]]) {
    # The weights of the modes are their degrees of freedom, of which two moments are known.
    edf <- posterior$edf[[t + 1]]
    squares <- edf + (solve(lambda * exp(moment_step))$edf[[t + 1]] - edf) / moment_step
    test <- ratio_test(explained / inflation^2, squares / edf, edf^2 / squares, df)
    return(cbind(rbind(test), weight = sum(plan[, "weight"])))
  }
  modes <- term_modes(posterior, t)
  seen <- which(modes$e > least_share * max(modes$e, least_share))
  shares <- (modes$g^2 / modes$s)[seen] * posterior$sigma^2 / total
  free <- df - penalised_df(posterior, source$n)
  line <- if (free > 0) max(explained - sum(shares), 0) else 0
  wanted <- plan[, "df"] + (free == 0) * plan[, "line"]
  wanted <- wanted * curves * length(term$varying)^(!takes_factors(term))
  ratios <- modes$e[seen] / modes$s[seen]
  multiples <- if (length(seen) > 0) smoother_lambda(ratios, wanted, plan[, "share"]) else 1
  found <- sapply(multiples, function(multiple) {
    weight <- ratios / (ratios + multiple)
    share <- line + sum(weight * shares / modes$e[seen])
    ratio_test(share / inflation^2, c(1, weight), c(free, rep(1, length(seen))), df)
  })
  cbind(t(found), weight = plan[seq_along(multiples), "weight"])
}

# The derivative of a term's degrees of freedom in its log lambda is differenced over this step.
moment_step <- 1e-4

#' The sum over the rows of a term's prior variance, times lambda
#' @inheritParams test_curve
#' @param terms (list) Terms with all their settings.
#' @noRd
prior_trace <- function(source, terms, t) {
  if (is_dual(terms[[t]], source)) {
    return(sum(diag(source$kernel(terms[[t]]))))
  }
  sum(evenly_penalised(source$reduce(terms)$z[[t]], penalty_weights(terms[[t]]))^2)
}

#' The multiples of lambda at which some modes have given degrees of freedom
#' @param ratios (double) The modes' signal-to-noise ratios, all positive.
#' @param wanted (double) The degrees of freedom.
#' @param share (double) The most that each may be of all the modes.
#' @noRd
smoother_lambda <- function(ratios, wanted, share) {
  # No wanted value is further than this, in log lambda, from all the ratios.
  logs <- seq(log(min(ratios)) - 4, log(sum(ratios)) + 4, length.out = 200)
  df <- colSums(stats::plogis(outer(log(ratios), logs, "-")))
  exp(stats::approx(df, logs, pmin(wanted, share * length(ratios)), rule = 2, ties = "mean")$y)
}

#' Test a weighted share of a sum of squares of independent normals
#' @param share (number) The weighted sum of some of the squares, over the sum of all.
#' @param weights,counts (double) The weights, and how many squares have each.
#' @param df (number) How many squares there are in all.
#' @return The `statistic`, an F ratio: the weighted mean square over that of the rest. And its `p`.
#' @noRd
ratio_test <- function(share, weights, counts, df) {
  size <- sum(weights * counts)
  if (!isTRUE(size > 0 && size < df)) {
    return(c(statistic = NA, p = NA))
  }
  share <- min(share, 1)
  ratio <- share / size / ((1 - share) / (df - size))
  p <- positive_chance(c(weights, 0) - share, c(counts, max(df - sum(counts), 0)))
  c(statistic = ratio, p = p)
}
