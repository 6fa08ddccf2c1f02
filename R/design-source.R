# A source stands for the training rows, in memory or in chunks. It is a list of
#   reduce(terms)   the exact problem for these terms
#   at_nodes(), serves(), counts()   see one_pass_reducer()
#   bin(plan, values, probes)   see bin_planned()
#   held            is the engine to keep its first expansion of the loss? See design-fetch.R
#   pilot           in chunks, see fit_pilot()
#   pass(), expect()   see design-readings.R
#   ties()          see summarise_ties(); `find_ties()` is the same, where that is switched off
#   memory          see design-rows.R
#   noise, shape    any family, and the likelihood's shapes: see design-likelihood.R
#   rows            the molded rows, unless they are in chunks; then `sample` holds some
#   path            "dense" if the problem's rows are the data's own, else "one-pass"
#   primal_columns  on the dense path, a term with more columns than this is dual
#   kernel(term)    on the dense path, the weighted kernel matrix of a dual term
#   block, shared   the blueprint's sparse block, and the number of plain columns outside it
#   n, weight, log_weight   the number of rows, and the sums of the weights and of their logs;
#                   the last less the log determinant of any serial correlation or field
#   extent          the least and the greatest of each response
#   shift, scale    the problem's y is (y - shift) / scale, so that nothing cancels or overflows
#   variance        of the noise at a weight of 1, where it is known; else `NULL`
#   excess          how many times that a choice of settings is to take it to be, or `NULL`
#   usual_weight    the weight whose noise a search starts from; a family's weights have any units
#   dropped, zeroed the terms that are left out; and does reduce() give some columns as zeros?
#   tolerance       a gain that its searches need not seek, or `NULL`
#   rounding        for each response, a sum of squares below which all is rounding error

# The source for rows in memory.
memory_source <- function(rows, terms, control, memory = new.env()) {
  source <- new_source(response_survey(rows), rows)
  source$rows <- rows
  source$memory <- memory
  source[c("pass", "expect")] <- held_reader(rows)
  source$with_rho <- function(rho) {
    rows$serial$rho <- rho
    memory_source(rows, terms, control, memory)
  }
  source$log_weight <- source$log_weight - serial_log_det(rows$serial)
  if (!is.null(rows$field)) {
    source$log_weight <- source$log_weight - rows$field$log_det
    source$usual_weight <- exp(-rows$field$log_det / rows$n)
    control$path <- "dense"
  }
  source$path <- control$path %||% choose_path(rows, terms, control)
  source$primal_columns <- max(source$n, least_dual_columns)
  if (source$path == "dual") source[c("path", "primal_columns")] <- list("dense", 0)
  reducer <- function(rows) {
    one_pass_reducer(function(plan) summarise_rows(rows, plan), source, !is.null(control$path))
  }
  source <- c(source, reducer(rows))
  if (source$path == "dense") {
    source[c("reduce", "kernel")] <- dense_reducer(source)
  } else if (!is.null(rows$folds) && is.null(rows$serial)) {
    members <- split(seq_len(rows$n), rows$folds)
    folds <- lapply(members, function(own) reducer(slice_rows(rows, own)))
    source$reduce <- function(terms) {
      stack_problems(lapply(folds, function(fold) fold$reduce(terms)), terms)
    }
  }
  source$bin <- function(plan, values, probes) bin_planned(rows, plan, values, probes)
  delayedAssign("ties", if (!all_distinct(terms, rows$n) && !models_ties(terms, rows)) {
    summarise_ties(tabulate_ties(rows, source), rows$n, length(source$scale))
  })
  source$ties <- source$find_ties <- function() ties
  source
}

# A source whose likelihood has some shapes. Those of serial rows whiten them.
shaped_source <- function(source, shape) {
  if (length(shape) == 0 || identical(shape, source$shape)) {
    return(source)
  }
  serial <- source$rows$serial
  if (!is.null(serial)) source <- source$with_rho(serial_rho(shape, serial))
  source$shape <- shape
  source
}

# Below this many columns the primal form is quick, whatever the rows.
least_dual_columns <- 256

# Does a model itself say how rows share their noise, as one of random effects alone does?
models_ties <- function(terms, rows) {
  is_correlated(rows) || (isTRUE(rows$factored) && is.null(rows$may_tie)) ||
    (length(terms) > 0 && all(with_trait(terms, "random")))
}

