#' Limits on size
#'
#' A request past one of these limits is refused at once, before memory is allocated, with an error
#' of class `basisreg_error_limit` that gives the size and the limit.
#'
#' | What | Limit | Remedy |
#' |---|---|---|
#' | Centres along one input, counting those far from all data | 10,000,000 | A larger `width` |
#' | Columns that all rows share | 5,000 | A larger `width` or a smaller `degree` |
#' | Numbers that the levels of a factor need | 30,000,000 | Fewer levels or interactions |
#' | Numbers in the sparse factor of all groups | 200,000,000 | Fewer crossed groups |
#' | Classes of a response | 50 | Merge some |
#' | Columns of a Cox model, those of frailties included | 2,000 | `strata()` |
#' | Inputs of `phi_smooth(additive = TRUE)` | 250 | [phi_linear()] |
#' | `degree` of [phi_poly()] | 50 | [phi_gauss()] |
#' | `harmonics` of [phi_fourier()] | 1,000 | |
#' | `units` of [phi_net()] | 200 | |
#' | `rank` of [phi_gp()] | 5,000 | |
#' | Rows of a kernel matrix | 8,000 | `rank` or `method` |
#' | Numbers in one matrix, such as the result of `model.matrix()` or `vcov()` | 200,000,000 | |
#'
#' The columns of [phi_random()], and of a term with a factor as `by`, are sparse: a row meets only
#' those of its own level. With L levels of q columns each, beside M shared columns, they need
#' L q (q + M) numbers, so a million levels can be fitted. Nested groups add little more. Groups
#' that cross at random fill in the sparse factor, by up to half the square of the levels outside
#' the largest group. The plain factor with the most columns is sparse too, with its interactions,
#' if it has treatment contrasts, R's default for unordered factors. Other plain factors count
#' towards the 5,000.
#'
#' An exact [phi_gp()], and a term with more columns than rows, are solved through a kernel matrix.
#' Their columns do not count towards the model's. Beside them no columns are sparse, and the rows
#' times the columns count as one matrix.
#'
#' The hidden values of a sparse [phi_gp()] count as the levels of a group, and as columns of a Cox
#' model. With two inputs and the exponential kernel, 50,000 sites put about 8,000,000 numbers in
#' the sparse factor. A third input or a smoother kernel puts several times as many there, and so do
#' groups whose rows are scattered over the map. A factor `by` adds 100 sites to each level.
#'
#' The search for a width, and that for the knots of [phi_smooth()], stops at
#' about 1,000 basis functions per curve, and at half the spacing of
#' the rows. It warns if that limit, or anything else, leaves a clear pattern in the residuals. It
#' tries no lambda below `1e-14` times the sum of the squared basis values, or `1e-10` times the
#' trace of a kernel matrix, because rounding would then decide the fit.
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
