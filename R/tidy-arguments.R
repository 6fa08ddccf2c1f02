# The arguments that other packages pass to our methods, or keep to themselves.

# Refuse those of some arguments that were given. The rest are the package's own business.
refuse_passed <- function(passed, refused, package) {
  given <- Filter(function(name) !is.null(passed[[name]]) && !isFALSE(passed[[name]]), refused)
  if (length(given) > 0) {
    fail(
      "argument", "{package} cannot use {.arg {given}} here with a fit from {.fn basisreg}.",
      i = "Leave out {.arg {given}}."
    )
  }
}

# The terms that another package's arguments leave out of a prediction.
passed_exclusions <- function(fit, passed, package) {
  unheeded <- c("random.only", "re_formula", "level", "interval", "terms", "weights", "p")
  refuse_passed(passed, unheeded, package)
  if (isFALSE(passed[["allow.new.levels"]])) {
    fail("argument", "A new level is always predicted.", i = "Leave out {.arg allow.new.levels}.")
  }
  random <- passed[["include_random"]]
  re_form <- if (isFALSE(random)) NA else if (!isTRUE(random) && !is.character(random)) random
  excluded_places(fit, passed[["exclude"]], passed[["re.form"]] %||% re_form)
}

# The places of the random terms whose groups some variables do not make.
ungrouped_places <- function(fit, variables) {
  grouped <- vapply(group_variables(fit), function(group) all(group %in% variables), NA)
  setdiff(random_places(fit), random_places(fit)[which(grouped)])
}

# Refuse the degrees of freedom of lme4's companions, other than Satterthwaite's.
check_df_method <- function(fit, method) {
  if (length(random_places(fit)) > 0 && any(grepl("^(kenw|kr$|ml1|betwithin)", method, TRUE))) {
    fail(
      "argument", "A fit from {.fn basisreg} has no {.val {method}} degrees of freedom.",
      i = "Use {.val satterthwaite}."
    )
  }
}

# The block for the fixed coefficients of a covariance matrix that the user gave.
fixed_covariance <- function(fit, covariance) {
  fixed <- is_fixed(fit)
  names <- names(stats::coef(fit))[fixed]
  shapes <- list(rep(TRUE, sum(fixed)), fixed[!fit$model$best[[1]]$aliased], fixed)
  kept <- Find(function(shape) identical(dim(covariance), rep(length(shape), 2)), shapes)
  if (is.null(kept)) {
    fail("argument", "The covariance must be a matrix with a row for each of {.fn coef}.")
  }
  if (!anyDuplicated(names) && all(names %in% rownames(covariance))) {
    kept <- match(names, rownames(covariance))
  }
  structure(as.matrix(covariance)[kept, kept, drop = FALSE], dimnames = list(names, names))
}

# The frame of a call in progress to an exported function, or `NULL`. Read only its arguments.
calling_frame <- function(fun) {
  number <- Find(function(i) identical(sys.function(i), fun), seq_len(sys.nframe()), right = TRUE)
  if (!is.null(number)) sys.frame(number)
}

is_running <- function(fun) !is.null(calling_frame(fun))