# Is some input known to take a different value in every row?
all_distinct <- function(terms, n) {
  for (term in terms) {
    survey <- phi_survey(term$basis)
    for (spacing in if (survey$rows == n) survey$spacing) {
      if (spacing$points == n) {
        return(TRUE)
      }
    }
  }
  FALSE
}

# The totals of the weights and the extent of the response. These merge over chunks.
response_survey <- function(rows) {
  weights <- rows$weights
  sums <- if (is.null(weights)) c(rows$n, 0) else c(sum(weights), cpp_log_sum(weights))
  list(totals = c(rows$n, sums), extent = cpp_ranges(rows$y)[1:2, , drop = FALSE])
}

# The fields of a source that are not functions of its rows.
new_source <- function(survey, rows) {
  shift <- size <- spread <- survey$extent[1, ]
  for (r in seq_along(shift)) {
    ends <- survey$extent[, r]
    # The value nearest to zero: subtracting it loses no digits that the data have.
    shift[[r]] <- rows$intercept * min(max(ends[[1]], 0), ends[[2]])
    size[[r]] <- max(abs(ends))
    spread[[r]] <- max(abs(ends - shift[[r]]), 1e-15 * size[[r]])
  }
  scale <- 2^round(log2(spread + (size == 0)))
  # The engine takes a family's predictor as it is.
  if (is_linked(rows) || !is.null(rows[["about"]])) {
    shift <- 0
    scale <- 1
  }
  c(shape_space(rows), list(
    noise = rows[["noise"]], n = survey$totals[[1]], weight = survey$totals[[2]],
    log_weight = survey$totals[[3]],
    extent = survey$extent, shift = shift, scale = scale, intercept = rows$intercept,
    rounding = survey$totals[[2]] * (1e-14 + 2e-16 * size / scale)^2,
    zeroed = FALSE, usual_weight = rows[["noise"]]$usual_weight %||% 1,
    block = rows$block, shared = if (is.null(rows$x)) as.integer(rows$intercept) else ncol(rows$x)
  ))
}

# The paths give the same fit. Keeping the columns costs less than a summary up to the first number
# of rows. Least squares is refined on the columns, which is worth their cost up to the second.
dense_rows <- c(penalised = 2000, refined = 20000)

# Decide between the dense and the one-pass path.
choose_path <- function(rows, terms, control) {
  n <- rows$n
  sparse <- length(terms) > 0 && all(vapply(terms, is_sparse, NA))
  if (n <= if (sparse) carrier_rows[[1]] else dense_rows[["penalised"]]) {
    return("dense")
  }
  size <- sum(vapply(terms, `[[`, 0, "size"))
  refined <- all(control$lambda %in% 0, !is_correlated(rows), !is_linked(rows)) &&
    n <= dense_rows[["refined"]] && n * size <= limits$block
  if (refined || size > n / 2 || any(vapply(terms, `[[`, NA, "infinite"))) "dense" else "one-pass"
}

# Is a term solved through its kernel matrix, not its columns?
is_dual <- function(term, source) {
  source$path == "dense" && !term$unpenalised && is.null(c(term$penalty, source$rows$factored)) &&
    !has_trait(term, "whitening") &&
    (term$infinite || (term$size > source$primal_columns && !is_sparse(term)))
}

# The functions of a dense source. A dual term has no columns in its problem.
dense_reducer <- function(source) {
  rows <- source$rows
  delayedAssign("base", dense_problem(rows, source))
  known <- list()
  recall <- function(term) {
    id <- term$id
    if (id > length(known) || !identical(known[[id]]$basis, term$basis)) {
      values <- if (is_dual(term, source)) {
        weigh_kernel(term_kernel(term, rows), rows)
      } else {
        weigh(term_columns(term, rows), rows)
      }
      known[[id]] <<- list(basis = term$basis, values = values)
    }
    known[[id]]$values
  }
  columns <- function(term) if (is_dual(term, source)) matrix(0, rows$n, 0) else recall(term)
  list(
    reduce = function(terms) {
      for (t in seq_along(terms)) base$z[[t]] <- columns(terms[[t]])
      base
    },
    kernel = function(term) if (is_dual(term, source)) recall(term)
  )
}

# A dense source of rows spread through a term's inputs.
sample_source <- function(rows, term, count, control) {
  picked <- spread_rows(cbind(term_input(term, rows), rows$observed %||% rows$y), count)
  sample <- slice_rows(rows, sort(picked))
  field <- rows$field
  if (!is.null(field)) sample$field <- settled_field(field$term, field$lambda, sample)
  memory_source(sample, list(), replace(control, "path", "dense"))
}
