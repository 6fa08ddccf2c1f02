#' Limits on size, threads and progress
#'
#' A request that exceeds one of these limits is refused before memory is allocated. The error has
#' class `basisreg_error_limit`, and states the size and the limit.
#'
#' | Quantity | Limit | Remedy |
#' |---|--:|---|
#' | Centres along one input, including those far from the data | 10,000,000 | A larger `width` |
#' | Dense columns | 5,000 | A larger `width` or a smaller `degree` |
#' | Numbers stored for the levels of a factor | 30,000,000 | Fewer levels or interactions |
#' | Numbers in the sparse Cholesky factor | 200,000,000 | Fewer crossed groups |
#' | Classes of a response | 50 | Merge some classes |
#' | Columns of a Cox model, including frailties | 2,000 | `strata()` |
#' | Inputs of `phi_smooth(additive = TRUE)` | 250 | [phi_linear()] |
#' | `degree` of [phi_poly()] | 50 | [phi_gauss()] |
#' | `harmonics` of [phi_fourier()] | 1,000 | |
#' | `units` of [phi_net()] | 200 | |
#' | `rank` of [phi_gp()] | 5,000 | |
#' | Rows of a kernel matrix | 8,000 | `rank` or `method` |
#' | Numbers in one matrix, such as the result of `model.matrix()` or `vcov()` | 200,000,000 | |
#'
#' # Dense and sparse columns
#' The columns of [phi_random()], and of any term with a factor as `by`, are sparse. So are those of
#' the parametric factor with the most columns, and of its interactions, if it has treatment
#' contrasts. Other columns are dense.
#'
#' A factor with L levels of q columns each, in a model with M dense columns, needs L q (q + M)
#' numbers. Nested factors add little to this. Factors that are crossed at random can add up to half
#' the square of the number of levels outside the largest factor.
#'
#' An exact [phi_gp()], and a term with more columns than rows, are fitted through a kernel matrix.
#' Their own columns do not count towards the limit. All other columns of such a model are dense,
#' and must fit in one matrix with a row for each row of the data.
#'
#' The latent values of a sparse [phi_gp()] count as the levels of a factor, and as columns in a Cox
#' model. With two inputs and the exponential kernel, 50,000 locations put about 8,000,000 numbers
#' in the Cholesky factor. A third input, a smoother kernel, or groups whose rows are scattered in
#' space make this several times larger. A factor `by` adds 100 locations for each level.
#'
#' # Limits of the search
#' The search for a width, or for the number of knots, stops at about 1,000 basis functions for each
#' curve, and at half the spacing of the data. It warns if a clear pattern remains in the residuals.
#' To keep rounding error from determining the fit, it tries no lambda below `1e-14` times the sum
#' of the squared basis values, or `1e-10` times the trace of a kernel matrix.
#'
#' # Threads
#' `options(basisreg.threads)` sets the number of threads. The default is 2, or `OMP_NUM_THREADS` if
#' that is smaller. Results do not depend on the number of threads.
#'
#' # Progress
#' At the console, a call that takes more than two seconds shows what it is doing, and Ctrl-C stops
#' it. `options(cli.progress_show_after)` sets that delay.
#' @name basisreg-limits
NULL

limits <- list(
  classes = 50, coupled = 2000, curves = 250,
  centers = 1e7, columns = 5000, degree = 50, harmonics = 1000, units = 200, rank = 5000,
  kernel = 8000, numbers = 2e8, searched_columns = 1024, block = 3e7, cells = 1e6
)

lambda_floor <- c(columns = 1e-14, kernel = 1e-10)

# Refuse a request past a limit.
check_limit <- function(size, limit, what, remedy, env = parent.frame()) {
  if (!is.null(size) && size > limits[[limit]]) {
    request <- paste0(sprintf(what, big(size)), "; the limit is ", big(limits[[limit]]), ".")
    fail("limit", request, i = remedy, env = env)
  }
  size
}

# Refuse a matrix that is too large.
check_matrix_size <- function(rows, columns, remedy) {
  what <- "A matrix of {big(rows)} rows and {big(columns)} columns would hold %s numbers"
  check_limit(as.double(rows) * columns, "numbers", what, remedy)
}

# The value of a call to the engine, which may find that its sparse factor fills in too far.
within_fill <- function(call) {
  withCallingHandlers(call, "std::length_error" = function(error) {
    fail(
      "limit", "The sparse factor of the groups would hold over {big(limits$numbers)} numbers.",
      i = "Groups that cross at random fill it in. Drop one, or merge its levels."
    )
  })
}
