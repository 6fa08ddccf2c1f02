#' @keywords internal
#' @aliases basisreg-package NULL
#' @useDynLib basisreg, .registration = TRUE
#' @importFrom Rcpp evalCpp
#' @importFrom rlang %||% := .data
#' @importFrom stats coef confint deviance df.residual fitted formula hatvalues logLik model.matrix
#' @importFrom stats gaussian nobs predict residuals sigma simulate update vcov weights
"_PACKAGE"

#' The lecture's data
#'
#' The 50 points of the example in Radford Neal's lecture: `x` is uniform on (0, 1), and `y` is
#' `sin(1 + x^2)` plus Gaussian noise with standard deviation 0.03.
#'
#' @format A data frame with 50 rows and columns `x` and `y`.
#' @source The lecture gives no seed. The recipe in the example gives its eight printed coefficients
#'   to the printed digit. Radford M. Neal (2011), *CSC 2541: Bayesian Methods for Machine
#'   Learning*, Lecture 5, University of Toronto.
#' @examples
#' set.seed(2)
#' x <- runif(1050)[1:50]
#' all.equal(lecture_data, data.frame(x, y = sin(1 + x^2) + rnorm(50, 0, 0.03)))
"lecture_data"

.onLoad <- function(libname, pkgname) {
  # A child of a fork has lost any threads that its parent had, whichever package made them.
  process$pid <- if (is_forked()) 0 else Sys.getpid()
  process$terms_made <- 0
  process$hooks <- list()
  when_loaded("ggeffects", register_ggeffects)
  when_loaded("marginaleffects", register_marginaleffects)
  when_loaded("parsnip", register_parsnip)
}

.onUnload <- function(libpath) {
  for (event in names(process$hooks)) {
    others <- Filter(function(hook) !identical(hook, process$hooks[[event]]), getHook(event))
    setHook(event, others, "replace")
  }
  classes <- setdiff(getOption("marginaleffects_model_classes"), "basisreg")
  options(marginaleffects_model_classes = if (length(classes) > 0) classes)
}

# Run a function now if a package is loaded, and whenever it loads later.
when_loaded <- function(package, fun) {
  if (isNamespaceLoaded(package)) fun()
  event <- packageEvent(package, "onLoad")
  process$hooks[[event]] <- function(...) fun()
  setHook(event, process$hooks[[event]])
}

# Is this process a fork of another? Linux has a flag for that. Elsewhere, look for the call.
is_forked <- function() {
  if (file.exists("/proc/self/stat")) {
    fields <- strsplit(sub(".*[)] ", "", readLines("/proc/self/stat", warn = FALSE)), " ")[[1]]
    forked_without_exec <- 64
    return(isTRUE(as.double(fields[7]) %/% forked_without_exec %% 2 == 1))
  }
  forks <- c("mclapply", "mcparallel", "pvec", "makeForkCluster")
  .Platform$OS.type == "unix" && isNamespaceLoaded("parallel") &&
    any(vapply(forks, function(name) is_running(getExportedValue("parallel", name)), NA))
}
