#' Gaussian processes
#'
#' A Gaussian process with prior covariance `sigma^2 * k(r) / lambda`. Here `r` is the distance
#' between two rows, with each input measured in units of its own width (its length scale). Use it
#' for spatial fields with fine detail, or for many inputs that interact. `vignette("maps")` and
#' `vignette("many-inputs")` have examples.
#'
#' | `kernel` | `k(r)` |
#' |---|---|
#' | `"gaussian"` | `exp(-r^2 / 2)` |
#' | `"matern52"` | `(1 + sqrt(5) r + 5 r^2 / 3) exp(-sqrt(5) r)` |
#' | `"matern32"` | `(1 + sqrt(3) r) exp(-sqrt(3) r)` |
#' | `"exponential"` | `exp(-r)` |
#'
#' Widths are chosen by marginal likelihood. If `select` names another criterion, that criterion
#' then chooses lambda and the kernel, and adjusts the widths if there are one or two inputs.
#'
#' The levels of a factor `by` get independent processes with the same widths and lambda. If a
#' factor is an input instead, each level's indicator has its own width, so the data decide how
#' alike the levels are. If you give `width`, one value can serve for the whole factor. A level that
#' was not in the training data is an error.
#'
#' # Exact, low-rank and sparse fits
#' By default, the fit is exact for up to 4,000 rows. With more rows, it uses a low-rank
#' approximation if a pilot fit shows that 1,000 basis functions are enough, and a sparse
#' approximation otherwise. With a `family` or more than 300 random effects, a `"matern32"` or
#' `"exponential"` process with a setting to choose is sparse from 300 rows on. `print()` shows
#' which method was used.
#'
#' The **low-rank** method builds a finite basis by a pivoted Cholesky factorisation. Its standard
#' errors include the prior variance that the basis leaves out. The widths are chosen on 2,000 rows,
#' and lambda on all rows.
#'
#' The **sparse** method is Vecchia's (1988) approximation, which conditions each distinct location
#' on its nearest earlier ones. It keeps fine detail, and has two forms:
#'
#' * With Gaussian errors, the time is linear in the number of rows. The term has no coefficients.
#'   Intervals treat the settings of the process as known.
#' * With a `family`, with `by`, or in a model with more than 300 other columns or a second process
#'   that has no `rank`, the process has a latent value at each location. These values are the
#'   term's coefficients. Predictions are typically within a tenth of a standard error of the exact
#'   predictions, or a quarter with the Gaussian kernel. The time grows somewhat faster than the
#'   number of locations.
#'
#' If `width` is not given, the first form can add an `angle`, which rotates the axes by that many
#' degrees from the first input towards the second. If lambda is not given either, it can add up to
#' two further processes at other scales, each with its own `width`, `kernel` and `lambda`. These
#' additions are chosen by BIC, and [hyperparameters()] lists them.
#'
#' # Limits
#' A sparse process needs one to three inputs, one response and `select = "reml"`. It cannot be
#' combined with `correlation`, a `shape` or an adaptive curve, or be part of the `sigma` formula.
#' In those cases the default above 4,000 rows is the low-rank method.
#'
#' The low-rank method is also the default where the sparse one would be slow: in a Cox model, with
#' Student or skewed noise, and with more than 2,500 groups whose rows are scattered in space. A
#' `sigma` formula makes a sparse Gaussian fit about seven times slower. With a latent series, or
#' with both a `family` and `sigma`, the rank is at most 1,000 unless you give another.
#'
#' @inheritParams phi_gauss
#' @param ... (vectors, factors or matrices) The inputs. `.` stands for every column of the data
#'   that the call does not use elsewhere. A factor or text gives an indicator for each level.
#' @param kernel (character) One or more kernels from the table. If there are several, the criterion
#'   chooses one.
#' @param rank (whole number or `NULL`) The largest number of basis functions in a low-rank fit.
#'   `Inf`, or any rank of at least the number of rows, gives the exact fit.
#' @param method (string) `"auto"`, or `"exact"`, `"lowrank"` or `"sparse"` to force that method.
#' @inherit phi_gauss return
#' @references Rasmussen, C. E. and Williams, C. K. I. (2006). *Gaussian Processes for Machine
#'   Learning*. MIT Press.
#'
#'   Vecchia, A. V. (1988). Estimation and model identification for continuous spatial processes.
#'   *Journal of the Royal Statistical Society B* 50, 297-312.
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
