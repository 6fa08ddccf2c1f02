#' Limits on size
#'
#' A request past one of these limits is refused at once, before memory is allocated, with an error
#' of class `basisreg_error_limit` that gives the size and the limit.
#'
#' | What | Limit | Remedy |
#' |---|---|---|
#' | Centres along one input, counting those far from all data | 10,000,000 | A larger `width` |
#' | Columns of the model | 5,000 | A larger `width` or a smaller `degree` |
#' | `degree` of [phi_poly()] | 50 | [phi_gauss()] |
#' | `harmonics` of [phi_fourier()] | 1,000 | |
#' | `units` of [phi_net()] | 200 | |
#' | `rank` of [phi_gp()] | 5,000 | |
#' | Rows of a kernel matrix | 8,000 | `rank` |
#' | Numbers in one matrix, such as the result of `model.matrix()` or `vcov()` | 200,000,000 | |
#'
#' An exact [phi_gp()], and a term with more columns than rows, are solved through a kernel matrix.
#' Their columns do not count towards the model's.
#'
#' The first scan of a lone term reaches a width of 1/128 of the input's range, unless the
#' residuals show that nothing is left to gain. With several terms it reaches 1/64, or 1/24 past
#' 2,000 rows, and with several inputs 1/12. It goes on while the criterion improves, so it misses
#' only finer structure that leaves no trace at those widths: give `width` for that.
#'
#' The search for a width stops at about 1,000 basis functions per term, and warns if the criterion
#' is then still improving. It tries no lambda below `1e-16` times the sum of the squared basis
#' values, or `1e-10` times the trace of a kernel matrix, because rounding would then decide the
#' fit.
#' @name basisreg-limits
NULL

limits <- list(
  centers = 1e7, columns = 5000, degree = 50, harmonics = 1000, units = 200, rank = 5000,
  kernel = 8000, numbers = 2e8, searched_columns = 1024
)

lambda_floor <- c(columns = 1e-16, kernel = 1e-10)

#' Refuse a request past a limit
#' @param size (number) What is asked for.
#' @param limit (string) A name in `limits`.
#' @param what (string) The request, in cli's inline markup, with `%s` for the size.
#' @param remedy (string) What to do instead.
#' @param env (environment) Where `{}` expressions are looked up.
#' @noRd
check_limit <- function(size, limit, what, remedy, env = parent.frame()) {
  if (!is.null(size) && size > limits[[limit]]) {
    request <- paste0(sprintf(what, big(size)), "; the limit is ", big(limits[[limit]]), ".")
    fail("limit", request, i = remedy, env = env)
  }
  size
}

#' Refuse a matrix that is too large
#' @param rows,columns (number) Its size.
#' @param remedy (string) What to do instead.
#' @noRd
check_matrix_size <- function(rows, columns, remedy) {
  what <- "A matrix of {big(rows)} rows and {big(columns)} columns would hold %s numbers"
  check_limit(as.double(rows) * columns, "numbers", what, remedy)
}
