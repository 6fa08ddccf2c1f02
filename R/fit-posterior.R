# Evaluating a model. A model holds the search's final state and, for each response, its `best`
# posterior. With select = "bayes" it also holds a `mixture`: posteriors with a `weight` each.

# The posteriors that make up the predictions of one response.
components <- function(model, r, spread = FALSE, whole = FALSE) {
  if (spread) model <- linearised_model(model, r)
  model$mixture[[r]] %||%
    list(c(if (spread) widened_posterior(model, r, whole) else model$best[[r]], list(weight = 1)))
}

# What a posterior needs to know of some rows: `design`, the columns; `kernels`, the weighted
# covariances of exact Gaussian processes with the training rows; `cross`, the same for each dual
# term; and `prior`, the prior variance or covariance that is in no primal column. The last three
# are in units of sigma^2. If the posterior is sparse, `design` has only the coefficients that are
# `shared`, and the others are as from grouped_features().
posterior_features <- function(posterior, rows, spread, joint = FALSE,
                               included = posterior$included %||% seq_along(posterior$terms)) {
  terms <- posterior$terms
  grouped <- !is.null(posterior$sparse) & vapply(terms, is_grouped, NA)
  z <- lapply(terms, function(term) {
    if (grouped[[term$id]] && is_sited(term)) {
      site_weights(term, rows, spread, joint, term$id %in% included)
    } else if (!term$id %in% included) {
      matrix(0, rows$n, if (grouped[[term$id]]) term$size else term_size(term))
    } else if (grouped[[term$id]]) {
      curve_columns(term, rows)
    } else {
      term_columns(term, rows)
    }
  })
  out <- kernel_features(posterior, terms[included], rows, z, spread, joint)
  if (any(posterior$omitted)) rows <- omit_plain(rows, posterior$omitted)
  if (is.null(posterior$sparse)) {
    out$design <- do.call(cbind, c(list(plain_columns(rows)), z))
    return(out)
  }
  owner <- posterior$owner
  c(out, grouped_features(posterior, rows, z[grouped]), list(
    design = do.call(cbind, c(list(shared_columns(rows)), z[!grouped])),
    shared = c(rows$block$shared %||% which(owner == 0), which(owner %in% which(!grouped)))
  ))
}

is_grouped <- function(term) !is.null(term$by) || is_sited(term)

# The `local` columns that rows have in their own levels, from those `z` of each grouped term; the
# `index` of the coefficient that each entry multiplies, or 0; and the `owner` of each column.
grouped_features <- function(posterior, rows, z) {
  terms <- Filter(is_grouped, posterior$terms)
  index <- Map(function(term, z) {
    before <- sum(posterior$owner < term$id)
    sites <- attr(z, "index")
    if (is.null(sites)) level_places(term, rows, before) else sites + before * (sites > 0)
  }, terms, z)
  plain <- if (!is.null(rows$local)) t(rows$block$index)[rows$level, , drop = FALSE]
  list(
    local = do.call(cbind, c(list(matrix(0, rows$n, 0), rows$local), z)),
    index = do.call(cbind, c(list(matrix(0L, rows$n, 0), plain), index)),
    owner = rep(c(0, vapply(terms, `[[`, 0, "id")), c(NROW(rows$block$index), vapply(z, ncol, 0)))
  )
}

# For each row, the places of its own level's coefficients in a term that has others `before` it.
level_places <- function(term, rows, before = 0L) {
  size <- as.integer(term$size)
  places <- rows$by[[term$id]] * size + rep(before + seq_len(size) - size, each = rows$n)
  dim(places) <- c(rows$n, size)
  places
}

# Molded rows in which some plain columns are zero.
omit_plain <- function(rows, omitted) {
  block <- rows$block
  rows$x <- shared_columns(rows)
  rows$x[, omitted[block$shared %||% TRUE]] <- 0
  if (!is.null(rows$local)) rows$local[, omitted[block$index[, block$levels]]] <- 0
  rows
}

