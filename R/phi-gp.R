#' A Gaussian process: infinitely many basis functions
#'
#' The term has prior covariance `sigma^2 * k(r) / lambda`, where `r` is the distance between two
#' rows, with each input measured in its own width, and `k(0) = 1`. [phi_gauss()] with width `s`
#' approaches `phi_gp()` with width `sqrt(2) * s`. Intervals widen away from the data.
#'
#' | `kernel` | `k(r)` |
#' |---|---|
#' | `"gaussian"` | `exp(-r^2 / 2)` |
#' | `"matern52"` | `(1 + sqrt(5) r + 5 r^2 / 3) exp(-sqrt(5) r)` |
#' | `"matern32"` | `(1 + sqrt(3) r) exp(-sqrt(3) r)` |
#' | `"exponential"` | `exp(-r)` |
#'
#' Widths are chosen by the marginal likelihood. Another criterion in `select` then chooses lambda
#' and the kernel, and moves the widths of a process of one input or two.
#'
#' # Exact, low-rank or sparse
#' Up to 4,000 rows the fit is exact. Past that, a first fit on some of the sites shows whether
#' 1,000 functions hold all that the data can tell of the process. If so the fit has low rank, and
#' if not it is sparse. Under a family, or beside more than 300 random effects, a `"matern32"` or
#' `"exponential"` process that has a setting to choose is sparse past 300 rows.
#' `print()` says which.
#'
#' For a low rank, pivoted Cholesky turns the kernel into a finite basis, and standard errors
#' include the prior variance that this dropped. The widths are chosen on 2,000 rows spread through
#' the data, and lambda on all rows.
#'
#' A sparse fit keeps the fine scale. It rests on Vecchia's approximation, in which each site is
#' conditioned on its nearest earlier ones, and it takes one of two forms.
#'
#' * **With Gaussian noise** the rows are conditioned, each on 20 to 100 others, in time linear in
#'   their number. A prediction is kriged from the sites around it, and from ever sparser ones
#'   farther out, some hundreds in all. Its intervals take the settings of the process as known. The
#'   term has no coefficients.
#' * **Under a family, with `by`, or beside** more than 300 columns or another process that has no
#'   `rank`, the process is a hidden value at each site, conditioned on 8 to 20 others: the
#'   smoother the kernel, the more. These values are the term's coefficients, and a prediction is
#'   kriged from the nearest 20. Random effects and factors beside it stay sparse. It has one scale
#'   and no angle, and its time grows somewhat faster than the sites. Its predictions are typically
#'   within a tenth of a standard error of the exact ones, or a quarter with the Gaussian kernel.
#'
#' The levels of a factor `by` are independent processes with the same widths and lambda.
#' [term_effects()] gives two derivatives of a `"gaussian"` or `"matern52"` process, and one of a
#' `"matern32"` process, in every form. A further scale may be too rough to have them.
#'
#' A sparse process has one to three inputs. It needs one response, `select = "reml"`, and no
#' `correlation`, `shape` or adaptive curve, and it cannot stand in the formula for `sigma`. Where
#' it cannot serve, the default past 4,000 rows is a low rank. So it is in a Cox model, beside more
#' than 2,500 groups whose rows are scattered over the map, and under Student or skewed noise, where
#' a field that is asked for has one scale and can take minutes. With `sigma` and Gaussian noise, a
#' field takes about seven times as long as without.
#'
#' # An angle and further scales
#' With `width` open, the first form adds what the Bayesian information criterion supports, and
#' [hyperparameters()] lists it. An `angle` turns the axes of the first two widths, by so many
#' degrees from the first input towards the second. A second and a third scale are independent
#' processes that are added to the first. Each has its own `width`, `kernel` and `lambda`, with the
#' angle and the proportions of the first. They are chosen on at most about 6,000 sites, and only if
#' lambda is open. No scale is wider than twice the data along every input.
#'
#' # Factors
#' A factor or text gives an indicator for each level, and each indicator counts as an input with a
#' width of its own. So the data decide how alike the levels' curves are, where `by` would make them
#' independent. A given `width` may have one value for the whole factor. A level that the training
#' rows lack is an error.
#'
#' @inheritParams phi_gauss
#' @param ... (vectors, factors or matrices) The inputs. `.` stands for every column of the data
#'   that the call does not use elsewhere. A factor or text gives one indicator per level.
#' @param kernel (character) One or more names from the table. The criterion picks among several.
#' @param rank (whole number or `NULL`) Asks for a low rank, of at most so many functions. `Inf`, or
#'   any rank of at least the number of rows, asks for the exact fit.
#' @param method (string) `"auto"`, or one of `"exact"`, `"lowrank"` and `"sparse"` to force it.
#' @inherit phi_gauss return
#' @family terms
#' @examples
#' basisreg(y ~ phi_gp(x), lecture_data)
#' basisreg(Volume ~ phi_gp(., kernel = c("gaussian", "matern32")), trees)
#' basisreg(depth ~ phi_gp(long, lat, kernel = "exponential", method = "sparse"), quakes[1:300, ])
#' basisreg(stations ~ mag + phi_gp(long, lat, kernel = "matern32"), quakes, family = "negbin")
#' @export
phi_gp <- function(..., kernel = "gaussian", width = NULL, rank = NULL, by = NULL,
                   method = c("auto", "exact", "lowrank", "sparse")) {
  new_phi("phi_gp", ..., by = {{ by }}, settings = list(
    kernels = check_choices(kernel, names(basis_shapes)[1:4], "kernel"),
    width = check_positive(width, "width"),
    rank = if (identical(rank, Inf)) rank else check_count(rank, "rank"),
    method = check_method(method, rank)
  ))
}

