#' Stepwise selection
#'
#' [step()] adds and drops terms by AIC, and so agrees with [lm()] and [glm()] for plain terms. Each
#' candidate is a new fit, with its own settings, and a curve counts as [logLik()] counts it. A term
#' leaves as a whole: a curve is not exchanged for a line. Tests and intervals of the chosen model
#' do not allow for the selection.
#'
#' @param fit,object (`basisreg`) A fit of one response.
#' @param scope (character or formula) The terms to add. Write a random effect as [phi_random()].
#' @param scale (number) Must be 0.
#' @param k (number) The charge for each degree of freedom.
#' @param test (string) Any but `"none"` adds the p values of [anova()][anova.basisreg].
#' @param ... Must be empty.
#' @return `extractAIC()` gives the degrees of freedom and the AIC. With no `family`, it leaves out
#'   the constant that it does for `lm`. `add1()` gives a table of both, with a row for each term.
#' @examples
#' fit <- basisreg(mpg ~ phi_smooth(hp) + wt + drat, mtcars)
#' formula(step(fit, trace = 0))
#' @importFrom stats extractAIC
#' @export
extractAIC.basisreg <- function(fit, scale = 0, k = 2, ...) {
  check_dots(..., .allow = "test")
  check_numbers(scale, "scale", "0", function(x) identical(as.double(x), 0))
  fit <- open_single(fit, "extractAIC()")
  likelihood <- stats::logLik(fit)
  if (has_link(fit)) {
    df <- attr(likelihood, "df") - has_free_dispersion(link_family(fit$noise))
    return(c(df, stats::AIC(likelihood) + (k - 2) * df))
  }
  df <- attr(likelihood, "df") - 1
  weights <- fit$frame$weights[fit$frame$weights > 0]
  log_weight <- if (is.null(fit$chunks)) sum(log(weights %||% 1)) else fit$model$log_weight
  c(df, log_weight - fit$model$n * (1 + log(2 * pi)) - 2 * c(likelihood) + k * df)
}

#' @rdname extractAIC.basisreg
#' @importFrom stats add1
#' @export
add1.basisreg <- function(object, scope, scale = 0, test = "none", k = 2, ...) {
  check_dots(..., .allow = "trace")
  check_numbers(scale, "scale", "0", function(x) identical(as.double(x), 0))
  fit <- with_training(open_single(object, "add1()"), "add1()")
  caller <- parent.frame(1 + identical(sys.function(sys.parent()), stats::step))
  if (!is.character(scope)) {
    written <- stats::terms(fit)
    scope <- stats::add.scope(written, stats::update.formula(written, scope))
  }
  refits <- lapply(stats::setNames(nm = scope), function(label) {
    if (rlang::is_call(str2lang(label), c("|", "||"))) {
      fail("formula", "In {.arg scope}, write {.code ({label})} with {.fn phi_random}.")
    }
    do.call(stats::update, list(fit, paste("~ . +", label)), envir = caller)
  })
  changed <- scope[vapply(refits, stats::nobs, 0) != stats::nobs(fit)]
  if (length(changed) > 0) {
    fail(
      "missing", "With {.code {changed}}, the fit has other rows, so its AIC is not comparable.",
      i = "Remove the rows with missing values from the data first."
    )
  }
  anova_table(step_table(fit, refits, test, k), "Single term additions")
}

# The table that step() reads, of a fit and of some named `refits` that differ from it by a term.
step_table <- function(fit, refits, test, k) {
  scores <- vapply(c(list("<none>" = fit), refits), stats::extractAIC, double(2), k = k)
  table <- data.frame(Df = c(NA, abs(scores[1, -1] - scores[1, 1])), AIC = scores[2, ])
  row.names(table) <- colnames(scores)
  if ((test %||% "none") != "none") {
    chance <- function(refit) rev(stats::anova(fit, refit, test = test))[[1]][[2]]
    table[[chance_column(test)]] <- c(NA, vapply(refits, chance, 0))
  }
  anova_table(table)
}