# The features that are not columns: `kernels`, `cross` and `prior`, and those of a field.
kernel_features <- function(posterior, terms, rows, z, spread, joint) {
  whitening <- with_trait(terms, "whitening")
  out <- if (any(whitening)) field_features(posterior, rows, spread, joint) else list(prior = 0)
  for (term in terms[!whitening]) {
    lambda <- posterior$lambda[[term$id]]
    dual <- isTRUE(posterior$dual$terms[term$id])
    if (dual && (spread || term$infinite)) {
      cross <- t(weigh(term_kernel(term, posterior$dual$rows, rows), posterior$dual$rows)) / lambda
      out$cross <- set_for_term(out$cross, posterior$terms, term$id, cross)
      if (term$infinite) out$kernels <- (out$kernels %||% 0) + cross
    }
    if (spread && lambda > 0) {
      out$prior <- out$prior + extra_prior(posterior, term, rows, z[[term$id]], dual, joint)
    }
  }
  out
}

# The prior variance, over sigma^2, that a term has outside the primal columns.
extra_prior <- function(posterior, term, rows, columns, dual, joint) {
  if (is_sited(term)) {
    own <- attr(columns, "prior") %||% attr(site_weights(term, rows, TRUE, joint), "prior")
    return(own / posterior$lambda[[term$id]])
  }
  prior <- if (term$infinite || has_remainder(term, rows)) {
    multiplier <- rep_len(rows$multipliers[[term$id]] %||% 1, rows$n)
    multiplier <- multiplier / sqrt(level_ratios(term, rows))
    # What a spline leaves out has the penalty of its last column.
    weight <- if (has_trait(term, "spline")) penalty_weights(term)[[term$size]] else 1
    own <- (outside_columns(term, rows, columns, joint) %||% 0) /
      (weight * posterior$lambda[[term$id]])
    own <- own + new_level_prior(posterior, term, rows, joint)
    own <- own * if (joint) outer(multiplier, multiplier) else multiplier^2
    if (joint) same_level(own, term, rows, rows) else own
  }
  own <- if (dual) (if (joint) cpp_outer_gram(columns) else rowSums(columns^2))
  (prior %||% 0) + (own %||% 0) / posterior$lambda[[term$id]]
}

# That of the functions that one curve left out, times lambda and before any `by`.
outside_columns <- function(term, rows, columns, joint) {
  x <- term_input(term, rows)
  if (has_trait(term, "random") && !has_trait(term, "open_ended")) {
    return(NULL)
  }
  if (!is.null(rows$slopes)) {
    remainder <- slope_remainder(term, x, rows)
    return(if (joint) remainder else pmax(diag(remainder), 0))
  }
  if (!is.null(c(term$by, term$multiplier))) columns <- basis_columns(term, x, rows)
  phi_remainder(term$basis, x, columns, joint)
}

# That of a curve's own columns in the levels that are new.
new_level_prior <- function(posterior, term, rows, joint) {
  unseen <- rows$unseen[[term$id]]
  if (is.null(unseen) || term$size == 0) {
    return(0)
  }
  own <- basis_columns(term, term_input(term, rows), rows) *
    outer(unseen > 0, level_spreads(posterior, term))
  if (joint) cpp_outer_gram(own) else rowSums(own^2)
}

# The standard deviations, over sigma, of the coefficients of a new level. One that has no prior, as
# the line of a curve has none, varies as those of the known levels do.
level_spreads <- function(posterior, term) {
  variance <- mean(1 / (term[["structure"]]$diagonal %||% 1))
  penalty <- posterior$lambda[[term$id]] * penalty_weights(term) / variance
  known <- matrix(posterior$coefficients[posterior$owner == term$id], term$size)
  ifelse(penalty > 0, 1 / sqrt(penalty), sqrt(rowMeans(known^2)) / posterior$sigma)
}

# May a term with columns have prior variance outside them, at some rows?
has_remainder <- function(term, rows) has_trait(term, "partial") || any(rows_beyond(term, rows))

# Which rows are beyond an open-ended term's data, or in a new level? `FALSE` may stand for all.
rows_beyond <- function(term, rows) {
  unseen <- (rows$unseen[[term$id]] %||% 0) > 0
  if (!has_trait(term, "open_ended")) {
    return(unseen)
  }
  x <- term_input(term, rows)
  ends <- cpp_ranges(x)
  extent <- phi_survey(term$basis)$extent
  outside <- function(x) x < extent[[1]] | x > extent[[2]]
  if (any(outside(ends[1:2]))) outside(c(x)) | unseen else unseen
}

# The posterior mean at rows with the given features.
posterior_mean <- function(posterior, features) {
  mean <- c(design_times(posterior, features, posterior$coefficients))
  if (!is.null(features$kriged)) mean <- mean + features$kriged
  if (is.null(features$kernels)) {
    return(mean)
  }
  mean + c(cpp_multiply(features$kernels, posterior$dual$residual))
}