# Check how a process is to be fitted.
check_method <- function(method, rank) {
  method <- check_choice(method, eval(formals(phi_gp)$method))
  if (!is.null(rank) && !method %in% c("auto", if (is.finite(rank)) "lowrank" else "exact")) {
    fail("argument", "{.code rank = {rank}} cannot be combined with {.code method = \"{method}\"}.")
  }
  method
}

# Past this many rows an exact process takes minutes, so by default it is sparse, or gets the second
# number as its rank.
exact_process <- c(rows = 4000, rank = 1000)

#' @export
phi_learn.phi_gp <- function(term, x) {
  survey <- phi_survey(term)
  # The terms of a fit of format 1 have no method.
  method <- term[["method"]] %||% "auto"
  large <- survey$rows > exact_process[["rows"]]
  term$field <- if (method == "sparse") "given"
  if (method == "auto" && is.null(term$rank)) term$field <- if (large) "allowed" else "spare"
  finite <- method == "lowrank" || any(term$field %in% c("given", "allowed"))
  rank <- term$rank %||% if (finite) exact_process[["rank"]] else Inf
  if (rank >= survey$rows && method != "lowrank") {
    check_limit(
      survey$rows, "kernel", "An exact {.code {survey$label}} needs a kernel matrix of %s rows",
      "Leave {.arg method} and {.arg rank} to be chosen, or give a smaller {.arg rank}."
    )
  } else {
    term$max_rank <- check_limit(rank, "rank", "{.arg rank} is %s", "Give a smaller {.arg rank}.")
  }
  if (length(term$kernels) == 1) term$kernel <- term$kernels
  term$origin <- survey$extent[1, ]
  if (!is.null(term$width)) term$width <- per_input(term$width, "width", survey)
  term
}

# How many derivatives the curves of each kernel have.
smoothness <- c(gaussian = Inf, matern52 = 2, matern32 = 1, exponential = 0)

#' @export
phi_traits.phi_gp <- function(term) {
  list(
    checked = TRUE, process = TRUE, partial = !is.null(term$pivots), listed = "kernel",
    field = term[["field"]], whitening = !is.null(term[["metric"]]),
    rank = term$max_rank, smoothness = if (!is.null(term[["kernel"]])) smoothness[[term$kernel]]
  )
}

#' @export
phi_settings.phi_gp <- function(term) list(width = list(kind = "width"))

#' @export
phi_candidates.phi_gp <- function(term) if (length(term$kernels) > 1) list(kernel = term$kernels)

# A finite basis suits only the settings that it was made for.
#' @export
phi_update.phi_gp <- function(term) {
  term[c("pivots", "lower")] <- NULL
  term
}

# Inputs in units of the widths.
gp_points <- function(term, x) cpp_standardise(x, term$origin, term$width)

# The kernel between two sets of inputs.
gp_kernel <- function(term, a, b) {
  cpp_basis(gp_points(term, a), gp_points(term, b), basis_shapes[[term$kernel]])
}

#' @export
phi_covariance.phi_gp <- function(term, a, b) if (is.null(term$pivots)) gp_kernel(term, a, b %||% a)

#' @export
phi_native.phi_gp <- function(term, x, open) {
  if (is.null(term$pivots)) {
    unit <- if (open) rep(1, length(term$origin)) else term$width
    list(
      kind = "process", x = cpp_standardise(x, term$origin, unit),
      shape = basis_shapes[[term$kernel]]
    )
  }
}

#' @export
phi_truncate.phi_gp <- function(term, x, rank) {
  x <- as.matrix(x)
  extremes <- c(apply(x, 2, which.min), apply(x, 2, which.max))
  x <- x[unique(c(spread_rows(x, max(5000, 2 * rank)), extremes)), , drop = FALSE]
  low <- cpp_kernel_factor(gp_points(term, x), basis_shapes[[term$kernel]], 1e-13, rank)
  term$pivots <- unname(x[low$pivots, , drop = FALSE])
  term$lower <- low$factor[low$pivots, , drop = FALSE]
  term
}

#' @export
phi_evaluate.phi_gp <- function(term, x) {
  if (is.null(term$pivots)) {
    return(matrix(0, NROW(x), 0))
  }
  cpp_solve_rows(gp_kernel(term, x, term$pivots), term$lower)
}

#' @export
phi_size.phi_gp <- function(term) NROW(term$pivots)

#' @export
phi_remainder.phi_gp <- function(term, x, columns, joint) {
  if (joint) gp_kernel(term, x, x) - cpp_outer_gram(columns) else pmax(1 - rowSums(columns^2), 0)
}

#' @export
phi_derivative.phi_gp <- function(term, x, input = 1, order = 1) {
  check_derivative(input, order, NCOL(x))
  if (is.null(term$pivots)) {
    return(matrix(0, NROW(x), 0))
  }
  cpp_solve_rows(phi_covariance_slope(term, x, term$pivots, input, order), term$lower)
}

#' @export
phi_covariance_slope.phi_gp <- function(term, a, b, input, order) {
  shape <- basis_shapes[[term$kernel]]
  cpp_kernel_slope(gp_points(term, a), gp_points(term, b), shape, input, order) /
    term$width[[input]]^order
}
