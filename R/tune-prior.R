# Terms as the search takes them: blocks of columns, each with a prior. See src/prior/prior.h.

# A block of a term. In cells it has `copies` for the levels of a `by`, which may be `local`.
new_block <- function(prior, term, state, copies = max(1, length(term$levels)),
                      local = term$local) {
  own <- state$space$term == term$id
  # With no penalty a basis still needs a little, to keep its equations regular while it moves.
  penalised <- !term$unpenalised || any(own)
  c(prior, list(
    term = term$id * penalised, first = sum(state$space$term < term$id), settings = sum(own),
    copies = copies, local = local, most = limits$searched_columns
  ))
}

# The blocks of a term at some inputs.
term_blocks <- function(term, state, x, map = NULL) {
  force(x)
  shaped <- has_open_shape(term)
  native <- if (is.null(term$penalty %||% map)) phi_native(term$basis, x, shaped)
  if (!is.null(native)) {
    return(list(new_block(native, term, state)))
  }
  evaluate <- function(term, ...) {
    z <- evaluate_basis(term, x, ...)
    if (!is.null(z)) (map %||% identity)(z)
  }
  fixed <- if (!shaped || !is.null(term$penalty)) evaluate(term)
  columns <- function(term, anchor) {
    if (!shaped) {
      fixed
    } else if (length(anchor) == 0 || !is.null(term$penalty)) {
      # The weights of a penalty are those of the exact columns.
      evaluate(term)
    } else {
      evaluate(term, phi_relax, anchor)
    }
  }
  gradient <- if (is.null(term$penalty)) {
    function(term, ...) evaluate(term, phi_gradient, ...)
  }
  lapply(split_penalised(term, state, fixed, columns, gradient), function(prior) {
    new_block(prior, term, state)
  })
}

# The blocks of a term on the rows, which a field may have made `white`.
row_blocks <- function(term, source, state, rows, white) {
  if (has_trait(term, "whitening")) {
    return(whole_blocks(term, state, matrix(0, rows$n, 0)))
  }
  x <- term_input(term, rows)
  multiplier <- rows$multipliers[[term$id]]
  if (!is.null(white)) {
    return(term_blocks(term, state, x, function(z) {
      weigh(split_by_level(z * (multiplier %||% 1), term, rows$by[[term$id]]), white)
    }))
  }
  if (!term$infinite && is_dual(term, source) && !has_open_shape(term)) {
    plain <- is.null(c(rows$weights, rows$serial))
    kernel <- if (plain) source$kernel(term) else term_kernel(term, rows)
    return(list(new_block(list(kind = "covariance", x = kernel), term, state)))
  }
  # Only a covariance matrix can keep levels apart at little cost, or serve serial rows.
  form <- process_forms[[if (is.null(c(term$by, rows$serial))) "either" else "covariance"]]
  if (isTRUE(rows$factored)) form <- process_forms[["columns"]]
  own <- list(multiplier = multiplier, form = form, predictor = predictor_of(term))
  lapply(term_blocks(term, state, x), function(block) with_level_ratios(c(block, own), term, rows))
}

# A block of even penalty, whose rows are scaled for their levels' own lambdas.
with_level_ratios <- function(block, term, rows) {
  if (block$term > 0 && !is.null(term[["structure"]])) {
    block$multiplier <- (block$multiplier %||% 1) / sqrt(level_ratios(term, rows))
  }
  block
}

# In the order of `Form` in src/prior/prior.h.
process_forms <- c(either = 0, covariance = 1, columns = 2)

# The blocks of a term whose columns are given.
whole_blocks <- function(term, state, z, local = FALSE) {
  force(z)
  lapply(split_penalised(term, state, z, function(term, anchor) z), function(prior) {
    new_block(prior, term, state, if (local) length(term$levels) else 1, local)
  })
}

# Multiply the columns of each curve by one matrix.
by_curve <- function(z, map) {
  if (ncol(z) == nrow(map)) cpp_multiply(z, map) else t(cpp_within_cells(t(map), t(z)))
}

# The priors of a term's penalised columns, scaled to an even penalty, and of any others.
split_penalised <- function(term, state, fixed, columns, gradient = NULL) {
  unmixing <- if (has_trait(term, "mixed")) solve(phi_mixing(term$basis), tol = 0)
  scaled <- function(term, anchor) {
    z <- columns(term, anchor)
    if (!is.null(unmixing)) z <- by_curve(z, unmixing %*% phi_mixing(term$basis))
    if (is.null(term$penalty)) {
      return(z)
    }
    term$size <- NROW(phi_penalty(term$basis))
    term$penalty <- check_penalty(phi_penalty(term$basis), term)
    all_levels <- ncol(z) > term$size
    evenly_penalised(z, if (all_levels) coefficient_weights(term) else penalty_weights(term))
  }
  priors <- list(if (length(term$space) == 0) {
    list(kind = "columns", x = scaled(term, NULL))
  } else {
    host_prior(term, state, scaled, gradient)
  })
  free <- if (!is.null(term$penalty)) rep_len(penalty_weights(term) == 0, ncol(fixed))
  if (any(free)) {
    unpenalised <- list(kind = "columns", x = fixed[, free, drop = FALSE], term = 0, settings = 0)
    priors <- c(list(unpenalised), priors)
  }
  priors
}

# The penalised ones among some columns, scaled so that each has a weight of 1.
evenly_penalised <- function(z, weights) {
  weights <- rep_len(weights, ncol(z))
  scale <- sqrt(weights[weights > 0])
  z <- z[, weights > 0, drop = FALSE]
  if (all(scale == 1)) z else cpp_standardise(z, 0 * scale, scale)
}

# Forward differences at this step in a setting have about six digits.
difference_step <- 1e-6

# A prior that calls back to R for its columns and their derivatives.
host_prior <- function(term, state, columns, gradient) {
  space <- lapply(state$space, `[`, state$space$term == term$id)
  placed <- function(value) {
    values <- setting_values(space, value)
    term$ratios <- values[[ratio_setting]] %||% term$ratios
    term$basis <- set_basis(term$basis, values)
    term
  }
  last <- NULL
  list(kind = "host", fun = function(value, anchor, j) {
    anchor <- if (length(anchor) > 0) exp(anchor[space$extent > 0])
    if (j == 0) {
      return(last <<- columns(placed(value), anchor))
    }
    name <- space$name[[j]]
    index <- sum(space$name[seq_len(j)] == name)
    own <- if (!is.null(gradient)) gradient(placed(value), anchor, name, index)
    if (identical(dim(own), dim(last))) {
      return(own * if (space$log[[j]]) exp(value[[j]]) else space$unit[[j]])
    }
    difference_columns(last, function(step) {
      columns(placed(replace(value, j, value[[j]] + step)), anchor)
    })
  })
}

# The derivative of some columns in a setting, by a difference.
difference_columns <- function(columns, moved) {
  # A step may cross a width at which the basis gains a function.
  for (step in c(1, -1) * difference_step) {
    near <- moved(step)
    if (ncol(near) == ncol(columns)) {
      return((near - columns) / step)
    }
  }
  0 * columns
}