# Factors of the posterior covariance, which is sigma^2 (plus plus' - minus minus' + prior). The
# allowance for a dual term's settings has `columns` of the root. To these it adds
# `pivot_covariance()`, and `minus` times `white`.
posterior_factors <- function(posterior, design, cross) {
  if (is.null(cross)) {
    return(list(plus = cpp_multiply(design, posterior$root), minus = matrix(0, nrow(design), 0)))
  }
  minus <- cpp_solve_rows(Reduce(`+`, Filter(is.matrix, cross)), posterior$dual$lower)
  plus <- cpp_multiply(design - cpp_multiply(minus, posterior$dual$whitened), posterior$root)
  for (part in posterior$dual$added) {
    own <- cross[[part$term]]
    own <- if (!is.null(own)) pivot_covariance(own, part) else 0
    plus[, part$columns] <- plus[, part$columns] + own + cpp_multiply(minus, part$white)
  }
  list(plus = plus, minus = minus)
}

# The posterior variance, or covariance, in units of sigma^2.
posterior_variance <- function(posterior, features, joint = FALSE) {
  if (!is.null(posterior$sparse)) {
    shared <- design_times(posterior, features, posterior$root)
    shared <- if (joint) cpp_outer_gram(shared) else rowSums(shared^2)
    return(shared + sparse_variance(posterior$sparse, features, joint) + features$prior)
  }
  design <- features$design
  if (!is.null(features$carried)) design <- design - features$carried
  if (!is.null(posterior$dual)) design <- design[, posterior$primal, drop = FALSE]
  factors <- posterior_factors(posterior, design, features$cross)
  if (joint) {
    return(cpp_outer_gram(factors$plus) + (features$prior - cpp_outer_gram(factors$minus)))
  }
  rowSums(factors$plus^2) + pmax(features$prior - rowSums(factors$minus^2), 0)
}

# The mean and standard error of a weighted set of posteriors. It gives `mean`, and `se` if asked
# for.
evaluate_blocks <- function(mixture, rows, se,
                            features = function(...) posterior_features(..., spread = se)) {
  size <- max(vapply(mixture, feature_count, 0))
  blocks <- map_blocks(rows, 4 * size, function(rows) {
    parts <- lapply(mixture, function(posterior) {
      at <- features(posterior, rows)
      list(
        mean = posterior_mean(posterior, at),
        se = if (se) posterior$sigma * sqrt(posterior_variance(posterior, at))
      )
    })
    mix(parts, vapply(mixture, `[[`, 0, "weight"))
  })
  list(mean = unlist(lapply(blocks, `[[`, "mean")), se = unlist(lapply(blocks, `[[`, "se")))
}

# The `mean` and the whole `covariance` of a weighted set of posteriors.
evaluate_jointly <- function(mixture, rows, se, features) {
  mix_jointly(lapply(mixture, function(posterior) {
    at <- features(posterior, rows)
    covariance <- posterior$sigma^2 * posterior_variance(posterior, at, TRUE)
    list(mean = posterior_mean(posterior, at), covariance = covariance)
  }), vapply(mixture, `[[`, 0, "weight"))
}

# The `mean` and `covariance` of a mixture.
mix_jointly <- function(parts, weights) {
  mean <- mix(parts, weights)$mean
  list(mean = mean, covariance = Reduce(`+`, Map(function(part, weight) {
    weight * (part$covariance + tcrossprod(part$mean - mean))
  }, parts, weights)))
}

# How many numbers the features of one row hold.
feature_count <- function(posterior) {
  columns <- length(posterior$owner)
  if (!is.null(posterior$sparse)) {
    columns <- ncol(posterior$root) + sum(vapply(posterior$terms, function(term) {
      if (is_sited(term)) kriged_sites[["value"]] else term$size
    }, 0))
  }
  columns + (1 + sum(posterior$dual$terms)) * (posterior$dual$rows$n %||% 0)
}

# The mean and standard error of a mixture.
mix <- function(parts, weights) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  average <- function(value) Reduce(`+`, Map(`*`, lapply(parts, value), weights))
  mean <- average(function(part) part$mean)
  list(
    mean = mean,
    se = if (!is.null(parts[[1]]$se)) sqrt(average(function(part) part$se^2 + (part$mean - mean)^2))
  )
}

