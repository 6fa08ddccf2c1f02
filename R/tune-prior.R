# Terms as the search takes them: blocks of columns, each with a prior. See src/prior/prior.h.

#' A block of a term
#' @param prior (list) Its `kind`, and what that kind needs.
#' @param term (list) The term.
#' @param state (list) From `new_search()`.
#' @param level (integer or `NULL`) On rows, each one's level of `by`.
#' @param copies (number) How many levels repeat the columns.
#' @param local (flag) Are those the levels of the sparse block?
#' @noRd
new_block <- function(prior, term, state, level = NULL, copies = max(1, length(term$levels)),
                      local = term$local) {
  own <- state$space$term == term$id
  # With no penalty a basis still needs a little, to keep its equations regular while it moves.
  penalised <- !term$unpenalised || any(own)
  c(prior, list(
    term = term$id * penalised, first = sum(state$space$term < term$id), settings = sum(own),
    copies = copies, local = local, level = level, most = limits$searched_columns
  ))
}

#' The blocks of a term at some inputs
#' @inheritParams new_block
#' @param x (double matrix or vector) The inputs at the nodes.
#' @param map (function or `NULL`) A linear map from the columns at those inputs to the block's.
#' @noRd
term_blocks <- function(term, state, x, level = NULL, map = NULL) {
  force(x)
  shaped <- has_open_shape(term)
  native <- if (is.null(term$penalty %||% map)) phi_native(term$basis, x, shaped)
  if (!is.null(native)) {
    return(list(new_block(native, term, state, level)))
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
    new_block(prior, term, state, level)
  })
}

#' The blocks of a term on the rows
#' @inheritParams new_block
#' @param source (list) A source.
#' @param rows (list) From `mold()`, with the weights that the core applies.
#' @param white (list or `NULL`) The same rows as `weigh()` takes them, if they are whitened first.
#' @noRd
row_blocks <- function(term, source, state, rows, white) {
  if (has_trait(term, "whitening")) {
    return(whole_blocks(term, state, matrix(0, rows$n, 0)))
  }
  level <- rows$by[[term$id]]
  multiplier <- rows$multipliers[[term$id]]
  mapped <- !is.null(white %||% multiplier)
  if (if (term$infinite) mapped else is_dual(term, source) && !has_open_shape(term)) {
    return(list(kernel_block(term, source, state, rows, white)))
  }
  # Neighbouring rows may be in different levels, unless those are the sparse block's.
  spread <- !is.null(white) && !term$local
  map <- function(z) {
    if (!is.null(multiplier)) z <- z * multiplier
    weigh(if (spread) split_by_level(z, term, level) else z, white)
  }
  blocks <- term_blocks(term, state, term_input(term, rows), if (!spread) level, if (mapped) map)
  if (spread) lapply(blocks, replace, "copies", 1) else blocks
}

#' The block of a dual term whose shape is settled, or of a process whose rows are mapped
#' @inheritParams row_blocks
#' @noRd
kernel_block <- function(term, source, state, rows, white) {
  if (term$infinite) {
    map <- c(row_map(white %||% rows["n"]), list(level = rows$by[[term$id]]))
    multiplier <- rep_len(rows$multipliers[[term$id]] %||% 1, rows$n)
    map[c("own", "carried")] <- list(map$own * multiplier, map$carried * multiplier[map$previous])
    prior <- phi_native(term$basis, term_input(term, rows), has_open_shape(term))
    prior$map <- map
  } else {
    kernel <- if (is.null(rows$weights)) source$kernel(term) else term_kernel(term, rows)
    prior <- list(kind = "covariance", x = kernel)
  }
  # Either one keeps the levels of `by` apart itself.
  new_block(prior, term, state, NULL, 1, FALSE)
}

#' The blocks of a term whose columns are given
#' @inheritParams new_block
#' @param z (double matrix) The columns: of one curve if `local`, else of all.
#' @noRd
whole_blocks <- function(term, state, z, level = NULL, local = !is.null(level)) {
  force(z)
  lapply(split_penalised(term, state, z, function(term, anchor) z), function(prior) {
    new_block(prior, term, state, level, if (local) length(term$levels) else 1, local)
  })
}

#' The priors of a term's penalised columns, scaled to an even penalty, and of any others
#' @inheritParams new_block
#' @param fixed (double matrix or `NULL`) The columns at the present settings, if they are needed.
#' @inheritParams host_prior
#' @noRd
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
    evenly_penalised(z, penalty_weights(term))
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

#' The penalised ones among some columns, scaled so that each has a weight of 1
#' @param z (double matrix) The columns of one curve or of several.
#' @param weights (double) From `penalty_weights()`.
#' @noRd
evenly_penalised <- function(z, weights) {
  weights <- rep_len(weights, ncol(z))
  scale <- sqrt(weights[weights > 0])
  z <- z[, weights > 0, drop = FALSE]
  if (all(scale == 1)) z else cpp_standardise(z, 0 * scale, scale)
}

# Forward differences at this step in a setting have about six digits.
difference_step <- 1e-6

#' A prior that calls back to R for its columns and their derivatives
#' @inheritParams new_block
#' @param columns (function) Takes the term at some settings, and the anchor of its widths.
#' @param gradient (function or `NULL`) Takes that term and the last arguments of `phi_gradient()`.
#' @noRd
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

#' The derivative of some columns in a setting, by a difference
#' @param columns (double matrix) At the present setting.
#' @param moved (function) Gives them after a step in it.
#' @noRd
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