# The residuals and leverages of the training rows. It gives `residual`, and `complement`: one less
# the leverage. Under serial noise both are those of the whitened rows, and the residual is scaled
# back to its row's weight.
training_errors <- function(posterior, rows, r) {
  posterior <- extended_posterior(posterior, "steps")
  weights <- rows$weights %||% 1
  truncated <- any(vapply(posterior$terms, is_truncated, NA))
  dual <- posterior$dual
  if (!is.null(dual) && !truncated) {
    return(list(residual = dual$residual / sqrt(weights), complement = dual$complement))
  }
  # What a truncated Gaussian process dropped is in the standard errors, but not in the hat matrix.
  unit <- replace(posterior, c("sigma", "weight"), 1)
  for (t in which(vapply(unit$terms, is_truncated, NA))) unit$terms[[t]]$traits$partial <- FALSE
  if (length(unit$held) > 0) {
    bound <- cpp_multiply(unit$root, unit$held)
    unit$root <- unit$root - cpp_multiply(bound, unit$held, transpose_b = TRUE)
  }
  if (is.null(rows$serial)) {
    at <- evaluate_by_level(unit, rows)
    complement <- pmax(1 - weights * at$se^2, 0)
    return(list(residual = response_column(rows, r) - at$mean, complement = complement))
  }
  at <- evaluate_whitened(unit, rows)
  list(
    residual = (weigh(response_column(rows, r), rows) - at$mean) / sqrt(weights),
    complement = pmax(1 - at$se^2, 0)
  )
}

# The mean and standard error of a posterior at its training rows. Where a level has more rows than
# columns, it is evaluated with only its own, and a root of their covariance that is no wider.
evaluate_by_level <- function(posterior, rows) {
  first <- Find(is_grouped, posterior$terms)
  grouped <- which(vapply(posterior$terms, function(term) identical(term$by, first$by), NA))
  place <- lapply(posterior$terms, function(term) {
    matrix(which(posterior$owner == term$id), term$size)
  })
  shared <- !posterior$owner %in% grouped
  size <- sum(shared, vapply(place[grouped], nrow, 0))
  kernels <- any(!is.null(posterior$dual %||% posterior$field), has_sites(posterior$terms))
  if (is.null(first) || kernels || rows$n < max(level_rows, 2 * size) * length(first$levels)) {
    return(evaluate_model(list(posterior), rows, TRUE))
  }
  one <- replace(posterior, "sparse", list(NULL))
  for (t in grouped) one$terms[[t]][c("by", "levels", "local")] <- list(NULL, NULL, FALSE)
  out <- list(mean = double(rows$n), se = double(rows$n))
  level <- rows$by[[first$id]]
  rows$by[grouped] <- list(NULL)
  for (own in split(seq_len(rows$n), level)) {
    kept <- sort(c(which(shared), unlist(lapply(place[grouped], `[`, , level[[own[[1]]]]))))
    one[c("coefficients", "owner")] <- lapply(posterior[c("coefficients", "owner")], `[`, kept)
    one$root <- t(triangle(t(covariance_root(posterior, kept))))
    found <- evaluate_model(list(one), slice_rows(rows, own), TRUE)
    for (name in names(out)) out[[name]][own] <- found[[name]]
  }
  out
}

# With fewer rows in a level than this, going level by level costs more than it saves.
level_rows <- 500

# Is a term a Gaussian process with a finite basis?
is_truncated <- function(term) has_trait(term, "process") && !term$infinite

# One response of molded rows.
response_column <- function(rows, r) as.vector(if (is.matrix(rows$y)) rows$y[, r] else rows$y)

# The mean and standard error of a posterior at whitened rows.
evaluate_whitened <- function(posterior, rows) {
  if (suits_splines(posterior, rows)) {
    return(evaluate_splines(posterior, rows, TRUE, whiten = TRUE))
  }
  rows$place <- seq_len(rows$n)
  found <- do.call(rbind, map_blocks(rows, 4 * feature_count(posterior), function(block) {
    linked <- pick_rows(rows, union(block$place, rows$serial$previous[block$place]))
    at <- posterior_features(posterior, linked, FALSE)
    at$design <- weigh(at$design, linked)
    if (!is.null(at$local)) at[c("local", "index")] <- whiten_features(at, linked)
    take_rows(cbind(posterior_mean(posterior, at), posterior_variance(posterior, at)), 1:block$n)
  }))
  list(mean = found[, 1], se = posterior$sigma * sqrt(found[, 2]))
}
